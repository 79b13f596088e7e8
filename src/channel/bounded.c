#include "channel/bounded.h"

#include "channel/crowding.h"

static bool can_move(const Bounded *channel, Side side)
{
    const size_t done = load_acquire(&channel->ends[side].done);
    perturb();
    return done != bounded_reach(channel, side);
}

bool cml_bounded_peek(const Bounded *channel, Side side)
{
    const End *end = &channel->ends[side];
    return load_relaxed(&end->done) != load_relaxed(&end->limit) || can_move(channel, side) ||
           load_relaxed(&channel->closed) || !wait_list_is_empty(&channel->waiters[opposite(side)]);
}

static void lock_both(Host *host, Bounded *channel)
{
    lock(&host->locker, &channel->ends[SEND].lock, rank_of(SEND));
    lock(&host->locker, &channel->ends[RECEIVE].lock, rank_of(RECEIVE));
}

/* Unlocks, and sets each end's limit to its present position, so that their next calls look at the waiters and at
 * `closed`. */
static void unlock_both(Host *host, Bounded *channel)
{
    store_relaxed(&channel->ends[SEND].limit, load_relaxed(&channel->ends[SEND].done));
    store_relaxed(&channel->ends[RECEIVE].limit, load_relaxed(&channel->ends[RECEIVE].done));
    unlock(&host->locker, &channel->ends[RECEIVE].lock, rank_of(RECEIVE));
    unlock(&host->locker, &channel->ends[SEND].lock, rank_of(SEND));
}

INLINE int attempt_with_waiters(Host *host, Bounded *channel, Side side, void *data)
{
    int status = CML_OK;
    Thread *served = NULL;
    lock_both(host, channel);
    Offer *waiter = wait_list_claim_first(host, &channel->waiters[opposite(side)]);
    if (waiter && side == SEND) {
        served = channel_meet(SEND, data, waiter, channel->channel.size);
    } else if (waiter) {
        bounded_move(channel, RECEIVE, data, false);
        bounded_move(channel, SEND, waiter->data, false);
        offer_retain_object(waiter);
        served = offer_commit(waiter, CML_OK);
    } else if (can_move(channel, side) && (side == RECEIVE || !load_relaxed(&channel->closed))) {
        bounded_move(channel, side, data, false);
    } else {
        status = load_relaxed(&channel->closed) ? channel_refuse(&channel->channel, side, data) : CML_AGAIN;
    }
    unlock_both(host, channel);
    perturb();
    if (served)
        wake(host, served);
    return status;
}

INLINE int attempt_side(Host *host, Bounded *channel, Side side, void *data)
{
    End *end = &channel->ends[side];
    const WaitList *opposed = &channel->waiters[opposite(side)];
    if (!wait_list_is_empty(opposed))
        return attempt_with_waiters(host, channel, side, data);

    Host *last = load_relaxed(&end->last);
    if (unlikely(last != host)) {
        cml_note_crowding(host, last);
        store_relaxed(&end->last, host);
    }
    if (!host->worker && load_relaxed(&end->done) == load_relaxed(&end->limit) && load_relaxed(&end->is_chasing))
        cml_note_catching_up(host, channel, channel->capacity);
    perturb();
    lock(&host->locker, &end->lock, rank_of(side));
    const bool closed = load_relaxed(&channel->closed);
    const bool attended = !wait_list_is_empty(opposed);
    perturb();
    const bool moved = bounded_may_move(host, channel, side);
    if (moved)
        bounded_move(channel, side, data, false);
    unlock(&host->locker, &end->lock, rank_of(side));

    if (moved)
        return CML_OK;
    if (attended)
        return attempt_with_waiters(host, channel, side, data);
    return closed ? channel_refuse(&channel->channel, side, data) : CML_AGAIN;
}

int cml_bounded_attempt(Host *host, Bounded *channel, Side side, void *data)
{
    return side == SEND ? attempt_side(host, channel, SEND, data) : attempt_side(host, channel, RECEIVE, data);
}

/* Moves values that lie together in the ring, and returns their number. The caller holds the end's lock. */
static size_t move_piece(Bounded *channel, Side side, char *values, size_t count)
{
    End *end = &channel->ends[side];
    const size_t size = channel->channel.size;
    const size_t done = load_relaxed(&end->done);
    const size_t before_wrap = (size_t)(channel->wrap_at - end->cursor);
    count = MIN_OF(count, load_relaxed(&end->limit) - done);
    if (count * size > before_wrap)
        count = before_wrap / size;
    race_acquire(&channel->ends[opposite(side)]);
    race_release(end);
    copy_value(side == SEND ? end->cursor : values, side == SEND ? values : end->cursor, count * size);
    perturb();
    end->cursor = count * size == before_wrap ? channel->ring : end->cursor + count * size;
    store_release(&end->done, done + count);
    return count;
}

static size_t move_run(Host *host, Channel *base, Side side, char *values, size_t count)
{
    Bounded *channel = (Bounded *)base;
    size_t moved = 0;
    lock(&host->locker, &channel->ends[side].lock, rank_of(side));
    while (moved < count && bounded_may_move(host, channel, side))
        moved += move_piece(channel, side, values + moved * base->size, count - moved);
    unlock(&host->locker, &channel->ends[side].lock, rank_of(side));
    return moved;
}

static ChannelState inspect(Host *host, Channel *base)
{
    (void)host;
    const Bounded *channel = (const Bounded *)base;
    const size_t received = load_acquire(&channel->ends[RECEIVE].done);
    const size_t length = load_acquire(&channel->ends[SEND].done) - received;
    return (ChannelState){MIN_OF(length, channel->capacity), channel->capacity, load_acquire(&channel->closed)};
}

static bool peek(Host *host, const cml_event *event)
{
    (void)host;
    return cml_bounded_peek(event->object_, side_of(event));
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    return again_as_not_ready(cml_bounded_attempt(host, event->object_, side_of(event), event->data_));
}

/* A change to a wait list takes the locks of both ends, so the shared enrol and withdraw will not do. */
INLINE bool enrol(Host *host, Offer *offer, Side side)
{
    Bounded *channel = (Bounded *)offer->object;
    lock_both(host, channel);
    const bool must_wait = !can_move(channel, side) && !load_relaxed(&channel->closed);
    if (must_wait)
        wait_list_add(&channel->waiters[side], offer);
    unlock_both(host, channel);
    return must_wait;
}

static bool enrol_sender(Host *host, Offer *offer)
{
    return enrol(host, offer, SEND);
}

static bool enrol_receiver(Host *host, Offer *offer)
{
    return enrol(host, offer, RECEIVE);
}

static void withdraw(Host *host, Offer *offer)
{
    Bounded *channel = (Bounded *)offer->object;
    lock_both(host, channel);
    wait_list_leave(offer);
    unlock_both(host, channel);
}

static bool seal(Host *host, Object *object, List *woken)
{
    Bounded *channel = (Bounded *)object;
    lock_both(host, channel);
    const bool was_closed = load_relaxed(&channel->closed);
    store_release(&channel->closed, true);
    channel_refuse_all(host, &channel->channel, SEND, &channel->waiters[SEND], woken);
    channel_refuse_all(host, &channel->channel, RECEIVE, &channel->waiters[RECEIVE], woken);
    unlock_both(host, channel);
    return !was_closed;
}

static int close_channel(Object *object)
{
    return cml_close_with(object, seal);
}

static void *take_leftover(void *arg)
{
    Bounded *channel = arg;
    if (!can_move(channel, RECEIVE))
        return NULL;
    void *value = channel->ends[RECEIVE].cursor;
    bounded_move(channel, RECEIVE, NULL, false);
    return value;
}

static void destroy(Object *object)
{
    Bounded *channel = (Bounded *)object;
    cml_lock_drain(&channel->ends[SEND].lock);
    cml_lock_drain(&channel->ends[RECEIVE].lock);
    cml_drop_each(channel, channel->channel.drop, take_leftover, memory_free);
}

static const Source sending = {peek, attempt, enrol_sender, withdraw, .purpose = "to send to"};
static const Source receiving = {peek, attempt, enrol_receiver, withdraw, .purpose = "to receive from"};
const ChannelKind cml_bounded_kind = {
    .kind = {.give = &sending,
             .take = &receiving,
             .close = close_channel,
             .destroy = destroy,
             .discard = cml_channel_discard,
             .allows_lookouts = true},
    .move_run = move_run,
    .inspect = inspect,
};

Channel *cml_bounded_new(Host *host, size_t size, size_t capacity)
{
    Bounded *channel = memory_new(sizeof *channel, capacity, size);
    if (!channel)
        return NULL;
    object_init(&channel->channel.object, &cml_bounded_kind.kind, NULL);
    channel->capacity = capacity;
    channel->wrap_at = channel->ring + capacity * size;
    atomic_init(&channel->closed, false);
    for (Side side = SEND; side <= RECEIVE; side++) {
        End *end = &channel->ends[side];
        lock_init(&host->locker, &end->lock);
        atomic_init(&end->done, 0);
        atomic_init(&end->limit, side == SEND ? capacity : 0);
        atomic_init(&end->last, host);
        atomic_init(&end->is_chasing, false);
        end->cursor = channel->ring;
        wait_list_init(&channel->waiters[side], NULL);
    }
    return &channel->channel;
}
