/* The wait for a single event that was not ready: the protocol of offer.h, with one offer. */
#ifndef WAIT_AWAIT_H
#define WAIT_AWAIT_H

#include "wait/timed.h"

/* As Source.enrol. The function is passed as an argument so that it can be inlined. */
typedef bool Enroller(Host *host, Offer *offer);

/* Prefetches the frames of the caller's callers. A thread that is poked has often waited for long, so its frames have
 * left the cache. Its returns are not predicted either, and each would wait for its cache line in turn. */
void cml_prefetch_frames(const Thread *self);

/* As await_offer, for a wait that may have a timer of its own. `times` is NULL only if there is no deadline either. */
INLINE ssize_t await_offer_timed(Host *host, Offer *offer, Enroller *enrol, Times *times)
{
    Thread *self = offer->thread;
    if (times && self->wait.deadline != CML_FOREVER)
        cml_notice_time(self);
    if (unlikely(!wait_begin(host, self, offer, 1, LEFTOVERS_NONE, true)) ||
        (unlikely(!enrol(host, offer)) && thread_claim(&host->locker, self)))
        return NOT_READY;
    if (times)
        park_timed(host, self, times, self->wait.deadline);
    else
        wait_for_claimant(host, self);
    if (likely(self->wait.chosen))
        return self->wait.result;
    cml_prefetch_frames(self);
    offer_withdraw(this_host(), offer);
    return NOT_READY;
}

/* The rest of await_offer, for a thread that has a deadline. */
ssize_t cml_await_until_deadline(Host *host, Offer *offer, Enroller *enrol);

/* Enrols the offer and parks, until the thread's deadline at the latest. The caller has counted the call, and is not in
 * a guard. Returns the result that a claimant committed. Returns NOT_READY, with the offer withdrawn, if the caller
 * must look at its scopes and at the event again. The host is stale afterwards. */
INLINE ssize_t await_offer(Host *host, Offer *offer, Enroller *enrol)
{
    return likely(offer->thread->wait.deadline == CML_FOREVER) ? await_offer_timed(host, offer, enrol, NULL)
                                                               : cml_await_until_deadline(host, offer, enrol);
}

/* As await_offer, for an event of the kind CML_SOURCE_. */
INLINE ssize_t await_event(Host *host, const cml_event *event)
{
    Offer offer;
    offer_init(&offer, host->current, event->source_, event->object_, event->data_);
    offer.amount = event->amount_;
    return await_offer(host, &offer, event->source_->enrol);
}

#endif
