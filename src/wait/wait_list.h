/* A wait list: the offers that wait for one kind of change in a source, oldest first.
 *
 * One lock covers the list and the state that its offers wait on; several lists may share that lock. A source enrols
 * with wait_list_enrol, and its Source.withdraw is cml_wait_list_withdraw. Whoever changes the state claims offers
 * under the lock, does their events and commits them, and wakes their threads after unlocking. */
#ifndef WAIT_WAIT_LIST_H
#define WAIT_WAIT_LIST_H

#include "wait/lookout.h"
#include "wait/offer.h"

typedef struct WaitList {
    List offers;
    _Atomic uint32_t length; /* rises by a release, since peeks read it without the lock; see Source.peek */
    Lock *lock;              /* of RANK_SOURCE */
} WaitList;

INLINE void wait_list_init(WaitList *list, Lock *source_lock)
{
    list_init(&list->offers);
    atomic_init(&list->length, 0);
    list->lock = source_lock;
}

INLINE bool wait_list_is_empty(const WaitList *list)
{
    return load_relaxed(&list->length) == 0;
}

/* The functions from here to wait_list_enrol work under the lock. */

INLINE void wait_list_add(WaitList *list, Offer *offer)
{
    list_append(&list->offers, &offer->link);
    store_release(&list->length, load_relaxed(&list->length) + 1);
    offer->list = list;
    store_relaxed(&offer->queued, true);
}

INLINE void wait_list_remove(WaitList *list, Offer *offer)
{
    list_remove(&offer->link);
    subtract_relaxed(&list->length, 1);
    store_release(&offer->queued, false);
}

/* Removes the offer, unless a claimant has done so. */
INLINE void wait_list_leave(Offer *offer)
{
    if (likely(load_relaxed(&offer->queued)))
        wait_list_remove(offer->list, offer);
}

/* Removes the offer and claims its thread. Returns false if the offer was stale. */
INLINE bool wait_list_claim(Host *host, WaitList *list, Offer *offer)
{
    const bool claimed = thread_claim(&host->locker, offer->thread);
    if (claimed)
        race_acquire(offer->thread);
    else
        note_stale_offer(offer->thread);
    perturb();
    wait_list_remove(list, offer);
    return claimed;
}

/* Removes the offer and returns true if the offer is stale. Claims nobody. */
INLINE bool wait_list_drop_if_stale(Host *host, WaitList *list, Offer *offer)
{
    Thread *thread = offer->thread;
    const bool biased = lock(&host->locker, &thread->lock, RANK_LEAF);
    const bool is_stale = !thread->task.waiting;
    unlock_as(&host->locker, &thread->lock, RANK_LEAF, biased);
    if (is_stale) {
        note_stale_offer(thread);
        wait_list_remove(list, offer);
    }
    return is_stale;
}

/* Claims and returns the oldest offer that is not stale. Returns NULL if there is no such offer. */
INLINE Offer *wait_list_claim_first(Host *host, WaitList *list)
{
    while (!wait_list_is_empty(list)) {
        Offer *offer = offer_of(list->offers.next);
        if (wait_list_claim(host, list, offer))
            return offer;
    }
    return NULL;
}

/* Commits every offer with the same result, and adds their threads to `woken`. */
INLINE void wait_list_commit_all(Host *host, WaitList *list, ssize_t result, List *woken)
{
    for (Offer *offer = NULL; (offer = wait_list_claim_first(host, list));)
        offer_commit_to(woken, offer, result);
}

/* Does the work of Source.enrol: adds the offer, unless is_ready, which runs under the lock, returns true. */
INLINE bool wait_list_enrol(Host *host, WaitList *list, Offer *offer, bool (*is_ready)(const Offer *offer))
{
    const bool biased = lock(&host->locker, list->lock, RANK_SOURCE);
    const bool must_wait = !is_ready(offer);
    if (must_wait)
        wait_list_add(list, offer);
    unlock_as(&host->locker, list->lock, RANK_SOURCE, biased);
    return must_wait;
}

/* The Source.withdraw of every source whose offers are on wait lists. */
void cml_wait_list_withdraw(Host *host, Offer *offer);

#endif
