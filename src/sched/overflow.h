/* Says which thread overflowed its stack, and aborts. Any other fault goes to the handler that was there before. */
#ifndef SCHED_OVERFLOW_H
#define SCHED_OVERFLOW_H

#include "sched/host.h"

/* Installs the handler, unless the program has put its own in the place of this one. */
void cml_overflow_install(void);

#endif
