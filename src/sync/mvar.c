/* An MVar: one cell under one lock. Putters wait only while the cell is full, and other callers only while it is empty.
 * A call that fills or empties the cell serves the waiters itself, so nobody overtakes.
 *
 * An MVar is a Channel, so that plain calls and choices put, take and drop as they send and receive. */
#include "channel/channel.h"

typedef enum { PUT, TAKE, READ, SWAP, ACTION_COUNT } Action;

typedef struct {
    Channel channel;
    Lock lock;        /* covers the rest */
    atomic_bool full; /* peeks read it without the lock */
    WaitList putters;
    WaitList takers; /* and swappers */
    WaitList readers;
    _Alignas(CACHE_LINE) char value[];
} Mvar;

static const Source sources[ACTION_COUNT];

static Action action_of(const Source *source)
{
    return (Action)(source - sources);
}

static WaitList *list_for(Mvar *mvar, Action action)
{
    return action == PUT ? &mvar->putters : action == READ ? &mvar->readers : &mvar->takers;
}

INLINE bool is_possible(const Mvar *mvar, Action action)
{
    return load_relaxed(&mvar->full) != (action == PUT);
}

static void exchange(char *one, char *other, size_t size)
{
    char held[CACHE_LINE];
    for (size_t done = 0; done < size; done += sizeof held) {
        const size_t piece = MIN_OF(size - done, sizeof held);
        copy_value(held, one + done, piece);
        copy_value(one + done, other + done, piece);
        copy_value(other + done, held, piece);
    }
}

INLINE void act(Mvar *mvar, Action action, void *data)
{
    race_acquire(mvar);
    race_release(mvar);
    if (action == SWAP)
        exchange(mvar->value, data, mvar->channel.size);
    else if (action == PUT)
        copy_value(mvar->value, data, mvar->channel.size);
    else if (data)
        copy_value(data, mvar->value, mvar->channel.size);
    store_release(&mvar->full, action != TAKE);
}

static Offer *claim_next(Host *host, Mvar *mvar)
{
    if (!load_relaxed(&mvar->full))
        return wait_list_claim_first(host, &mvar->putters);
    Offer *reader = wait_list_claim_first(host, &mvar->readers);
    return reader ? reader : wait_list_claim_first(host, &mvar->takers);
}

static NOINLINE void serve_and_unlock(Host *host, Mvar *mvar)
{
    List woken;
    list_init(&woken);
    for (Offer *offer = NULL; (offer = claim_next(host, mvar));) {
        offer_retain_object(offer);
        act(mvar, action_of(offer->source), offer->data);
        offer_commit_to(&woken, offer, CML_OK);
    }
    unlock(&host->locker, &mvar->lock, RANK_SOURCE);
    wake_all(host, &woken);
}

INLINE ssize_t attempt(Host *host, const cml_event *event, Action action)
{
    Mvar *mvar = event->object_;
    lock(&host->locker, &mvar->lock, RANK_SOURCE);
    const bool is_ready = is_possible(mvar, action);
    if (is_ready)
        act(mvar, action, event->data_);
    const bool has_waiters = action == PUT ? !wait_list_is_empty(&mvar->takers) || !wait_list_is_empty(&mvar->readers)
                                           : !wait_list_is_empty(&mvar->putters);
    if (is_ready && has_waiters)
        serve_and_unlock(host, mvar);
    else
        unlock(&host->locker, &mvar->lock, RANK_SOURCE);
    return is_ready ? CML_OK : NOT_READY;
}

static ssize_t attempt_put(Host *host, const cml_event *event)
{
    return attempt(host, event, PUT);
}

static ssize_t attempt_take(Host *host, const cml_event *event)
{
    return attempt(host, event, TAKE);
}

static ssize_t attempt_other(Host *host, const cml_event *event)
{
    return attempt(host, event, action_of(event->source_));
}

static bool peek(Host *host, const cml_event *event)
{
    (void)host;
    return is_possible(event->object_, event->kind_ == CML_GIVE_ ? PUT : TAKE);
}

static bool can_act(const Offer *offer)
{
    return is_possible((const Mvar *)offer->object, action_of(offer->source));
}

static bool enrol(Host *host, Offer *offer)
{
    return wait_list_enrol(host, list_for((Mvar *)offer->object, action_of(offer->source)), offer, can_act);
}

static void *take_leftover(void *arg)
{
    Mvar *mvar = arg;
    if (!load_relaxed(&mvar->full))
        return NULL;
    act(mvar, TAKE, NULL);
    return mvar->value;
}

static void destroy(Object *object)
{
    Mvar *mvar = (Mvar *)object;
    cml_lock_drain(&mvar->lock);
    cml_drop_each(mvar, mvar->channel.drop, take_leftover, memory_free);
}

static ChannelState inspect(Host *host, Channel *channel)
{
    (void)host;
    return (ChannelState){.length = load_relaxed(&((Mvar *)channel)->full), .capacity = 1};
}

static const Source sources[ACTION_COUNT] = {
    [PUT] = {peek, attempt_put, enrol, cml_wait_list_withdraw, .purpose = "to put into"},
    [TAKE] = {peek, attempt_take, enrol, cml_wait_list_withdraw, .purpose = "to take from"},
    [READ] = {peek, attempt_other, enrol, cml_wait_list_withdraw, .purpose = "to read", .probe = peek},
    [SWAP] = {peek, attempt_other, enrol, cml_wait_list_withdraw, .purpose = "to swap with", .probe = peek},
};
static const ChannelKind mvar_kind = {
    .kind = {.give = &sources[PUT],
             .take = &sources[TAKE],
             .destroy = destroy,
             .discard = cml_channel_discard,
             .allows_lookouts = true},
    .inspect = inspect,
};

void *cml_mvar_new_raw(size_t size, void (*drop)(void *), const char *label)
{
    Mvar *mvar = memory_new(sizeof *mvar, 1, size);
    if (!mvar)
        return NULL;
    channel_init(&mvar->channel, &mvar_kind, size, drop, label);
    lock_init(&this_host()->locker, &mvar->lock);
    atomic_init(&mvar->full, false);
    wait_list_init(&mvar->putters, &mvar->lock);
    wait_list_init(&mvar->takers, &mvar->lock);
    wait_list_init(&mvar->readers, &mvar->lock);
    return mvar;
}

cml_event cml_on_mvar_read_raw(void *mv, void *out)
{
    return mv ? source_event(&sources[READ], mv, out, 0) : invalid_event();
}

cml_event cml_on_mvar_swap_raw(void *mv, void *value)
{
    return mv && value ? source_event(&sources[SWAP], mv, value, 0) : invalid_event();
}

int cml_mvar_read_raw(void *mv, void *out)
{
    return (int)cml_sync(cml_on_mvar_read_raw(mv, out));
}

int cml_mvar_swap_raw(void *mv, void *value)
{
    return (int)cml_sync(cml_on_mvar_swap_raw(mv, value));
}
