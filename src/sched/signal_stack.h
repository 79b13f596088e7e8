/* The alternate signal stack, on which an OS thread can report that a thread's stack has overflowed. */
#ifndef SCHED_SIGNAL_STACK_H
#define SCHED_SIGNAL_STACK_H

#include "sched/host.h"

/* Installs a signal stack for the calling OS thread, unless it has one. Returns false without memory. */
bool cml_signal_stack_ensure(Host *host);
void cml_signal_stack_remove(Host *host);

/* cml_signal_stack_ensure in two steps, for an OS thread that has yet to start and could not report a failure. `new`
 * returns NULL without memory. The caller passes the stack to either `adopt` or `free`. */
void *cml_signal_stack_new(void);
void cml_signal_stack_adopt(Host *host, void *stack);
void cml_signal_stack_free(void *stack);

#endif
