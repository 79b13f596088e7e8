/* Telling that runs are stuck, and getting them to end. */
#ifndef RUN_DEADLOCK_H
#define RUN_DEADLOCK_H

#include "thread/run_state.h"

/* For a run that is quiet and has threads. Gives the instant at which to look again. */
cml_time cml_deadlock_check(Run *run, cml_time quiet_since);

#endif
