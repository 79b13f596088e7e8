/* The alternate stack on which an OS thread can report that a thread has overflowed its own. */
#ifndef SCHED_SIGNAL_STACK_H
#define SCHED_SIGNAL_STACK_H

#include "sched/host.h"

/* Gives the calling OS thread a stack for the handler, if the thread has none. Returns false without memory. */
bool cml_signal_stack_ensure(Host *host);
void cml_signal_stack_remove(Host *host);

/* cml_signal_stack_ensure in two steps, for an OS thread that is yet to start and could not report a failure. The first
 * returns NULL without memory. The second takes the stack over; failing that, cml_signal_stack_free does. */
void *cml_signal_stack_new(void);
void cml_signal_stack_adopt(Host *host, void *stack);
void cml_signal_stack_free(void *stack);

#endif
