/* A broadcast and its subscriptions: one backlog under one lock.
 *
 * Receivers wait only while their subscription is empty, and senders only while the backlog is full. A call that
 * changes either serves those waiters itself, so nobody overtakes.
 *
 * Counted values get a reference for each subscription as they enter the backlog. From then on a subscription owns
 * its unread values as any channel does, and no code of the user's has to run under the lock. */
#include "channel/broadcast/backlog.h"
#include "channel/channel.h"
#include "wait/scope.h"

typedef struct {
    Channel channel; /* values are counted if it has a drop function */
    size_t capacity;
    size_t counter_offset;
    Lock lock;                    /* covers the rest, and the subscriptions; peeks read the atomic fields without it */
    _Atomic uint32_t subscribers; /* the subscriptions that are open */
    atomic_bool closed;
    Backlog backlog;
    WaitList senders;
    List awaited; /* the subscriptions that may have receivers waiting */
} Broadcast;

typedef struct {
    Channel channel;
    Broadcast *broadcast; /* a reference */
    atomic_bool closed;
    Cursor cursor;
    WaitList receivers;
    List link;      /* in `awaited`, or alone */
    size_t to_drop; /* once it is closed */
} Subscription;

static const Kind broadcast_kind, subscription_kind;

/* Under the lock */

static void unlock_and_wake(Host *host, Broadcast *broadcast, List *woken)
{
    unlock(&host->locker, &broadcast->lock, RANK_SOURCE);
    wake_all(host, woken);
}

/* Without the lock, 0 means that it was 0 at some instant. */
INLINE size_t room(const Broadcast *broadcast)
{
    const uint64_t end = load_acquire(&broadcast->backlog.end.position);
    const uint64_t oldest = load_acquire(&broadcast->backlog.oldest.position);
    return broadcast->capacity - (end - MIN_OF(oldest, end));
}

INLINE size_t unread(const Subscription *subscription)
{
    return load_relaxed(&subscription->closed)
               ? 0
               : backlog_after(&subscription->broadcast->backlog, &subscription->cursor);
}

INLINE bool has_ended(const Subscription *subscription)
{
    return load_relaxed(&subscription->closed) || load_relaxed(&subscription->broadcast->closed);
}

static void stop_awaiting(Subscription *subscription)
{
    list_init(list_remove(&subscription->link));
}

static void refuse_receivers(Host *host, Subscription *subscription, List *woken)
{
    channel_refuse_all(host, &subscription->channel, RECEIVE, &subscription->receivers, woken);
    stop_awaiting(subscription);
}

static NOINLINE void serve_receivers(Host *host, Broadcast *broadcast, List *woken)
{
    for (List *link = broadcast->awaited.next; link != &broadcast->awaited;) {
        Subscription *subscription = CONTAINER_OF(link, Subscription, link);
        link = link->next;
        for (Offer *offer = NULL;
             unread(subscription) > 0 && (offer = wait_list_claim_first(host, &subscription->receivers));) {
            backlog_read_one(&broadcast->backlog, &subscription->cursor, offer->data);
            offer_commit_to(woken, offer, CML_OK);
        }
        if (wait_list_is_empty(&subscription->receivers))
            stop_awaiting(subscription);
    }
}

static NOINLINE void add_references(const Broadcast *broadcast, const char *values, size_t count)
{
    const size_t others = load_relaxed(&broadcast->subscribers) - 1;
    for (size_t i = 0; i < count && others > 0; i++) {
        char *counted = NULL;
        copy_value(&counted, values + i * sizeof counted, sizeof counted);
        if (counted)
            atomic_fetch_add_explicit((_Atomic size_t *)(void *)(counted + broadcast->counter_offset), others,
                                      memory_order_relaxed);
    }
}

/* For a broadcast with subscribers and room. Gives how many were sent: fewer only without memory. */
INLINE size_t publish(Host *host, Broadcast *broadcast, const char *values, size_t count, List *woken)
{
    race_release(broadcast);
    const size_t sent = count == 1 ? backlog_write_one(&broadcast->backlog, values)
                                   : cml_backlog_write(&broadcast->backlog, values, count);
    if (broadcast->channel.drop)
        add_references(broadcast, values, sent);
    if (!list_is_empty(&broadcast->awaited))
        serve_receivers(host, broadcast, woken);
    return sent;
}

/* With no subscriber left the senders are only poked, since each may have a value to drop. */
static NOINLINE void serve_senders(Host *host, Broadcast *broadcast, List *woken)
{
    const bool is_unheard = load_relaxed(&broadcast->subscribers) == 0;
    for (Offer *offer = NULL;
         (is_unheard || room(broadcast) > 0) && (offer = wait_list_claim_first(host, &broadcast->senders));) {
        if (is_unheard) {
            list_append(woken, &offer->thread->task.link);
            continue;
        }
        offer_retain_object(offer);
        offer_commit_to(woken, offer, publish(host, broadcast, offer->data, 1, woken) == 1 ? CML_OK : -ENOMEM);
    }
}

/* Sending */

typedef struct {
    void (*drop)(void *);
    const char *next, *end;
} Unheard;

static void drop_unheard(void *arg)
{
    Unheard *unheard = arg;
    while (unheard->next != unheard->end) {
        void *counted = NULL;
        copy_value(&counted, unheard->next, sizeof counted);
        unheard->next += sizeof counted;
        unheard->drop(&counted);
    }
}

/* Gives how many were sent, or CML_AGAIN, CML_CLOSED or -ENOMEM. */
INLINE ssize_t send(Host *host, Broadcast *broadcast, const char *values, size_t count)
{
    List woken;
    list_init(&woken);
    ssize_t result = CML_AGAIN;
    void (*drop)(void *) = NULL;
    lock(&host->locker, &broadcast->lock, RANK_SOURCE);
    if (unlikely(load_relaxed(&broadcast->closed))) {
        result = channel_refuse(&broadcast->channel, SEND, NULL);
    } else if (unlikely(load_relaxed(&broadcast->subscribers) == 0)) {
        result = (ssize_t)count;
        drop = broadcast->channel.drop;
    } else {
        const size_t free = room(broadcast);
        if (likely(free > 0)) {
            const size_t sent = publish(host, broadcast, values, MIN_OF(count, free), &woken);
            result = likely(sent > 0) ? (ssize_t)sent : -ENOMEM;
        }
    }
    unlock_and_wake(host, broadcast, &woken);
    if (unlikely(drop))
        cml_run_callbacks(drop_unheard, &(Unheard){drop, values, values + count * sizeof(void *)});
    return result;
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

/* Receiving */

/* Gives how many were received, or CML_AGAIN or CML_CLOSED. */
INLINE ssize_t receive(Host *host, Subscription *subscription, char *out, size_t count)
{
    Broadcast *broadcast = subscription->broadcast;
    List woken;
    list_init(&woken);
    lock(&host->locker, &broadcast->lock, RANK_SOURCE);
    const size_t inside = unread(subscription);
    ssize_t result = (ssize_t)MIN_OF(count, inside);
    if (likely(inside > 0)) {
        if (count == 1)
            backlog_read_one(&broadcast->backlog, &subscription->cursor, out);
        else
            cml_backlog_read(&broadcast->backlog, &subscription->cursor, out, (size_t)result);
        if (!wait_list_is_empty(&broadcast->senders) && room(broadcast) > 0)
            serve_senders(host, broadcast, &woken);
    } else {
        result = has_ended(subscription) ? CML_CLOSED : CML_AGAIN;
    }
    if (result != CML_AGAIN)
        race_acquire(broadcast);
    unlock_and_wake(host, broadcast, &woken);
    return result;
}

static bool may_receive(const Subscription *subscription)
{
    return unread(subscription) > 0 || has_ended(subscription);
}

static bool peek_receive(Host *host, const cml_event *event)
{
    (void)host;
    return may_receive(event->object_);
}

static ssize_t attempt_receive(Host *host, const cml_event *event)
{
    const ssize_t result = receive(host, event->object_, event->data_, 1);
    if (likely(result > 0))
        return CML_OK;
    return result == CML_CLOSED ? channel_refuse(event->object_, RECEIVE, event->data_) : NOT_READY;
}

/* A subscription whose receiver is about to wait joins those that the senders look at. */
static bool may_receive_or_await(const Offer *offer)
{
    Subscription *subscription = (Subscription *)offer->object;
    if (may_receive(subscription))
        return true;
    if (list_is_empty(&subscription->link))
        list_append(&subscription->broadcast->awaited, &subscription->link);
    return false;
}

static bool enrol_receiver(Host *host, Offer *offer)
{
    return wait_list_enrol(host, &((Subscription *)offer->object)->receivers, offer, may_receive_or_await);
}

/* The sending end */

static int close_broadcast(Object *object)
{
    Broadcast *broadcast = (Broadcast *)object;
    Host *host = this_host();
    List woken;
    list_init(&woken);
    race_release(broadcast);
    lock(&host->locker, &broadcast->lock, RANK_SOURCE);
    const bool was_closed = load_relaxed(&broadcast->closed);
    store_relaxed(&broadcast->closed, true);
    channel_refuse_all(host, &broadcast->channel, SEND, &broadcast->senders, &woken);
    while (!list_is_empty(&broadcast->awaited))
        refuse_receivers(host, CONTAINER_OF(broadcast->awaited.next, Subscription, link), &woken);
    unlock_and_wake(host, broadcast, &woken);
    return was_closed ? CML_CLOSED : CML_OK;
}

static void destroy_broadcast(Object *object)
{
    Broadcast *broadcast = (Broadcast *)object;
    cml_lock_drain(&broadcast->lock, RANK_SOURCE);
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
    const ChannelState state = {backlog_after(&broadcast->backlog, &broadcast->backlog.oldest), broadcast->capacity,
                                load_relaxed(&broadcast->closed)};
    unlock(&host->locker, &broadcast->lock, RANK_SOURCE);
    return state;
}

static Broadcast *broadcast_new(size_t size, size_t capacity, const char *label)
{
    size_t bytes = 0;
    const bool overflows = __builtin_mul_overflow(capacity, MAX_OF(size, 1), &bytes) || bytes > PTRDIFF_MAX;
    if (capacity == 0 || (overflows && capacity != CML_UNBOUNDED) || size > PTRDIFF_MAX / 2)
        return NULL;
    Broadcast *broadcast = memory_new(sizeof *broadcast, 0, 0);
    if (!broadcast || !cml_backlog_init(&broadcast->backlog, size, capacity)) {
        memory_free(broadcast);
        return NULL;
    }
    channel_init(&broadcast->channel, &broadcast_kind, size, NULL, label);
    broadcast->capacity = capacity;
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

/* Subscriptions */

/* Makes sure that no further value is the subscription's. False if that had been done. */
static bool unsubscribe(Subscription *subscription)
{
    Broadcast *broadcast = subscription->broadcast;
    Host *host = this_host();
    List woken;
    list_init(&woken);
    race_release(subscription);
    lock(&host->locker, &broadcast->lock, RANK_SOURCE);
    const bool was_open = !load_relaxed(&subscription->closed);
    if (was_open) {
        subscription->to_drop = subscription->channel.drop ? unread(subscription) : 0;
        store_relaxed(&subscription->closed, true);
        subtract_relaxed(&broadcast->subscribers, 1);
        refuse_receivers(host, subscription, &woken);
        if (subscription->to_drop == 0)
            cml_backlog_leave(&broadcast->backlog, &subscription->cursor);
        serve_senders(host, broadcast, &woken);
    }
    unlock_and_wake(host, broadcast, &woken);
    return was_open;
}

/* The cursor keeps the values in place until the last has been read. */
static void drop_unread(Subscription *subscription)
{
    Broadcast *broadcast = subscription->broadcast;
    while (subscription->to_drop > 0) {
        Host *host = this_host();
        void *counted = NULL;
        List woken;
        list_init(&woken);
        lock(&host->locker, &broadcast->lock, RANK_SOURCE);
        cml_backlog_read(&broadcast->backlog, &subscription->cursor, (char *)&counted, 1);
        if (--subscription->to_drop == 0)
            cml_backlog_leave(&broadcast->backlog, &subscription->cursor);
        serve_senders(host, broadcast, &woken);
        unlock_and_wake(host, broadcast, &woken);
        race_acquire(broadcast);
        subscription->channel.drop(&counted);
    }
}

static void drop_unread_and_release(void *subscription)
{
    drop_unread(subscription);
    object_release(subscription);
}

static void drop_unread_and_free(void *arg)
{
    Subscription *subscription = arg;
    drop_unread(subscription);
    object_release(&subscription->broadcast->channel.object);
    memory_free(subscription);
}

static int close_subscription(Object *object)
{
    object_retain(object); /* C7 */
    if (!unsubscribe((Subscription *)object)) {
        object_release(object);
        return CML_CLOSED;
    }
    cml_run_callbacks(drop_unread_and_release, object);
    return CML_OK;
}

static void destroy_subscription(Object *object)
{
    unsubscribe((Subscription *)object);
    cml_run_callbacks(drop_unread_and_free, object);
}

static size_t receive_run(Host *host, Channel *channel, Side side, char *out, size_t count)
{
    const ssize_t result = side == RECEIVE ? receive(host, (Subscription *)channel, out, count) : 0;
    return result > 0 ? (size_t)result : 0;
}

static ChannelState inspect_subscription(Host *host, Channel *channel)
{
    const Subscription *subscription = (Subscription *)channel;
    Broadcast *broadcast = subscription->broadcast;
    lock(&host->locker, &broadcast->lock, RANK_SOURCE);
    const ChannelState state = {unread(subscription), broadcast->capacity, has_ended(subscription)};
    unlock(&host->locker, &broadcast->lock, RANK_SOURCE);
    if (state.is_closed)
        race_acquire(broadcast);
    return state;
}

void *cml_subscribe_raw(void *ch, const char *label)
{
    const Kind *kind = ch ? ((const Object *)ch)->kind : NULL;
    if (kind != &broadcast_kind && kind != &subscription_kind)
        return NULL;
    Broadcast *broadcast = kind == &broadcast_kind ? ch : ((Subscription *)ch)->broadcast;
    Subscription *subscription = memory_new(sizeof *subscription, 0, 0);
    if (!subscription)
        return NULL;
    channel_init(&subscription->channel, &subscription_kind, broadcast->channel.size, broadcast->channel.drop, label);
    subscription->broadcast = cml_retain_raw(broadcast);
    atomic_init(&subscription->closed, false);
    wait_list_init(&subscription->receivers, &broadcast->lock);
    list_init(&subscription->link);

    Host *host = this_host();
    lock(&host->locker, &broadcast->lock, RANK_SOURCE);
    cml_backlog_join(&broadcast->backlog, &subscription->cursor);
    add_relaxed(&broadcast->subscribers, 1);
    unlock(&host->locker, &broadcast->lock, RANK_SOURCE);
    return subscription;
}

static bool peek_wrong_end(Host *host, const cml_event *event)
{
    (void)host;
    (void)event;
    return true;
}

static ssize_t attempt_wrong_end(Host *host, const cml_event *event)
{
    (void)host;
    (void)event;
    return -ENOTSUP;
}

static const Source sending = {peek_send, attempt_send, enrol_sender, cml_wait_list_withdraw, "to send to", NULL};
static const Source receiving = {peek_receive,           attempt_receive,   enrol_receiver,
                                 cml_wait_list_withdraw, "to receive from", NULL};
static const Source wrong_end = {.peek = peek_wrong_end, .attempt = attempt_wrong_end};

static const Kind broadcast_kind = {
    .give = &sending,
    .take = &wrong_end,
    .close = close_broadcast,
    .destroy = destroy_broadcast,
    .channel = &(const ChannelKind){.move_run = send_run, .inspect = inspect_broadcast},
};
static const Kind subscription_kind = {
    .give = &wrong_end,
    .take = &receiving,
    .close = close_subscription,
    .destroy = destroy_subscription,
    .channel = &(const ChannelKind){.move_run = receive_run, .inspect = inspect_subscription},
};
