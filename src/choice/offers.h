/* The waiting half of a choice: the steps of wait/offer.h for several events at once. The code is inline so that each
 * caller gets a copy for its shape of choice. */
#ifndef CHOICE_OFFERS_H
#define CHOICE_OFFERS_H

#include "choice/quick.h"

void cml_offers_withdraw(Offer *offers, uint32_t count);

/* Ends the enrolment of a thread that has found events[ready] ready, and attempts that event. The thread parks only if
 * a source has claimed it meanwhile. Returns index -1 if the caller must look again. */
cml_choice cml_offers_back_out(Host *host, const cml_event *events, Offer *offers, uint32_t ready, bool in_order);

/* Ends a try that has enrolled every event. If nobody has claimed the thread, there was an instant at which no event
 * was ready, and the result is CML_AGAIN. */
cml_choice cml_offers_end_try(Host *host, Offer *offers, uint32_t count);

/* What is known of a choice's events. A shape is passed as a constant, which selects the code. */
typedef enum {
    SHAPE_ANY,
    SHAPE_MIXED, /* rendezvous, stop signals and durations */
    SHAPE_RENDEZVOUS,
} Shape;

/* Enrols the event's offer, or returns false if the event may be ready. An event with no source gets an empty offer. */
INLINE bool enrol_event(Host *host, Thread *self, const cml_event *event, Offer *offer, bool outranks, Shape shape)
{
    if (shape == SHAPE_RENDEZVOUS || is_rendezvous(event))
        return quick_offer(host, offer, self, event);
    offer_init(offer, self, event->kind_ == CML_AFTER_ ? NULL : source_of(event), event->object_, event->data_);
    offer->amount = event->amount_;
    offer->outranks = outranks;
    return !offer->source || offer->source->enrol(host, offer);
}

/* Withdraws what is left of a woken thread's offers, and returns the choice. The index is -1 if the thread was only
 * poked. */
INLINE cml_choice end_wait(Thread *self, Offer *offers, uint32_t count)
{
    Offer *chosen = self->wait.chosen;
    cml_choice choice = {chosen ? (int)(chosen - offers) : -1, self->wait.result};
    if (chosen && unlikely(chosen->source->finish) && choice.result == CML_OK)
        choice.result = AFTER_COMMIT;
    if (unlikely(!chosen || self->wait.leftovers != LEFTOVERS_NONE)) {
        cml_offers_withdraw(offers, count);
        if (chosen && self->wait.leftovers == LEFTOVERS_RETAINED)
            object_release(chosen->object);
    }
    return choice;
}

/* Whether a claimant may withdraw the thread's other offers. */
INLINE bool are_listed(const cml_event *events, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const Source *source = is_rendezvous(&events[i]) ? NULL : source_of(&events[i]);
        if (source && source->withdraw != cml_wait_list_withdraw)
            return false;
    }
    return true;
}

/* Enrols every event, and waits. After index -1 the caller must look again, unless a try has returned CML_AGAIN. */
INLINE cml_choice offer_all(Host *host, const cml_event *events, Offer *offers, uint32_t count, cml_time limit,
                            Times *times, bool in_order, Shape shape)
{
    Thread *self = host->current;
    const Leftovers leftovers = count == 1                                        ? LEFTOVERS_NONE
                                : shape != SHAPE_ANY || are_listed(events, count) ? LEFTOVERS_LISTED
                                                                                  : LEFTOVERS_ANY;
    if (unlikely(!wait_begin(host, self, offers, count, leftovers, limit != JUST_TRY)))
        return (cml_choice){-1, CML_OK};
    for (uint32_t i = 0; i < count; i++)
        if (unlikely(!enrol_event(host, self, &events[i], &offers[i], in_order && i + 1 < count, shape)))
            return cml_offers_back_out(host, events, offers, i, in_order);
    if (unlikely(limit == JUST_TRY))
        return cml_offers_end_try(host, offers, count);
    perturb();
    park_timed(host, self, times, shape == SHAPE_RENDEZVOUS ? CML_FOREVER : self->wait.deadline);
    return end_wait(self, offers, count);
}

#endif
