/* The one protocol by which a wait ends.
 *
 * 1. The thread tries its events. If none is ready it sets `waiting`, and enrols an offer at each source.
 * 2. Whoever clears `waiting`, under the thread's lock, has claimed the thread. That happens once for each wait.
 * 3. A source that claims it does the event on its behalf, and commits the offer. A timer or a cancellation only
 *    pokes it, and it starts again. Either way the claimant wakes it, after releasing every lock.
 * 4. The thread withdraws its other offers. Until then they are stale, and a source that meets one drops it.
 *
 * A thread that finds an event ready while it enrols must claim itself before it may do that event. If it cannot,
 * it parks like any other. So nobody ever needs two threads' locks, and a choice cannot meet itself. */
#ifndef WAIT_OFFER_H
#define WAIT_OFFER_H

#include "sched/park.h"
#include "sched/wake.h"
#include "wait/object.h"

typedef struct Queue Queue;

/* Lives with the waiting thread. */
struct Offer {
    List link;
    Thread *thread;
    void *data;
    Object *object;
    const Source *source; /* NULL where the event has no offer */
    union {
        int64_t amount; /* from a CML_SOURCE_ event */
        Queue *queue;   /* on a rendezvous channel */
    };
    atomic_bool queued; /* a source's last touch of a stale offer is to clear this, by a release */
};

/* The offers at one side of a source, oldest first, under the source's lock. */
struct Queue {
    List offers;
    _Atomic uint32_t length; /* also read without the lock */
    uint32_t passed_over;    /* so often since the first became first */
};

/* Once an offer to send is taken, the receiver may release the channel (C7), though the sender may have a second offer
 * there. So a claimant either withdraws the other offers itself, or retains the channel on the sender's behalf. */
typedef enum {
    LEFTOVERS_NONE,
    LEFTOVERS_ANY,
    LEFTOVERS_RENDEZVOUS, /* all of its offers are on rendezvous channels */
    LEFTOVERS_RETAINED,   /* the thread is to release the chosen offer's object */
} Leftovers;

/* Step 1. False if the thread must first look at its scopes. */
INLINE bool wait_begin(Host *host, Thread *self, Offer *offers, uint32_t count, Leftovers leftovers, bool interruptible)
{
    race_release(self);
    const bool biased = lock(&host->locker, &self->lock, RANK_LEAF);
    const bool begun = !interruptible || !load_relaxed(&self->wait.alert);
    self->task.waiting = begun;
    self->wait.chosen = NULL;
    self->wait.offers = offers;
    self->wait.offer_count = count;
    self->wait.leftovers = (uint8_t)leftovers;
    unlock_as(&host->locker, &self->lock, RANK_LEAF, biased);
    perturb();
    return begun;
}

/* Parks until a claimant has woken the thread. The host is stale afterwards. */
INLINE void wait_for_claimant(Host *host, Thread *self)
{
    perturb();
    if (likely(host->worker))
        park_green(host, self);
    else
        cml_park_outside(host, CML_FOREVER);
    race_acquire(self);
}

INLINE void queue_init(Queue *queue)
{
    list_init(&queue->offers);
    atomic_init(&queue->length, 0);
    queue->passed_over = 0;
}

INLINE bool queue_is_empty(const Queue *queue)
{
    return load_relaxed(&queue->length) == 0;
}

INLINE Offer *offer_of(List *link)
{
    return CONTAINER_OF(link, Offer, link);
}

INLINE void queue_add(Queue *queue, Offer *offer)
{
    list_append(&queue->offers, &offer->link);
    add_relaxed(&queue->length, 1);
    store_relaxed(&offer->queued, true);
}

INLINE void queue_remove(Queue *queue, Offer *offer)
{
    list_remove(&offer->link);
    subtract_relaxed(&queue->length, 1);
    store_release(&offer->queued, false);
}

/* For a source with one lock. */
INLINE void queue_withdraw(Host *host, Lock *source_lock, Queue *queue, Offer *offer)
{
    lock(&host->locker, source_lock, RANK_SOURCE);
    if (load_relaxed(&offer->queued))
        queue_remove(queue, offer);
    unlock(&host->locker, source_lock, RANK_SOURCE);
}

/* Step 2, for a source. Takes the offer off the queue, and gives false if it was stale. */
INLINE bool queue_claim(Host *host, Queue *queue, Offer *offer)
{
    const bool claimed = thread_claim(&host->locker, offer->thread);
    if (claimed)
        race_acquire(offer->thread);
    perturb();
    queue_remove(queue, offer);
    return claimed;
}

/* The oldest offer that is not stale, claimed; or NULL. */
INLINE Offer *queue_claim_first(Host *host, Queue *queue)
{
    while (!queue_is_empty(queue)) {
        Offer *offer = offer_of(queue->offers.next);
        if (queue_claim(host, queue, offer))
            return offer;
    }
    return NULL;
}

/* For a claimed offer whose thread's other offers stay where they are. */
INLINE void offer_retain_object(Offer *offer)
{
    if (offer->thread->wait.leftovers != LEFTOVERS_NONE) {
        object_retain(offer->object);
        offer->thread->wait.leftovers = LEFTOVERS_RETAINED;
    }
}

/* Step 3. Gives the thread to wake. */
INLINE Thread *offer_commit(Offer *offer, ssize_t result)
{
    Thread *thread = offer->thread;
    perturb();
    thread->wait.chosen = offer;
    thread->wait.result = result;
    race_release(thread);
    return thread;
}

INLINE void offer_commit_to(List *woken, Offer *offer, ssize_t result)
{
    list_append(woken, &offer_commit(offer, result)->task.link);
}

#endif
