/* A channel of capacity 0: two queues of offers under one lock. Much of the code is inline, so that plain calls and
 * choices can be specialised to this kind of channel. */
#ifndef CHANNEL_RENDEZVOUS_H
#define CHANNEL_RENDEZVOUS_H

#include "channel/channel.h"

/* The length of both queues of a closed channel, which are empty. So a peek is one load, whether or not the channel is
 * closed. */
#define RENDEZVOUS_CLOSED UINT32_MAX

typedef struct {
    Channel channel;
    Lock lock;              /* covers the rest */
    uint8_t passed_over[2]; /* by side: the draws that the first waiter has lost since it became the first */
    bool may_have_lookouts; /* meanwhile the lock is never biased, so enrolling takes the slow path */
    WaitList waiters[2];    /* by side */
    /* The lookouts of both sides. They stand apart because they are no partners: only the arrival of a waiter, or a
     * close, rings them. */
    WaitList lookouts;
} Rendezvous;

extern HIDDEN const Source cml_rendezvous_sources[2]; /* by side */

enum {
    DRAWN_FROM = 4,        /* enough that no program comes to rely on the order; the draw touches only these offers */
    MOST_PASSED_OVER = 64, /* bounds a waiter's bad luck (C3), yet is too rare to bias the draw */
};

INLINE Side rendezvous_side_of(const Offer *offer)
{
    return (Side)(offer->source - cml_rendezvous_sources);
}

INLINE bool rendezvous_peek(const Rendezvous *channel, Side side)
{
    return !wait_list_is_empty(&channel->waiters[opposite(side)]);
}

/* Returns one of the first few offers, at random. `passed_over` may be too high, which only makes the first offer's
 * turn come sooner. */
INLINE Offer *rendezvous_draw(Host *host, WaitList *queue, uint32_t length, uint8_t *passed_over)
{
    List *first = queue->offers.next;
    if (length == 1)
        return offer_of(first);
    /* The list is a circle, so all four links exist. Loading all four is cheaper than a branch on the draw. */
    List *const candidates[DRAWN_FROM] = {first, first->next, first->next->next, first->next->next->next};
    uint32_t drawn = random_below(&host->random, MIN_OF(length, DRAWN_FROM));
    if (unlikely(*passed_over >= MOST_PASSED_OVER))
        drawn = 0;
    *passed_over = (uint8_t)((*passed_over + 1) * (drawn != 0));
    return offer_of(candidates[drawn]);
}

/* Withdraws the other offers of a claimed offer's thread, or retains the channel for that thread; see Leftovers. */
void cml_rendezvous_clear_leftovers(Host *host, Offer *claimed);

/* Passes the value, and wakes the claimed partner. Returns CML_OK. */
INLINE int rendezvous_finish(Host *host, size_t size, Side side, void *data, Offer *partner)
{
    if (partner->thread->wait.leftovers != LEFTOVERS_NONE)
        cml_rendezvous_clear_leftovers(host, partner);
    perturb();
    wake(host, channel_meet(side, data, partner, size));
    return CML_OK;
}

INLINE int rendezvous_attempt(Host *host, Rendezvous *channel, Side side, void *data)
{
    WaitList *queue = &channel->waiters[opposite(side)];
    perturb();
    const bool biased = lock(&host->locker, &channel->lock, RANK_SOURCE);
    uint32_t length = 0;
    while ((length = load_relaxed(&queue->length)) > 0 && length != RENDEZVOUS_CLOSED) {
        Offer *partner = rendezvous_draw(host, queue, length, &channel->passed_over[opposite(side)]);
        if (likely(wait_list_claim(host, queue, partner))) {
            unlock_as(&host->locker, &channel->lock, RANK_SOURCE, biased);
            return rendezvous_finish(host, channel->channel.size, side, data, partner);
        }
    }
    unlock_as(&host->locker, &channel->lock, RANK_SOURCE, biased);
    return length == RENDEZVOUS_CLOSED ? channel_refuse(&channel->channel, side, data) : CML_AGAIN;
}

/* The next two functions are the usual case of rendezvous_attempt, in which every lock is biased to the caller. They
 * make no call, so a function that ends every other case in a tail call saves no register. */

/* Claims the only partner and returns its offer, or returns NULL having done nothing. */
INLINE Offer *rendezvous_claim_quickly(Host *host, Rendezvous *channel, Side side)
{
    WaitList *queue = &channel->waiters[opposite(side)];
    if (!lock_biased(&host->locker, &channel->lock, RANK_SOURCE))
        return NULL;
    Offer *partner = offer_of(queue->offers.next);
    if (unlikely(load_relaxed(&queue->length) != 1) || !thread_claim_biased(&host->locker, partner->thread)) {
        unlock_biased(&host->locker, RANK_SOURCE);
        return NULL;
    }
    race_acquire(partner->thread);
    perturb();
    list_init(&queue->offers);
    store_relaxed(&queue->length, 0);
    store_release(&partner->queued, false);
    unlock_biased(&host->locker, RANK_SOURCE);
    return partner;
}

/* Returns false if the caller has yet to call rendezvous_finish. */
INLINE bool rendezvous_finish_quickly(Host *host, size_t size, Side side, void *data, Offer *partner)
{
    Thread *thread = partner->thread;
    perturb();
    if (unlikely(thread->wait.leftovers != LEFTOVERS_NONE) || unlikely(size > SMALL_VALUE) ||
        !wake_reserve_slot(host, thread))
        return false;
    wake_into_slot(host, channel_meet(side, data, partner, size));
    return true;
}

/* The rest of rendezvous_enrol, for a channel that is not biased to the caller, or has offers on the other side. */
bool cml_rendezvous_enrol(Host *host, Rendezvous *channel, Side side, Offer *offer);

INLINE bool rendezvous_enrol(Host *host, Rendezvous *channel, Side side, Offer *offer)
{
    if (lock_biased(&host->locker, &channel->lock, RANK_SOURCE)) {
        if (likely(!rendezvous_peek(channel, side))) {
            wait_list_add(&channel->waiters[side], offer);
            unlock_biased(&host->locker, RANK_SOURCE);
            return true;
        }
        unlock_biased(&host->locker, RANK_SOURCE);
    }
    return cml_rendezvous_enrol(host, channel, side, offer);
}

INLINE bool rendezvous_enrol_sender(Host *host, Offer *offer)
{
    return rendezvous_enrol(host, (Rendezvous *)offer->object, SEND, offer);
}

INLINE bool rendezvous_enrol_receiver(Host *host, Offer *offer)
{
    return rendezvous_enrol(host, (Rendezvous *)offer->object, RECEIVE, offer);
}

#endif
