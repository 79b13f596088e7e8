/* The wait for a single event that was not ready: the protocol of offer.h, with one offer. */
#ifndef WAIT_AWAIT_H
#define WAIT_AWAIT_H

#include "wait/timed.h"

/* Enrols the offer and parks, until the thread's deadline at the latest. The caller has counted the call, and is not in
 * a guard. `enrol` is the source's function, as an argument so that it can be inline. `times` is NULL unless the wait
 * has a timer of its own.
 *
 * Returns the result that a claimant committed. Returns NOT_READY, with the offer withdrawn, if the caller must look at
 * its scopes and at the event again. The host is stale afterwards. */
INLINE ssize_t await_offer(Host *host, Offer *offer, bool (*enrol)(Host *host, Offer *offer), Times *times)
{
    Thread *self = offer->thread;
    const cml_time deadline = self->wait.deadline;
    if (unlikely(deadline != CML_FOREVER))
        cml_notice_time(self);
    if (unlikely(!wait_begin(host, self, offer, 1, LEFTOVERS_NONE, true)) ||
        (unlikely(!enrol(host, offer)) && thread_claim(&host->locker, self)))
        return NOT_READY;
    if (times)
        park_timed(host, self, times, deadline);
    else if (unlikely(deadline != CML_FOREVER))
        cml_park_until_deadline(host, self);
    else
        wait_for_claimant(host, self);
    if (likely(self->wait.chosen))
        return self->wait.result;
    offer_withdraw(this_host(), offer);
    return NOT_READY;
}

/* As await_offer, for an event of the kind CML_SOURCE_. */
INLINE ssize_t await_event(Host *host, const cml_event *event)
{
    Offer offer;
    offer_init(&offer, host->current, event->source_, event->object_, event->data_);
    offer.amount = event->amount_;
    return await_offer(host, &offer, event->source_->enrol, NULL);
}

#endif
