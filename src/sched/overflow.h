/* Says which thread overflowed its stack, and aborts. Any other fault goes to the handler that was there before. */
#ifndef SCHED_OVERFLOW_H
#define SCHED_OVERFLOW_H

#include "sched/host.h"

/* Installs the handler, unless the program has put its own in the place of this one. */
void cml_overflow_install(void);

/* Gives the calling OS thread a stack for the handler, if it has none. False without memory. */
bool cml_signal_stack_ensure(Host *host);
void cml_signal_stack_remove(Host *host);

/* cml_signal_stack_ensure in two steps, for an OS thread that is yet to start and could not report a failure. The first
 * gives NULL without memory. The second takes the stack over; failing that, memory_free does. */
void *cml_signal_stack_new(void);
void cml_signal_stack_adopt(Host *host, void *stack);

#endif
