/* Telling that runs are stuck, and getting them to end. */
#ifndef RUN_DEADLOCK_H
#define RUN_DEADLOCK_H

#include "thread/run_state.h"

/* Between these two the run's OS threads all exist, and other runs may look at it. */
void cml_deadlock_enlist(Run *run);
void cml_deadlock_discharge(Run *run);

/* Calls visit for each enlisted run, oldest first. None is discharged meanwhile. */
void cml_each_run(void (*visit)(Run *run, void *arg), void *arg);

/* For a run that is quiet and has threads. Gives the instant at which to look again. */
cml_time cml_deadlock_check(Run *run, cml_time quiet_since);

#endif
