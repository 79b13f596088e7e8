/* The one protocol by which a wait ends.
 *
 * 1. The thread tries its events. If none is ready it sets `waiting`, and enrols an offer at each source.
 * 2. Whoever clears `waiting`, under the thread's lock, has claimed the thread. That happens once for each wait.
 * 3. A source that claims the thread does the event on the thread's behalf, and commits the offer. A timer or a
 *    cancellation only pokes the thread, which starts again. Any claimant wakes the thread after releasing its locks.
 * 4. The thread withdraws its other offers. Until then those offers are stale, and a source drops any that it meets.
 *
 * A thread that finds an event ready while it enrols must claim itself before it may do that event. If somebody else
 * has claimed the thread first, the thread parks as usual. So nobody ever needs two threads' locks, and a choice cannot
 * meet itself. */
#ifndef WAIT_OFFER_H
#define WAIT_OFFER_H

#include "sched/park.h"
#include "sched/wake.h"
#include "wait/object.h"

/* Lives with the waiting thread. A wait on a channel leaves the first two fields alone, so the fields that it does
 * touch lie next to the rest of its frame, on the fewest cache lines. */
struct Offer {
    /* Belongs to the source from enrol to withdraw, and starts uninitialised. */
    struct {
        void *pointer;
        int64_t number;
    } state;

    /* The waiting thread sets these fields, and a source only reads them. */
    int64_t amount; /* this field and the next two are the event's */
    Object *object;
    void *data;
    const Source *source; /* NULL for a timer, and for cml_never */
    Thread *thread;
    bool has_timer; /* for reports: the choice has a timer too, which has no offer of its own */
    bool outranks;  /* the choice must not take a later event while this event is ready */

    atomic_bool queued; /* Source.withdraw is due; a source's last touch of a stale offer clears this, by a release */
    struct WaitList *list; /* the wait list that the offer was added to, if any */
    List link;             /* the source's, while the offer is queued */
};

/* Once an offer to send is taken, the receiver may release the channel (C7), though the sender may have a second offer
 * there. So a claimant either withdraws the other offers itself, or retains the channel on the sender's behalf. */
typedef enum {
    LEFTOVERS_NONE,
    LEFTOVERS_ANY,
    LEFTOVERS_LISTED,   /* cml_wait_list_withdraw can withdraw all of the thread's offers */
    LEFTOVERS_RETAINED, /* the thread is to release the chosen offer's object */
} Leftovers;

INLINE void offer_init(Offer *offer, Thread *self, const Source *source, void *object, void *data)
{
    offer->thread = self;
    offer->source = source;
    offer->object = object;
    offer->data = data;
    offer->has_timer = offer->outranks = false;
    atomic_init(&offer->queued, false);
}

INLINE Offer *offer_of(List *link)
{
    return CONTAINER_OF(link, Offer, link);
}

/* Does step 1, up to the enrolling. Returns false if the thread must first look at its scopes. */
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

/* Keeps the object of a claimed offer alive until the offer's thread has withdrawn its other offers; see Leftovers. */
INLINE void offer_retain_object(Offer *offer)
{
    if (offer->thread->wait.leftovers != LEFTOVERS_NONE) {
        object_retain(offer->object);
        offer->thread->wait.leftovers = LEFTOVERS_RETAINED;
    }
}

/* Commits a claimed offer (step 3). Returns the thread to wake. */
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

/* Reports an error that Source.enrol meets, and that an attempt would not meet. An event that would fail is ready (E1),
 * so the offer is committed, unless the thread has been claimed. The enrolment then counts as done. */
INLINE void offer_fail(Host *host, Offer *offer, int status)
{
    if (thread_claim(&host->locker, offer->thread))
        wake(host, offer_commit(offer, status));
}

/* Withdraws an offer if it is still queued (step 4). */
INLINE void offer_withdraw(Host *host, Offer *offer)
{
    if (load_acquire(&offer->queued))
        offer->source->withdraw(host, offer);
}

#endif
