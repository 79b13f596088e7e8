/* Calling a user's function where the thread must not be switched: under a lock, or in the middle of a choice. */
#ifndef EXTEND_CONFINE_H
#define EXTEND_CONFINE_H

#include "wait/scope.h"

/* Calls fn(arg) and returns its result. Meanwhile the thread's turn does not end, and its waits return CML_CANCELED, so
 * the host stays valid. The process ends if fn fails or throws, since nobody could finish the caller's protocol. */
int cml_call_confined(Host *host, Confinement confinement, cml_fn *fn, void *arg);

/* Returns the argument of the caller's call that is CONFINED_UNDER_LOCK. There must be such a call. */
void *cml_arg_under_lock(const Thread *self);

#endif
