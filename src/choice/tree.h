/* Choices with branches.
 *
 * Each branch runs on a stack of its own until it waits. That wait is a level of the tree. A level starts its own
 * branches, adds its other events to one flat list, and switches back. The root then draws from the list, fires the
 * nacks, and finishes by resuming its losers and then its winner. Each resumed level finishes in the same way. */
#ifndef CHOICE_TREE_H
#define CHOICE_TREE_H

#include "choice/decide.h"
#include "wait/scope.h"

typedef struct Level Level;
typedef struct Branch Branch;

/* A flat list of this many events needs no allocation. */
enum { TREE_INLINE_EVENTS = 8 };

/* The index of an event in the flat list that stands for a level's limit. */
enum { OWN_LIMIT = -1, SYNC_LIMIT = -2 };

/* Where an event in the flat list came from. */
typedef struct Origin {
    Level *level;
    int index;
    Drop *drop;
} Origin;

/* A request to hear whether a branch has lost. Whoever makes the request supplies its memory. */
typedef struct LossNotice {
    struct LossNotice *next;
    const Branch *branch;
    /* Is called once, when the choice is decided. `has_lost` is true exactly if the branch's nack becomes ready. */
    void (*deliver)(struct LossNotice *notice, bool has_lost);
} LossNotice;

typedef struct Tree {
    cml_event *events;
    Origin *origins;
    uint32_t count, room;
    uint32_t plain_room; /* `room`, or 0 in a process with C++, where a plain offer must first look for exceptions */
    bool is_decided;
    bool only_tries;
    bool has_limits;
    bool has_order;      /* some level is in order */
    size_t discard_size; /* of the largest value that may be received only to be dropped */
    void *discard;       /* room for that value */
    Drop *drop;          /* the function that is yet to drop that value, or NULL */
    const Origin *taken; /* of the event that has committed, or NULL */
    LossNotice *notices; /* the nacks, and whatever else hears of a branch's loss */
    Branch *guard;       /* the branch in whose guard the root, a try, is made; or NULL */
    cml_event inline_events[TREE_INLINE_EVENTS];
    Origin inline_origins[TREE_INLINE_EVENTS];
} Tree;

/* One wait of the tree: the root's choice, or a branch's offer. */
struct Level {
    Context context; /* where the level's branches switch to */
    Tree *tree;
    Branch *owner; /* the branch that makes this wait; NULL at the root */
    Branch *branches;
    Branch *winner;
    uint32_t first, end; /* the level's range of the flat list, which includes the levels inside it */
    bool is_in_order;    /* has a value only if the level may have several events */
    cml_choice choice;
};

/* Lies at the top of the branch's stack. */
struct Branch {
    Context context;
    Scope scope;
    Level *level; /* the wait of which the branch is an event */
    Tree *tree;
    Branch *next;
    Branch *guard_after; /* the guard that is in force once the branch is resumed */
    char *stack;
    const cml_event *event;
    ssize_t result;
    int index;
    bool is_transparent; /* the branch stands for plain events, so only the chooser heeds cancellation and limits */
    bool has_won, has_ended, has_failed;
};

/* Makes a wait inside a guard, which becomes the branch's offer. */
cml_choice cml_branch_offer(Host *host, const cml_event *events, uint32_t count, cml_time limit, bool in_order);

/* Makes a choice that has branches or values to drop. The arguments are those of cml_decide. */
cml_choice cml_choose_tree(Host *host, const cml_event *events, uint32_t count, cml_time limit, bool in_order);

/* Gives back the memory below the frames on each stack of a parked thread, whose lock the caller holds. `own_top` is an
 * address in the top page of the thread's own stack. */
void cml_branch_release_stacks(const Thread *thread, char *own_top);

/* These two functions build the flat list. Appending returns false without memory. */
void cml_tree_init(Tree *tree, const Thread *self, bool only_tries);
bool cml_tree_append(Level *level, const cml_event *event, int index);

/* Draws from the flat list, and concludes. */
void cml_tree_decide(Level *root, cml_time limit);

/* Decides the choice: sets the level's result, makes the branches around the level winners, and delivers the notices.
 * `winner` may be NULL. */
void cml_tree_conclude(Level *level, cml_choice choice, Branch *winner, bool offer_was_taken);

/* Drops the value of the winning event. */
void cml_tree_drop(Tree *tree);

void cml_tree_free(Tree *tree);

/* Appends an event to a list that has room. The copy goes field by field, since a wide load of fields that have just
 * been stored would stall. */
INLINE void tree_add(Tree *tree, const cml_event *event, Origin origin)
{
    cml_event *entry = &tree->events[tree->count];
    entry->source_ = event->source_;
    entry->kind_ = event->kind_;
    entry->object_ = event->object_;
    entry->data_ = event->data_;
    entry->amount_ = event->amount_;
    tree->origins[tree->count++] = origin;
}

/* The branch is still in its guard. The notice must last until it has been delivered. */
INLINE void tree_add_notice(const Branch *branch, LossNotice *notice, void (*deliver)(LossNotice *, bool has_lost))
{
    *notice = (LossNotice){branch->tree->notices, branch, deliver};
    branch->tree->notices = notice;
}

INLINE void level_init(Level *level, Tree *tree, Branch *owner)
{
    level->tree = tree;
    level->owner = owner;
    level->branches = level->winner = NULL;
    level->first = tree->count;
    level->choice = (cml_choice){-1, CML_CANCELED};
}

/* Switches back to the chooser, and returns once the choice is decided. Returns the guard that is then in force. */
INLINE Branch *suspend_branch(Branch *branch)
{
    context_switch(&branch->context, &branch->level->context);
    return branch->guard_after;
}

/* Whether the thread may make the usual offer: one event that needs no timer, branch or drop, with no scope inside the
 * branch. */
INLINE bool can_offer_plainly(const Thread *self)
{
    const Branch *branch = self->wait.strand.guard;
    if (!branch || self->wait.strand.scope != &branch->scope)
        return false;
    const Tree *tree = branch->tree;
    return likely(tree->count < tree->plain_room) ||
           (tree->count < tree->room && !exceptions_are_in_flight(host_if_any()->exceptions));
}

/* Makes the usual offer. The thread must not be alerted. */
INLINE cml_choice offer_plainly(Thread *self, const cml_event *event)
{
    Branch *branch = self->wait.strand.guard;
    Level level;
    level_init(&level, branch->tree, branch);
    tree_add(level.tree, event, (Origin){&level, 0, NULL});
    self->wait.strand.guard = suspend_branch(branch);
    self->wait.strand.scope = &branch->scope;
    self->wait.strand.stack = branch->stack;
    return level.choice;
}

#endif
