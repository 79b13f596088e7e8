/* From an event to its source. */
#ifndef CHOICE_EVENTS_H
#define CHOICE_EVENTS_H

#include "wait/offer.h"

/* Returns the event's source, or NULL for a timer and for cml_never. */
const Source *cml_source_of(const cml_event *event);

INLINE bool is_on_object(const cml_event *event)
{
    return event->kind_ == CML_GIVE_ || event->kind_ == CML_TAKE_;
}

/* Returns what is to become of the event's value. The drop function is NULL unless the event takes into NULL a value
 * that must be dropped. */
INLINE Discard discard_of(const cml_event *event)
{
    const Object *object = event->object_;
    const bool discards = event->kind_ == CML_TAKE_ && !event->data_ && object && object->kind->discard;
    return discards ? object->kind->discard(object) : (Discard){NULL, 0};
}

/* As cml_source_of, without a call for a take. */
INLINE const Source *source_of(const cml_event *event)
{
    const Object *object = event->object_;
    return event->kind_ == CML_TAKE_ && likely(object) ? object->kind->take : cml_source_of(event);
}

/* As Source.attempt, for any event that has been found ready. */
INLINE ssize_t event_attempt(Host *host, const cml_event *event)
{
    const Source *source = source_of(event);
    return source ? source->attempt(host, event) : CML_OK;
}

#endif
