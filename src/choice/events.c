#include "choice/events.h"

static ssize_t settled_result(Host *host, const cml_event *event)
{
    (void)host;
    return event->kind_ == CML_ALWAYS_ ? CML_OK : -EINVAL;
}

/* The source of cml_always, and of any invalid event. */
static const Source settled = {.peek = cml_peek_always, .attempt = settled_result};

const Source *cml_source_of(const cml_event *event)
{
    const Object *object = event->object_;
    switch (event->kind_) {
    case CML_NEVER_:
    case CML_AFTER_:
    case CML_AT_:
        return NULL;
    case CML_GIVE_:
        return object && event->data_ ? object->kind->give : &settled;
    case CML_TAKE_:
        return object ? object->kind->take : &settled;
    case CML_SOURCE_:
        return event->source_;
    default:
        return &settled;
    }
}
