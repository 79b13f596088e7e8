/* A broadcast and its subscriptions: one backlog under one lock. broadcast.c is the sending end, subscription.c the
 * receiving end, and serve.c has what either end does for the other end's waiters.
 *
 * Receivers wait only while their subscription is empty, and senders only while the backlog is full. A call that
 * changes either serves those waiters itself, so nobody overtakes.
 *
 * Counted values get a reference for each subscription as they enter the backlog. From then on a subscription owns
 * its unread values as any channel does, and no code of the user's has to run under the lock. */
#ifndef CHANNEL_BROADCAST_BROADCAST_H
#define CHANNEL_BROADCAST_BROADCAST_H

#include "channel/broadcast/backlog.h"
#include "channel/channel.h"

typedef struct {
    Channel channel;   /* the values are counted if there is a drop function */
    size_t capacity;   /* CML_UNBOUNDED where there is a cut-off */
    size_t cut_off_at; /* 0: never */
    size_t counter_offset;
    Lock lock;                    /* covers the rest, and the subscriptions; peeks read the atomic fields without it */
    _Atomic uint32_t subscribers; /* the subscriptions that are neither closed nor cut off */
    uint32_t closing; /* closed subscriptions whose cursors still have values to drop; no cut is made meanwhile */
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
    size_t to_drop; /* once the subscription is closed; this field and the next belong to the thread that closed it */
    void *dropped;  /* the value that the drop function is looking at */
} Subscription;

/* The counted values that a cut has left to be dropped, with one reference to each. Starts zeroed. */
typedef struct {
    void **values;
    size_t count, dropped;
    Drop *drop;
} Remains;

void cml_broadcast_drop_remains(void *remains);

extern HIDDEN const ChannelKind cml_broadcast_kind;

/* A receive on the sending end, or a send on a subscription: ready with -ENOTSUP. */
extern HIDDEN const Source cml_wrong_end;

/* The functions from here on work under the lock. */

void cml_broadcast_serve_receivers(Host *host, Broadcast *broadcast, List *woken);
void cml_broadcast_serve_senders(Host *host, Broadcast *broadcast, List *woken);
void cml_broadcast_refuse_receivers(Host *host, Subscription *subscription, List *woken);

/* Cuts off the subscriptions that have cut_off_at values unread. Returns false, having done nothing, without memory. */
bool cml_broadcast_cut_off(Broadcast *broadcast, Remains *remains);

INLINE _Atomic size_t *counter_of(const Broadcast *broadcast, void *counted)
{
    return (_Atomic size_t *)(void *)((char *)counted + broadcast->counter_offset);
}

/* Returns the capacity that cml_chan_capacity reports. */
INLINE size_t nominal_capacity(const Broadcast *broadcast)
{
    return broadcast->cut_off_at > 0 ? broadcast->cut_off_at : broadcast->capacity;
}

/* The subscription must not be closed. */
INLINE bool is_cut_off(const Subscription *subscription)
{
    return load_relaxed(&subscription->cursor.position) <
           load_relaxed(&subscription->broadcast->backlog.oldest.position);
}

/* Turns the sender's reference to each value into a reference for each subscription. */
void cml_broadcast_add_references(const Broadcast *broadcast, const char *values, size_t count);

INLINE void unlock_and_wake(Host *host, Broadcast *broadcast, List *woken)
{
    unlock(&host->locker, &broadcast->lock, RANK_SOURCE);
    wake_all(host, woken);
}

/* Returns the number of values that may be sent. Without the lock, 0 means that there was no room at some instant. */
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

/* Sends values to a broadcast that has subscribers and room. Returns the number sent, which falls short only without
 * memory. */
INLINE size_t publish(Host *host, Broadcast *broadcast, const char *values, size_t count, List *woken)
{
    race_release(broadcast);
    const size_t sent = count == 1 ? backlog_write_one(&broadcast->backlog, values)
                                   : cml_backlog_write(&broadcast->backlog, values, count);
    if (broadcast->channel.drop)
        cml_broadcast_add_references(broadcast, values, sent);
    if (!list_is_empty(&broadcast->awaited))
        cml_broadcast_serve_receivers(host, broadcast, woken);
    return sent;
}

#endif
