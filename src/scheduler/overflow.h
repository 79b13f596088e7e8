/* Says which thread overflowed its stack, and aborts. Any other fault goes to the handler that was there before. */
#ifndef SCHEDULER_OVERFLOW_H
#define SCHEDULER_OVERFLOW_H

#include "scheduler/host.h"

/* Installs the handler, unless the program has put its own in the place of this one. */
void cml_overflow_install(void);

/* Gives the calling OS thread a stack for the handler, if it has none. False without memory. */
bool cml_overflow_watch(Host *host);
void cml_overflow_unwatch(Host *host);

#endif
