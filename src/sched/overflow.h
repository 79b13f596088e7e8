/* Reports which thread overflowed its stack, and aborts. Any other fault goes to the previous handler. */
#ifndef SCHED_OVERFLOW_H
#define SCHED_OVERFLOW_H

#include "sched/host.h"

/* Installs the SIGSEGV handler, unless the program has replaced that handler with its own. */
void cml_overflow_install(void);

#endif
