/* An unbounded channel: the lock-free queue of segments.h, and beside it the receivers that wait.
 *
 *     sender                              receiver that is to wait
 *     1. take a ticket                    1. set ASKING, under the lock
 *     2. read the state                   2. look for a ticket that a sender has taken
 *     3. fill the cell                    3. if there is none, queue the offer and set QUEUED
 *     4. if it read ASKING, serve the waiters
 *
 * Taking a ticket is a full fence, or else step 2 on the right ends the sender's bias. So the receiver sees the ticket
 * or the sender sees ASKING. Closing works in the same way. The state is read before the cell is filled because, from
 * then on, a receiver may free the channel (C7); a sender with more to do takes a reference first.
 *
 * While QUEUED is set, every value inside is on its way to a waiter, and newcomers find the channel empty. Nobody who
 * need not wait is held up by the lock: if its holder has stalled, a sender leaves a request for the holder instead,
 * and until the request is served newcomers take values themselves. The exception is a waiter whose offer outranks
 * others: the sender's next action could commit a later event of that choice, so the sender waits for the lock and
 * serves the waiter first. */
#ifndef CHANNEL_UNBOUNDED_UNBOUNDED_H
#define CHANNEL_UNBOUNDED_UNBOUNDED_H

#include "channel/unbounded/segments.h"

enum { ASKING = 1, QUEUED = 2, CLOSED = 4 };

typedef struct {
    Channel channel;
    _Atomic unsigned state; /* written under the lock */
    bool can_be_quick;      /* values are small, and the light fence is free */
    Segments segments;
    _Alignas(CACHE_LINE) Lock lock;
    WaitList waiters;
    atomic_bool is_outranking; /* an offer of a choice in order may be waiting; written under the lock */
    _Atomic uint32_t requests;
    _Atomic uint32_t requests_served; /* written under the lock */
} Unbounded;

int cml_unbounded_send(Host *host, Unbounded *channel, const void *value);
int cml_unbounded_receive(Host *host, Unbounded *channel, void *out);
bool cml_unbounded_peek(Host *host, Unbounded *channel);

typedef int Receiver(Host *host, Unbounded *channel, void *out);

/* These three functions finish what the inline functions below have begun. */
int cml_unbounded_send_at(Host *host, Unbounded *channel, const void *value, Segment *segment, uint64_t ticket);
int cml_unbounded_send_doubted(Host *host, Unbounded *channel, const void *value, Cell *cell);
int cml_unbounded_receive_at(Host *host, Unbounded *channel, void *out, Segment *segment, uint64_t ticket,
                             Receiver *otherwise);

/* Protects and stores the segment at one end, and returns true if the caller has that end's bias. */
INLINE bool unbounded_owns_end(Host *host, Unbounded *channel, Side side, Segment **segment)
{
    Retirable *end = NULL;
    Segments *queue = &channel->segments;
    const bool is_protected = hazard_protect_again(&host->hazard, queue->tracks + side, &queue->ends[side], &end);
    *segment = segment_of(end);
    return is_protected && likely(channel->can_be_quick) && likely(tickets_are_own(host, &(*segment)->tickets[side]));
}

/* The usual case makes no call and uses no atomic instruction. */
INLINE int unbounded_send(Host *host, Unbounded *channel, const void *value)
{
    race_release(channel);
    Segment *segment = NULL;
    if (!unbounded_owns_end(host, channel, SEND, &segment))
        return cml_unbounded_send(host, channel, value);
    const size_t size = channel->channel.size;
    const uint64_t ticket = load_relaxed(&segment->tickets[SEND].own);
    if (unlikely(!tickets_take_own(host, &segment->tickets[SEND], ticket) || ticket >= segment->count ||
                 load_relaxed(&channel->state) != 0))
        return cml_unbounded_send_at(host, channel, value, segment, ticket);
    perturb();
    Cell *cell = &segment->cells[ticket];
    copy_small(segment->values + ticket * size, value, size);
    if (unlikely(!cell_publish(cell, true)))
        return cml_unbounded_send_doubted(host, channel, value, cell);
    hazard_clear(&host->hazard);
    return CML_OK;
}

/* As unbounded_send, for a receive. `otherwise` must begin with cml_unbounded_receive. */
INLINE int unbounded_receive_or(Host *host, Unbounded *channel, void *out, Receiver *otherwise)
{
    Segment *segment = NULL;
    if (!unbounded_owns_end(host, channel, RECEIVE, &segment) || unlikely(load_relaxed(&channel->state) & QUEUED))
        return otherwise(host, channel, out);
    const size_t size = channel->channel.size;
    const uint64_t ticket = load_relaxed(&segment->tickets[RECEIVE].own);
    if (unlikely(ticket >= segment->count || !load_acquire(&segment->cells[ticket].full)))
        return otherwise(host, channel, out);
    if (unlikely(!tickets_take_own(host, &segment->tickets[RECEIVE], ticket)))
        return cml_unbounded_receive_at(host, channel, out, segment, ticket, otherwise);
    perturb();
    copy_small(out, segment->values + ticket * size, size);
    hazard_clear(&host->hazard);
    race_acquire(channel);
    return CML_OK;
}

#endif
