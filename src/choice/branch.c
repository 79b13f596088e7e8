/* Running the branches of a choice; see tree.h.
 *
 * The switches are inline in two functions, so that a resumed branch's returns match the calls that the processor saw
 * last, and are predicted. */
#include "choice/tree.h"

#include "base/exceptions.h"
#include "sched/supply.h"

INLINE _Noreturn void end_branch(Branch *branch)
{
    branch->has_ended = true;
    context_leave(&branch->level->context);
}

static void end_failed_branch(Scope *scope)
{
    Branch *branch = CONTAINER_OF(scope, Branch, scope);
    branch->has_failed = true;
    branch->result = CML_FAILED;
    end_branch(branch);
}

static void branch_entry(Context *context)
{
    context_begin();
    Branch *branch = CONTAINER_OF(context, Branch, context);
    const cml_event *event = branch->event;
    branch->result = event->source_ ? event->source_->finish(event) : event->fn_(event->data_);
    end_branch(branch);
}

INLINE Branch *branch_new(Thread *self, Level *level, const cml_event *event, int index)
{
    char *stack = stack_take(host_if_any(), self->stacks);
    if (unlikely(!stack))
        return NULL;
    race_acquire(stack);
    Branch *branch = (Branch *)(void *)(stack - round_up(sizeof(Branch), CACHE_LINE));
    context_prepare(&branch->context, branch_entry, SANITIZED ? stack_bottom(self->stacks, stack) : NULL,
                    (char *)branch);
    branch->scope = (Scope){
        .outer = self->wait.strand.scope, .deadline = CML_FOREVER, .unwind = end_failed_branch, .is_undecided = true};
    branch->level = level;
    branch->tree = level->tree;
    branch->next = branch->guard_after = NULL;
    branch->stack = stack;
    branch->event = event;
    branch->index = index;
    branch->is_transparent = branch->has_won = branch->has_ended = branch->has_failed = false;
    return branch;
}

/* Runs a branch until it waits or ends. A branch's own scope changes nothing for its waits until it loses, so only a
 * branch that has opened further scopes need alert the thread as it comes and goes. */
INLINE void run_branch(Thread *self, Level *level, Branch *branch, const Strand *strand)
{
    context_switch(&level->context, &branch->context);
    self->wait.strand.guard = strand->guard;
    self->wait.strand.scope = strand->scope;
    self->wait.strand.stack = strand->stack;
    self->wait.strand.custodian = strand->custodian;
    self->wait.strand.bindings = strand->bindings;
}

/* Whether the root of the choice will report the caller's interruption. `branch` is the caller's branch, or NULL. A try
 * ignores interruptions from outside the choice, but the limits inside its own branches are among its events. */
static NOINLINE bool is_reported_above(const Tree *tree, const Branch *branch)
{
    if (!tree->only_tries || !branch)
        return !tree->only_tries;
    while (branch->level->owner)
        branch = branch->level->owner;
    const Thread *self = this_thread();
    for (const Scope *scope = self->wait.strand.scope; scope != &branch->scope && !scope->shield; scope = scope->outer)
        if (scope->deadline <= self->wait.noticed)
            return true;
    return false;
}

/* A branch that returns before any wait has won, unless the branch only passes on an interruption of the choice. A
 * nested choice leaves such an interruption to the root. */
static NOINLINE void conclude_by_guard(Level *level, Branch *branch)
{
    const bool was_told = branch->result == CML_CANCELED && is_reported_above(level->tree, level->owner);
    const int reason = was_told ? cml_interruption(this_host()) : CML_OK;
    if (reason == CML_OK)
        cml_tree_conclude(level, (cml_choice){branch->index, branch->result}, branch, branch->result >= 0);
    else if (!level->owner)
        cml_tree_conclude(level, (cml_choice){-1, reason}, NULL, false);
}

/* Starts the branches and lists the other events, until the choice is decided. Returns false without memory. */
INLINE bool gather(Thread *self, Level *level, const cml_event *events, uint32_t count, const Strand *strand)
{
    Branch **link = &level->branches;
    for (uint32_t i = 0; i < count && !level->tree->is_decided; i++) {
        if (events[i].kind_ != CML_BRANCH_ || !events[i].fn_) {
            if (!cml_tree_append(level, &events[i], (int)i))
                return false;
            continue;
        }
        Branch *branch = branch_new(self, level, &events[i], (int)i);
        if (!branch)
            return false;
        *link = branch;
        link = &branch->next;
        self->wait.strand.scope = &branch->scope;
        self->wait.strand.guard = branch;
        self->wait.strand.stack = branch->stack;
        run_branch(self, level, branch, strand);
        if (unlikely(branch->has_ended))
            conclude_by_guard(level, branch);
    }
    return true;
}

static NOINLINE void cancel_whole_thread(Thread *self)
{
    Scope *outermost = self->wait.strand.scope;
    while (outermost->outer)
        outermost = outermost->outer;
    cml_scope_cancel_own(this_host(), outermost);
}

INLINE void free_branch(Thread *self, const Branch *branch)
{
    race_release(branch->stack);
    stack_return(host_if_any(), self->stacks, branch->stack);
}

/* Runs the losers to their ends, and then the winner. Returns true if the thread must go on failing. Where a loser has
 * failed and a plain event has won, the caller is the winning branch: it gets its result, and runs canceled. */
INLINE bool finish(Thread *self, Level *level, const Strand *strand)
{
    bool has_failed = false;
    Branch *winner = level->winner;
    while (level->branches) {
        Branch *branch = level->branches;
        level->branches = branch->next;
        if (branch == winner)
            continue;
        if (likely(!branch->has_ended)) {
            branch->scope.canceled = true;
            thread_alert(self);
            run_branch(self, level, branch, strand);
        }
        if (unlikely(branch->has_failed)) {
            has_failed = true;
            cancel_whole_thread(self);
        }
        free_branch(self, branch);
    }
    if (!winner) {
        if (unlikely(level->tree->drop) && level->choice.index >= 0)
            cml_tree_drop(level->tree);
        return has_failed && level->choice.index < 0;
    }
    winner->scope.is_undecided = false;
    if (likely(!winner->has_ended))
        run_branch(self, level, winner, strand);
    level->choice = (cml_choice){winner->index, winner->result};
    /* A branch that has a source is the library's own, and to the caller it is a plain event. */
    has_failed = winner->has_failed || (has_failed && !winner->event->source_);
    free_branch(self, winner);
    return has_failed;
}

static NOINLINE bool append_limits(Level *level, cml_time limit, cml_time deadline)
{
    const cml_event after = cml_after(limit);
    const cml_event at = cml_at(deadline);
    return (limit == CML_FOREVER || cml_tree_append(level, &after, SYNC_LIMIT)) &&
           (deadline == CML_FOREVER || cml_tree_append(level, &at, OWN_LIMIT));
}

static NOINLINE cml_choice offer_generally(Host *host, const cml_event *events, uint32_t count, cml_time limit,
                                           bool in_order)
{
    Thread *self = host->current;
    Strand strand = self->wait.strand;
    Branch *owner = strand.guard;
    Tree *tree = owner->level->tree;
    const int reason = owner->is_transparent ? CML_OK : wait_interruption(host);
    if (unlikely(reason == CML_CANCELED) && !is_reported_above(tree, owner))
        return (cml_choice){-1, reason};

    const Exceptions exceptions = exceptions_take(host->exceptions);
    Level level;
    level_init(&level, tree, owner);
    level.is_in_order = in_order;
    tree->has_order |= in_order;
    const cml_time deadline = self->wait.deadline == CML_FOREVER ? CML_FOREVER : cml_own_deadline(self);
    bool is_listed = reason != CML_OK || gather(self, &level, events, count, &strand);
    level.end = tree->count;
    if (unlikely(MIN_OF(limit, deadline) != CML_FOREVER) && is_listed)
        is_listed = append_limits(&level, limit, deadline);
    if (unlikely(!is_listed) && !tree->is_decided)
        cml_tree_conclude(&level, (cml_choice){-1, -ENOMEM}, NULL, false);

    const bool has_scopes = strand.scope != &owner->scope;
    if (has_scopes)
        thread_alert(self);
    strand.guard = suspend_branch(owner);
    self->wait.strand = strand;
    if (has_scopes)
        thread_alert(self);
    if (unlikely(finish(self, &level, &strand)))
        cml_unwind(self);
    exceptions_put_back(host_if_any()->exceptions, exceptions);
    return level.choice;
}

cml_choice cml_branch_offer(Host *host, const cml_event *events, uint32_t count, cml_time limit, bool in_order)
{
    Thread *self = host->current;
    const bool is_plain = count == 1 && limit == CML_FOREVER && events->kind_ >= CML_GIVE_ && !discard_of(events).drop;
    return is_plain && can_offer_plainly(self) && !load_relaxed(&self->wait.alert)
               ? offer_plainly(self, events)
               : offer_generally(host, events, count, limit, in_order);
}

typedef struct {
    Scope scope;
    Level level;
    Tree tree;
    Exceptions exceptions; /* the chooser's, where there is C++ */
} Root;

/* Ends the choice of a thread that has failed, whether in a branch or in a callback during the draw. */
static void abandon_root(Scope *scope)
{
    Root *root = CONTAINER_OF(scope, Root, scope);
    if (!root->tree.is_decided) {
        Thread *self = this_thread();
        const Strand strand = self->wait.strand;
        cml_tree_conclude(&root->level, (cml_choice){-1, CML_FAILED}, NULL, false);
        finish(self, &root->level, &strand);
    }
    cml_tree_free(&root->tree);
}

cml_choice cml_choose_tree(Host *host, const cml_event *events, uint32_t count, cml_time limit, bool in_order)
{
    Thread *self = host->current;
    Root root;
    root.scope = (Scope){.outer = self->wait.strand.scope, .deadline = CML_FOREVER, .unwind = abandon_root};
    cml_tree_init(&root.tree, self, limit == JUST_TRY);
    if (exceptions_exist()) {
        root.tree.plain_room = 0;
        root.exceptions = exceptions_take(host->exceptions);
    }
    level_init(&root.level, &root.tree, NULL);
    root.level.is_in_order = root.tree.has_order = in_order;
    self->wait.strand.scope = &root.scope; /* no alert: it changes nothing for a wait */
    const Strand strand = self->wait.strand;

    if (unlikely(!gather(self, &root.level, events, count, &strand)))
        cml_tree_conclude(&root.level, (cml_choice){-1, -ENOMEM}, NULL, false);
    if (likely(!root.tree.is_decided))
        cml_tree_decide(&root.level, limit);
    if (unlikely(finish(self, &root.level, &strand)))
        cml_unwind(self);

    if (exceptions_exist())
        exceptions_put_back(host_if_any()->exceptions, root.exceptions);
    self->wait.strand.scope = root.scope.outer;
    cml_tree_free(&root.tree);
    return root.level.choice;
}

/* Each branch is reached from its first event. */
static void release_waiting_branches(const StackPool *pool, const Tree *tree)
{
    for (uint32_t i = 0; i < tree->count; i++)
        for (const Level *level = tree->origins[i].level; level->owner && level->first == i;
             level = level->owner->level)
            cml_stacks_release_below(pool, level->owner->stack, &level->owner->context);
}

void cml_branch_release_stacks(const Thread *thread, char *own_top)
{
    const Context *context = &thread->context; /* the context that is saved on the stack of the scope at hand */
    for (Scope *scope = thread->wait.strand.scope; scope; scope = scope->outer) {
        if (scope->unwind == end_failed_branch) {
            const Branch *branch = CONTAINER_OF(scope, Branch, scope);
            cml_stacks_release_below(thread->stacks, branch->stack, context);
            context = &branch->level->context;
        } else if (scope->unwind == abandon_root && !CONTAINER_OF(scope, Root, scope)->tree.is_decided) {
            release_waiting_branches(thread->stacks, &CONTAINER_OF(scope, Root, scope)->tree);
        }
    }
    cml_stacks_release_below(thread->stacks, own_top, context);
}
