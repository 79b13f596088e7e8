/* From an event to its source. Rendezvous is the usual case, and is done inline. */
#ifndef CHOICE_EVENTS_H
#define CHOICE_EVENTS_H

#include "channel/rendezvous.h"

/* NULL for a timer, and for cml_never. */
const Source *cml_source_of(const cml_event *event);

INLINE bool is_on_object(const cml_event *event)
{
    return event->kind_ == CML_GIVE_ || event->kind_ == CML_TAKE_;
}

INLINE bool is_rendezvous(const cml_event *event)
{
    return likely(is_on_object(event)) && likely(event->object_) && likely(event->data_) &&
           likely(((const Object *)event->object_)->kind == &cml_rendezvous_kind);
}

/* For an event that has been found ready. */
INLINE ssize_t event_attempt(Host *host, const cml_event *event)
{
    if (is_rendezvous(event))
        return again_as_not_ready(rendezvous_attempt(host, event->object_, side_of(event), event->data_));
    const Source *source = cml_source_of(event);
    return source ? source->attempt(host, event) : CML_OK;
}

/* False if the event may be ready. An event with no source gets an empty offer. `rendezvous` is a constant:
 * true where the event is known to be one. */
INLINE bool event_enrol(Host *host, Thread *self, const cml_event *event, Offer *offer, bool rendezvous)
{
    if (rendezvous || is_rendezvous(event)) {
        const Side side = side_of(event);
        offer_init(offer, self, &cml_rendezvous_sources[side], event->object_, event->data_);
        return rendezvous_enrol(host, event->object_, side, offer);
    }
    offer_init(offer, self, cml_source_of(event), event->object_, event->data_);
    offer->amount = event->amount_;
    return !offer->source || offer->source->enrol(host, offer);
}

#endif
