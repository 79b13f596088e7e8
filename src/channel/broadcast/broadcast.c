/* The sending end of a broadcast. */
#include "channel/broadcast/broadcast.h"

/* Counted values that were sent while there was no subscriber. */
typedef struct {
    const char *next, *end;
    void *counted; /* a copy, since the sender's values are const */
} Unheard;

static void *take_unheard(void *arg)
{
    Unheard *unheard = arg;
    if (unheard->next == unheard->end)
        return NULL;
    copy_value(&unheard->counted, unheard->next, sizeof unheard->counted);
    unheard->next += sizeof unheard->counted;
    return &unheard->counted;
}

/* A sender that never waits could fill the backlog before the subscribers on its own worker have had a turn. So its
 * turn ends once the backlog is half full. */
static void let_subscribers_run(Host *host, const Broadcast *broadcast)
{
    if (backlog_length(&broadcast->backlog) >= broadcast->cut_off_at / 2)
        store_relaxed(&host->turn_ends, 0);
}

/* As `send`. `remains` is NULL unless the broadcast has a cut-off. */
INLINE ssize_t send_and_cut(Host *host, Broadcast *broadcast, const char *values, size_t count, Remains *remains)
{
    List woken;
    list_init(&woken);
    ssize_t result = CML_AGAIN;
    void (*drop)(void *) = NULL;
    lock(&host->locker, &broadcast->lock, RANK_SOURCE);
    if (unlikely(load_relaxed(&broadcast->closed))) {
        result = channel_refuse(&broadcast->channel, SEND, NULL);
    } else if (remains && !cml_broadcast_cut_off(broadcast, remains)) {
        result = -ENOMEM;
    } else if (unlikely(load_relaxed(&broadcast->subscribers) == 0)) {
        result = (ssize_t)count;
        drop = broadcast->channel.drop;
    } else {
        const size_t free = room(broadcast);
        if (likely(free > 0)) {
            const size_t sent = publish(host, broadcast, values, MIN_OF(count, free), &woken);
            result = likely(sent > 0) ? (ssize_t)sent : -ENOMEM;
        }
        if (remains)
            let_subscribers_run(host, broadcast);
    }
    unlock_and_wake(host, broadcast, &woken);
    if (unlikely(drop))
        cml_drop_each(&(Unheard){values, values + count * sizeof(void *), NULL}, drop, take_unheard, NULL);
    return result;
}

static NOINLINE ssize_t send_with_cut_off(Host *host, Broadcast *broadcast, const char *values, size_t count)
{
    Remains remains = {0};
    CML_DEFER_(__COUNTER__, cml_broadcast_drop_remains, &remains);
    return send_and_cut(host, broadcast, values, count, &remains);
}

/* Returns the number of values sent, or CML_AGAIN, CML_CLOSED or -ENOMEM. */
INLINE ssize_t send(Host *host, Broadcast *broadcast, const char *values, size_t count)
{
    return broadcast->cut_off_at > 0 ? send_with_cut_off(host, broadcast, values, count)
                                     : send_and_cut(host, broadcast, values, count, NULL);
}

static bool may_send(const Broadcast *broadcast)
{
    return room(broadcast) > 0 || load_relaxed(&broadcast->subscribers) == 0 || load_relaxed(&broadcast->closed);
}

static bool peek_send(Host *host, const cml_event *event)
{
    (void)host;
    return may_send(event->object_);
}

static ssize_t attempt_send(Host *host, const cml_event *event)
{
    const ssize_t result = send(host, event->object_, event->data_, 1);
    return result > 0 ? CML_OK : again_as_not_ready(result);
}

static bool may_send_offered(const Offer *offer)
{
    return may_send((const Broadcast *)offer->object);
}

static bool enrol_sender(Host *host, Offer *offer)
{
    return wait_list_enrol(host, &((Broadcast *)offer->object)->senders, offer, may_send_offered);
}

static bool seal(Host *host, Object *object, List *woken)
{
    Broadcast *broadcast = (Broadcast *)object;
    lock(&host->locker, &broadcast->lock, RANK_SOURCE);
    const bool was_closed = load_relaxed(&broadcast->closed);
    store_release(&broadcast->closed, true);
    channel_refuse_all(host, &broadcast->channel, SEND, &broadcast->senders, woken);
    while (!list_is_empty(&broadcast->awaited))
        cml_broadcast_refuse_receivers(host, CONTAINER_OF(broadcast->awaited.next, Subscription, link), woken);
    unlock(&host->locker, &broadcast->lock, RANK_SOURCE);
    return !was_closed;
}

static int close_broadcast(Object *object)
{
    return cml_close_with(object, seal);
}

static void destroy_broadcast(Object *object)
{
    Broadcast *broadcast = (Broadcast *)object;
    cml_lock_drain(&broadcast->lock);
    cml_backlog_destroy(&broadcast->backlog);
    memory_free(broadcast);
}

static size_t send_run(Host *host, Channel *channel, Side side, char *values, size_t count)
{
    const ssize_t result = side == SEND ? send(host, (Broadcast *)channel, values, count) : 0;
    return result > 0 ? (size_t)result : 0;
}

static ChannelState inspect_broadcast(Host *host, Channel *channel)
{
    Broadcast *broadcast = (Broadcast *)channel;
    lock(&host->locker, &broadcast->lock, RANK_SOURCE);
    const ChannelState state = {backlog_length(&broadcast->backlog), nominal_capacity(broadcast),
                                load_relaxed(&broadcast->closed)};
    unlock(&host->locker, &broadcast->lock, RANK_SOURCE);
    return state;
}

static Broadcast *broadcast_new(size_t size, size_t capacity, const char *label)
{
    const bool cuts_off = capacity != CML_UNBOUNDED && capacity >= CML_BROADCAST;
    if (cuts_off)
        capacity -= CML_BROADCAST;
    size_t bytes = 0;
    const bool overflows = __builtin_mul_overflow(capacity, MAX_OF(size, 1), &bytes) || bytes > PTRDIFF_MAX;
    if (capacity == 0 || (overflows && capacity != CML_UNBOUNDED) || size > PTRDIFF_MAX / 2)
        return NULL;
    Broadcast *broadcast = memory_new(sizeof *broadcast, 0, 0);
    if (!broadcast || !cml_backlog_init(&broadcast->backlog, size, capacity)) {
        memory_free(broadcast);
        return NULL;
    }
    channel_init(&broadcast->channel, &cml_broadcast_kind, size, NULL, label);
    broadcast->capacity = cuts_off ? CML_UNBOUNDED : capacity;
    broadcast->cut_off_at = cuts_off ? capacity : 0;
    broadcast->closing = 0;
    broadcast->counter_offset = 0;
    lock_init(&this_host()->locker, &broadcast->lock);
    atomic_init(&broadcast->subscribers, 0);
    atomic_init(&broadcast->closed, false);
    wait_list_init(&broadcast->senders, &broadcast->lock);
    list_init(&broadcast->awaited);
    return broadcast;
}

void *cml_broadcast_new_raw(size_t size, size_t capacity, const char *label)
{
    return broadcast_new(size, capacity, label);
}

void *cml_broadcast_new_counted_raw(size_t capacity, size_t counter_offset, void (*drop)(void *), const char *label)
{
    Broadcast *broadcast = drop ? broadcast_new(sizeof(void *), capacity, label) : NULL;
    if (broadcast) {
        broadcast->channel.drop = drop;
        broadcast->counter_offset = counter_offset;
    }
    return broadcast;
}

static ssize_t attempt_wrong_end(Host *host, const cml_event *event)
{
    (void)host;
    (void)event;
    return -ENOTSUP;
}

static const Source sending = {peek_send, attempt_send, enrol_sender, cml_wait_list_withdraw, .purpose = "to send to"};
const Source cml_wrong_end = {.peek = cml_peek_always, .attempt = attempt_wrong_end};

const ChannelKind cml_broadcast_kind = {
    .kind = {.give = &sending,
             .take = &cml_wrong_end,
             .close = close_broadcast,
             .destroy = destroy_broadcast,
             .discard = cml_channel_discard,
             .allows_lookouts = true},
    .move_run = send_run,
    .inspect = inspect_broadcast,
};
