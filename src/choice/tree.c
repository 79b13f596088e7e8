/* The flat list of a choice's events, and the draw from that list. */
#include "choice/tree.h"

#include <limits.h>

#include "choice/quick.h"

void cml_tree_init(Tree *tree, const Thread *self, bool only_tries)
{
    tree->events = tree->inline_events;
    tree->origins = tree->inline_origins;
    tree->count = 0;
    tree->room = tree->plain_room = TREE_INLINE_EVENTS;
    tree->is_decided = tree->has_limits = tree->has_order = false;
    tree->only_tries = only_tries;
    tree->discard_size = 0;
    tree->discard = NULL;
    tree->drop = NULL;
    tree->taken = NULL;
    tree->notices = NULL;
    tree->guard = self->wait.strand.guard;
}

static void free_list(const Tree *tree)
{
    if (tree->events != tree->inline_events)
        memory_free(tree->events);
}

static NOINLINE bool grow(Tree *tree)
{
    const uint32_t room = tree->room > INT_MAX / 4 ? INT_MAX : 4 * tree->room;
    cml_event *events = room > tree->room ? memory_new(0, room, sizeof(cml_event) + sizeof(Origin)) : NULL;
    if (!events)
        return false;
    Origin *origins = (Origin *)(void *)(events + room);
    copy_value(events, tree->events, tree->count * sizeof *events);
    copy_value(origins, tree->origins, tree->count * sizeof *origins);
    free_list(tree);
    tree->events = events;
    tree->origins = origins;
    tree->room = room;
    if (tree->plain_room > 0)
        tree->plain_room = room;
    return true;
}

bool cml_tree_append(Level *level, const cml_event *event, int index)
{
    Tree *tree = level->tree;
    if (unlikely(tree->count == tree->room) && !grow(tree))
        return false;
    const Discard discard = discard_of(event);
    if (unlikely(discard.drop))
        tree->discard_size = MAX_OF(tree->discard_size, discard.size + 1);
    tree_add(tree, event, (Origin){level, index, discard.drop});
    /* Later guards may take their time, and a duration counts from here. */
    if (event->kind_ == CML_AFTER_)
        tree->events[tree->count - 1] = cml_at(time_after(run_now(), event->amount_));
    tree->has_limits |= index == OWN_LIMIT;
    return true;
}

void cml_tree_conclude(Level *level, cml_choice choice, Branch *winner, bool offer_was_taken)
{
    Tree *tree = level->tree;
    tree->is_decided = true;
    level->choice = choice;
    for (Branch *branch = winner ? winner : level->owner; branch; branch = branch->level->owner) {
        branch->has_won = true;
        branch->guard_after = tree->guard;
        branch->level->winner = branch;
    }
    while (tree->notices) {
        LossNotice *notice = tree->notices;
        tree->notices = notice->next;
        notice->deliver(notice, !offer_was_taken || !notice->branch->has_won);
    }
}

/* Replaces the events of each wait whose limit has passed by cml_never, since such a wait must have no effect (K4). */
static NOINLINE void silence_late_levels(Tree *tree)
{
    const cml_time now = run_now();
    for (uint32_t i = tree->count; i-- > 0;) {
        if (tree->origins[i].index != OWN_LIMIT || tree->events[i].amount_ > now)
            continue;
        for (const uint32_t first = tree->origins[i].level->first; i > first;)
            tree->events[--i] = cml_never();
    }
}

static NOINLINE bool make_room_to_discard(Tree *tree)
{
    tree->discard = memory_new(0, 1, tree->discard_size);
    for (uint32_t i = 0; i < tree->count; i++)
        if (tree->origins[i].drop)
            tree->events[i].data_ = tree->discard;
    return tree->discard != NULL;
}

/* Draws from a level's part of the flat list. The events before that part become cml_never, which keeps the indices. */
static cml_choice try_level(const Tree *tree, const Level *level)
{
    for (uint32_t i = 0; i < level->first; i++)
        tree->events[i] = cml_never();
    return tree->has_order
               ? cml_decide_in_order(this_host(), tree->events, level->end, JUST_TRY, &(Order){tree->origins})
               : cml_decide(this_host(), tree->events, level->end, JUST_TRY);
}

/* The limit of cml_sync_for wins only if the limited event is not ready. Returns the choice of whichever of the two
 * wins. */
static NOINLINE cml_choice prefer_event_to_limit(const Tree *tree, cml_choice choice)
{
    while (tree->origins[choice.index].index == SYNC_LIMIT) {
        const cml_choice inner = try_level(tree, tree->origins[choice.index].level);
        if (inner.index < 0)
            break;
        choice = inner;
    }
    return choice;
}

void cml_tree_decide(Level *root, cml_time limit)
{
    Tree *tree = root->tree;
    Host *host = this_host();
    Thread *self = host->current;
    if (unlikely(tree->has_limits))
        silence_late_levels(tree);
    cml_choice choice = {-1, tree->only_tries || !load_relaxed(&self->wait.alert) ? CML_OK : cml_interruption(host)};
    if (unlikely(tree->discard_size > 0) && !make_room_to_discard(tree))
        choice.result = -ENOMEM;
    if (likely(choice.result == CML_OK))
        choice = unlikely(tree->has_order)
                     ? cml_decide_in_order(host, tree->events, tree->count, limit, &(Order){tree->origins})
                     : cml_decide_quickly(host, tree->events, tree->count, limit, cml_decide, false);
    if (choice.index < 0) {
        cml_tree_conclude(root, choice, NULL, false);
        return;
    }

    if (unlikely(tree->origins[choice.index].index == SYNC_LIMIT))
        choice = prefer_event_to_limit(tree, choice);
    const Origin *origin = &tree->origins[choice.index];
    if (unlikely(origin->index < 0)) {
        self->wait.noticed = MAX_OF(self->wait.noticed, tree->events[choice.index].amount_);
        cml_tree_conclude(origin->level, (cml_choice){-1, CML_TIMEOUT}, NULL, false);
        return;
    }
    tree->taken = origin;
    tree->drop = choice.result == CML_OK ? origin->drop : NULL;
    cml_tree_conclude(origin->level, (cml_choice){origin->index, choice.result}, NULL, true);
}

static void *take_discarded(void *arg)
{
    Tree *tree = arg;
    void *value = tree->drop ? tree->discard : NULL;
    tree->drop = NULL;
    return value;
}

void cml_tree_drop(Tree *tree)
{
    cml_drop_each(tree, tree->drop, take_discarded, NULL);
}

void cml_tree_free(Tree *tree)
{
    free_list(tree);
    memory_free(tree->discard);
}
