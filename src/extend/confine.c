#include "extend/confine.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/exceptions.h"

typedef struct {
    Scope scope;
    void *arg_under_lock; /* NULL unless this very call is CONFINED_UNDER_LOCK */
} ConfinedCall;

static void end_process(Scope *scope)
{
    (void)scope;
    (void)fputs("libcml: a thread failed inside a confined function; see cml/extend.h\n", stderr);
    abort();
}

NOINLINE int cml_call_confined(Host *host, Confinement confinement, cml_fn *fn, void *arg)
{
    Thread *self = host->current;
    const uint8_t outer_confinement = self->wait.confinement;
    struct Branch *guard = self->wait.strand.guard;
    ConfinedCall call = {{.deadline = CML_FOREVER, .unwind = end_process, .canceled = true},
                         confinement == CONFINED_UNDER_LOCK ? arg : NULL};
    self->wait.confinement = MAX_OF(outer_confinement, (uint8_t)confinement);
    self->wait.strand.guard = NULL;
    scope_push(self, &call.scope);
    REFUSE_EXCEPTIONS();
    const int result = fn(arg);
    scope_pop(self, &call.scope);
    self->wait.strand.guard = guard;
    self->wait.confinement = outer_confinement;
    /* An alert that was left set would make the caller's choice look at its events again, for ever. */
    (void)cml_interruption(host);
    return result;
}

void *cml_arg_under_lock(const Thread *self)
{
    Scope *scope = self->wait.strand.scope;
    while (scope->unwind != end_process || !CONTAINER_OF(scope, ConfinedCall, scope)->arg_under_lock)
        scope = scope->outer;
    return CONTAINER_OF(scope, ConfinedCall, scope)->arg_under_lock;
}
