/* The receiving end of a broadcast. */
#include "channel/broadcast/broadcast.h"

/* Returns how many values were received, or CML_AGAIN, CML_CLOSED or -ENOBUFS. */
INLINE ssize_t receive(Host *host, Subscription *subscription, char *out, size_t count)
{
    Broadcast *broadcast = subscription->broadcast;
    List woken;
    list_init(&woken);
    lock(&host->locker, &broadcast->lock, RANK_SOURCE);
    const size_t inside = unread(subscription);
    ssize_t result = (ssize_t)MIN_OF(count, inside);
    if (inside > 0 && unlikely(is_cut_off(subscription))) {
        result = -ENOBUFS;
    } else if (likely(inside > 0)) {
        if (count == 1)
            backlog_read_one(&broadcast->backlog, &subscription->cursor, out);
        else
            cml_backlog_read(&broadcast->backlog, &subscription->cursor, out, (size_t)result);
        if (!wait_list_is_empty(&broadcast->senders) && room(broadcast) > 0)
            cml_broadcast_serve_senders(host, broadcast, &woken);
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
    return result == CML_CLOSED ? channel_refuse(event->object_, RECEIVE, event->data_) : again_as_not_ready(result);
}

/* A subscription whose receiver is about to wait joins the broadcast's `awaited` list, which senders serve. */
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

/* Closes the subscription to further values. Returns false if the subscription was closed already. */
static bool unsubscribe(Subscription *subscription)
{
    Broadcast *broadcast = subscription->broadcast;
    Host *host = this_host();
    List woken;
    list_init(&woken);
    race_release(subscription);
    lock(&host->locker, &broadcast->lock, RANK_SOURCE);
    const bool was_open = !load_relaxed(&subscription->closed);
    const bool has_cursor = was_open && !is_cut_off(subscription);
    if (was_open) {
        subscription->to_drop = has_cursor && subscription->channel.drop ? unread(subscription) : 0;
        store_release(&subscription->closed, true);
        cml_broadcast_refuse_receivers(host, subscription, &woken);
    }
    if (has_cursor) {
        store_release(&broadcast->subscribers, load_relaxed(&broadcast->subscribers) - 1);
        if (subscription->to_drop == 0)
            cml_backlog_leave(&broadcast->backlog, &subscription->cursor);
        else
            broadcast->closing++;
        cml_broadcast_serve_senders(host, broadcast, &woken);
    }
    unlock_and_wake(host, broadcast, &woken);
    return was_open;
}

/* The cursor keeps the values in place until the last value has been read. */
static void *take_unread(void *arg)
{
    Subscription *subscription = arg;
    if (subscription->to_drop == 0)
        return NULL;
    Broadcast *broadcast = subscription->broadcast;
    Host *host = this_host();
    List woken;
    list_init(&woken);
    lock(&host->locker, &broadcast->lock, RANK_SOURCE);
    cml_backlog_read(&broadcast->backlog, &subscription->cursor, (char *)&subscription->dropped, 1);
    if (--subscription->to_drop == 0) {
        cml_backlog_leave(&broadcast->backlog, &subscription->cursor);
        broadcast->closing--;
    }
    cml_broadcast_serve_senders(host, broadcast, &woken);
    unlock_and_wake(host, broadcast, &woken);
    race_acquire(broadcast);
    return &subscription->dropped;
}

static void free_subscription(void *arg)
{
    Subscription *subscription = arg;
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
    cml_drop_each(object, ((Channel *)object)->drop, take_unread, cml_release_raw);
    return CML_OK;
}

static void destroy_subscription(Object *object)
{
    unsubscribe((Subscription *)object);
    cml_drop_each(object, ((Channel *)object)->drop, take_unread, free_subscription);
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
    const bool is_cut = is_cut_off(subscription);
    const ChannelState state = {is_cut ? 0 : unread(subscription), nominal_capacity(broadcast),
                                is_cut || has_ended(subscription)};
    unlock(&host->locker, &broadcast->lock, RANK_SOURCE);
    if (state.is_closed)
        race_acquire(broadcast);
    return state;
}

static const Source receiving = {peek_receive, attempt_receive, enrol_receiver, cml_wait_list_withdraw,
                                 .purpose = "to receive from"};
static const ChannelKind subscription_kind = {
    .kind = {.give = &cml_wrong_end,
             .take = &receiving,
             .close = close_subscription,
             .destroy = destroy_subscription,
             .discard = cml_channel_discard,
             .allows_lookouts = true},
    .move_run = receive_run,
    .inspect = inspect_subscription,
};

void *cml_subscribe_raw(void *ch, const char *label)
{
    const Kind *kind = ch ? ((const Object *)ch)->kind : NULL;
    if (kind != &cml_broadcast_kind.kind && kind != &subscription_kind.kind)
        return NULL;
    Broadcast *broadcast = kind == &cml_broadcast_kind.kind ? ch : ((Subscription *)ch)->broadcast;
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
