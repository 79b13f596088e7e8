/* Blocking calls, as the library's own code makes them. */
#ifndef THREAD_BLOCKING_H
#define THREAD_BLOCKING_H

#include "wait/scope.h"

/* As cml_blocking, except that the call never becomes a branch's offer. With SHIELD_NONE, cancellation or a limit
 * withdraws the call until fn has started; with a shield, fn runs unless no OS thread can be made. */
int cml_blocking_aside(Shield strength, cml_fn *fn, void *arg);

#endif
