/* What the kinds of channel share. */
#ifndef CHANNEL_CHANNEL_H
#define CHANNEL_CHANNEL_H

#include "base/memory.h"
#include "wait/wait_list.h"

typedef enum { SEND, RECEIVE } Side;

typedef struct {
    Object object;
    size_t size; /* of a value */
    void (*drop)(void *);
} Channel;

typedef struct {
    size_t length, capacity;
    bool is_closed;
} ChannelState;

/* The Kind of every Channel is the start of a ChannelKind. */
typedef struct {
    Kind kind;
    /* Moves up to `count` values at once, and returns their number. After 0, a single attempt may still succeed. May be
     * NULL. */
    size_t (*move_run)(Host *host, Channel *channel, Side side, char *values, size_t count);
    ChannelState (*inspect)(Host *host, Channel *channel);
} ChannelKind;

extern HIDDEN const ChannelKind cml_rendezvous_kind, cml_bounded_kind, cml_unbounded_kind;

/* Each returns a new channel, or NULL without memory. The caller sets the label, the size and the drop function. */
Channel *cml_rendezvous_new(Host *host);
Channel *cml_bounded_new(Host *host, size_t size, size_t capacity);
Channel *cml_unbounded_new(Host *host, size_t size);

/* The Kind.discard of every channel. */
Discard cml_channel_discard(const Object *object);

INLINE const ChannelKind *channel_kind(const Channel *channel)
{
    return (const ChannelKind *)channel->object.kind;
}

INLINE void channel_init(Channel *channel, const ChannelKind *kind, size_t size, void (*drop)(void *),
                         const char *label)
{
    object_init(&channel->object, &kind->kind, label);
    channel->size = size;
    channel->drop = drop;
}

INLINE Side opposite(Side side)
{
    return (Side)(side ^ 1U);
}

INLINE Side side_of(const cml_event *event)
{
    _Static_assert(CML_TAKE_ - CML_GIVE_ == RECEIVE, "the kinds are in the order of the sides");
    return (Side)(event->kind_ - CML_GIVE_);
}

/* Ends a call on a closed channel: zeroes a receiver's place (C5), and returns CML_CLOSED. */
INLINE int channel_refuse(const Channel *channel, Side side, void *data)
{
    race_acquire(channel);
    if (side == RECEIVE && data)
        memory_zero(data, channel->size);
    return CML_CLOSED;
}

/* Commits every offer in the list with CML_CLOSED. */
static inline void channel_refuse_all(Host *host, const Channel *channel, Side side, WaitList *list, List *woken)
{
    for (Offer *offer = NULL; (offer = wait_list_claim_first(host, list));)
        offer_commit_to(woken, offer, channel_refuse(channel, side, offer->data));
}

/* Passes a value between the caller and a claimed offer of the opposite side. Returns the thread to wake. */
INLINE Thread *channel_meet(Side side, void *data, Offer *partner, size_t size)
{
    void *to = side == SEND ? partner->data : data;
    if (likely(to))
        copy_value(to, side == SEND ? data : partner->data, size);
    return offer_commit(partner, CML_OK);
}

#endif
