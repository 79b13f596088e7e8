/* Says which thread overflowed its stack, and aborts. Any other fault goes to the handler that was there before. */
#ifndef SCHED_OVERFLOW_H
#define SCHED_OVERFLOW_H

#include "sched/host.h"

/* Installs the handler, unless the program has put its own in the place of this one. */
void cml_overflow_install(void);

/* Gives the calling OS thread a stack for the handler, if it has none. False without memory. */
bool cml_overflow_watch(Host *host);
void cml_overflow_unwatch(Host *host);

/* cml_overflow_watch in two steps, for an OS thread that is yet to start and could not report a failure. The first
 * gives NULL without memory. The second takes the stack over; failing that, memory_free does. */
void *cml_overflow_new_stack(void);
void cml_overflow_watch_on(Host *host, void *stack);

#endif
