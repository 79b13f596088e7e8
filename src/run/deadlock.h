/* Detects deadlocked runs, and makes them end. */
#ifndef RUN_DEADLOCK_H
#define RUN_DEADLOCK_H

#include "thread/run_state.h"

/* Checks a run that is quiet and has threads. Returns the instant at which to look again. */
cml_time cml_deadlock_check(Run *run, cml_time quiet_since);

#endif
