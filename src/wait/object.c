#include "wait/object.h"

#include "sched/wake.h"
#include "wait/scope.h"

bool cml_peek_always(Host *host, const cml_event *event)
{
    (void)host;
    (void)event;
    return true;
}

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

int cml_close_with(Object *object, Sealer *seal)
{
    Host *host = this_host();
    List woken;
    list_init(&woken);
    race_release(object);
    const bool was_open = seal(host, object, &woken);
    wake_all(host, &woken);
    return was_open ? CML_OK : CML_CLOSED;
}

typedef struct {
    void *container;
    Drop *drop;
    void *(*next)(void *container);
    void (*finish)(void *container);
} Dropping;

static void drop_rest(void *arg)
{
    const Dropping *dropping = arg;
    for (void *value = NULL; (value = dropping->next(dropping->container));)
        dropping->drop(value);
    if (dropping->finish)
        dropping->finish(dropping->container);
}

void cml_drop_each(void *container, Drop *drop, void *(*next)(void *container), void (*finish)(void *container))
{
    if (drop)
        cml_run_callbacks(drop_rest, &(Dropping){container, drop, next, finish});
    else if (finish)
        finish(container);
}
