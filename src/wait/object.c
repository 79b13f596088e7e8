#include "wait/object.h"

void *cml_retain_raw(void *object)
{
    if (object)
        object_retain(object);
    return object;
}

void cml_release_raw(void *object)
{
    if (object)
        object_release(object);
}

void *cml_named_raw(void *object, const char *name)
{
    if (object && name)
        ((Object *)object)->label = name;
    return object;
}

int cml_close_raw(void *object)
{
    Object *closable = object;
    return closable && closable->kind->close ? closable->kind->close(closable) : -EINVAL;
}
