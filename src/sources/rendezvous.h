/* A channel of capacity 0: two queues of offers under one lock. It is inline so that plain calls and choices can be
 * specialised to it. */
#ifndef SOURCES_RENDEZVOUS_H
#define SOURCES_RENDEZVOUS_H

#include "sources/channel.h"

typedef struct {
    Channel channel;
    Lock lock;
    Queue waiters[2];   /* by side */
    atomic_bool closed; /* written under the lock */
} Rendezvous;

extern HIDDEN const Source cml_rendezvous_sources[2]; /* by side */

enum { DRAWN_FROM = 4, MOST_PASSED_OVER = 64 };

INLINE bool rendezvous_peek(const Rendezvous *channel, Side side)
{
    return (load_relaxed(&channel->waiters[opposite(side)].length) | load_relaxed(&channel->closed)) != 0;
}

/* One of the first few offers. `passed_over` may count too much, which only makes the first one's turn come sooner. */
INLINE Offer *rendezvous_draw(Host *host, Queue *queue, uint32_t length)
{
    List *first = queue->offers.next;
    if (length == 1)
        return offer_of(first);
    /* The list is a circle, so these exist. Loading all four is cheaper than a branch on the draw. */
    List *const candidates[DRAWN_FROM] = {first, first->next, first->next->next, first->next->next->next};
    uint32_t drawn = random_below(&host->random, MIN_OF(length, DRAWN_FROM));
    if (unlikely(queue->passed_over >= MOST_PASSED_OVER))
        drawn = 0;
    queue->passed_over = (queue->passed_over + 1) * (drawn != 0);
    return offer_of(candidates[drawn]);
}

/* For a claimed offer of a thread that has others. */
void cml_rendezvous_clear_leftovers(Host *host, Offer *claimed);

INLINE int rendezvous_attempt(Host *host, Rendezvous *channel, Side side, void *data)
{
    Queue *queue = &channel->waiters[opposite(side)];
    lock(&host->locker, &channel->lock, RANK_SOURCE);
    for (uint32_t length = 0; (length = load_relaxed(&queue->length)) > 0;) {
        Offer *partner = rendezvous_draw(host, queue, length);
        if (likely(queue_claim(host, queue, partner))) {
            unlock(&host->locker, &channel->lock, RANK_SOURCE);
            if (partner->thread->leftovers != LEFTOVERS_NONE)
                cml_rendezvous_clear_leftovers(host, partner);
            wake(host, channel_meet(side, data, partner, channel->channel.size));
            return CML_OK;
        }
    }
    const bool closed = load_relaxed(&channel->closed);
    unlock(&host->locker, &channel->lock, RANK_SOURCE);
    return closed ? channel_refuse(&channel->channel, side, data) : CML_AGAIN;
}

/* Whether the opposite queue holds an offer of another thread. */
bool cml_rendezvous_has_partner(Rendezvous *channel, Side side, const Thread *self);

INLINE bool rendezvous_enrol(Host *host, Rendezvous *channel, Side side, Offer *offer)
{
    lock(&host->locker, &channel->lock, RANK_SOURCE);
    const bool must_wait =
        likely(!rendezvous_peek(channel, side)) ||
        (!load_relaxed(&channel->closed) && !cml_rendezvous_has_partner(channel, side, offer->thread));
    offer->queue = &channel->waiters[side];
    if (likely(must_wait))
        queue_add(&channel->waiters[side], offer);
    unlock(&host->locker, &channel->lock, RANK_SOURCE);
    return must_wait;
}

#endif
