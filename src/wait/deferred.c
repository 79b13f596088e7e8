/* A step that is deferred to the end of a block: a scope that lies in the block's own frame. */
#include "wait/scope.h"

typedef struct {
    Scope scope;
    void (*step)(void *);
    void *arg;
} Deferred;

_Static_assert(sizeof(Deferred) <= sizeof(cml_deferred_), "programs have the size of cml_deferred_ compiled in");

static void take_step(Scope *scope)
{
    const Deferred *deferred = CONTAINER_OF(scope, Deferred, scope);
    deferred->step(deferred->arg);
}

cml_deferred_ *cml_defer_raw(cml_deferred_ *room, void (*step)(void *), const void *arg)
{
    Deferred *deferred = (Deferred *)(void *)room;
    deferred->step = step;
    deferred->arg = (void *)(uintptr_t)arg;
    scope_push_passive(this_thread(), &deferred->scope, take_step);
    return room;
}

void cml_deferred_end_raw(cml_deferred_ *const *room)
{
    Deferred *deferred = (Deferred *)(void *)*room;
    scope_pop_passive(this_thread(), &deferred->scope);
    take_step(&deferred->scope);
}
