#include "choice/offers.h"

#include "base/spin.h"

void cml_offers_withdraw(Offer *offers, uint32_t count)
{
    Host *host = this_host();
    for (uint32_t i = 0; i < count; i++)
        offer_withdraw(host, &offers[i]);
}

/* Whether the event's enrolment may fail although the event is not ready. An attempt could then succeed thanks to
 * something that has happened since the earlier events were withdrawn. */
static bool may_seem_ready(const cml_event *event)
{
    const Source *source = source_of(event);
    return source->attempt_in_order || (is_on_object(event) && source->probe);
}

cml_choice cml_offers_back_out(Host *host, const cml_event *events, Offer *offers, uint32_t ready, bool in_order)
{
    Thread *self = host->current;
    perturb();
    if (!thread_claim(&host->locker, self)) {
        self->wait.offer_count = ready; /* a claimant that sees the thread parked may withdraw them all */
        wait_for_claimant(host, self);
        return end_wait(self, offers, ready);
    }
    cml_offers_withdraw(offers, ready);
    perturb();
    const bool must_look_again = in_order && ready > 0 && may_seem_ready(&events[ready]);
    const ssize_t result = must_look_again ? NOT_READY : event_attempt(host, &events[ready]);
    if (result != NOT_READY)
        return (cml_choice){(int)ready, result};
    /* Two choices that have each seen the other's offer must not both back out, time after time. */
    spin_pause(random_below(&host->random, 8));
    return (cml_choice){-1, CML_OK};
}

cml_choice cml_offers_end_try(Host *host, Offer *offers, uint32_t count)
{
    Thread *self = host->current;
    cml_offers_withdraw(offers, count);
    perturb();
    if (thread_claim(&host->locker, self))
        return (cml_choice){-1, CML_AGAIN};
    wait_for_claimant(host, self);
    const cml_choice choice = end_wait(self, offers, count);
    return choice.index >= 0 ? choice : (cml_choice){-1, CML_OK};
}
