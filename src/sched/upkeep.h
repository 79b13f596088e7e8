/* Upkeep releases the memory of free stacks, and the memory below the frames of threads that stay parked.
 *
 * A round of upkeep is due about once a second while the run has memory to release. One worker at a time works on the
 * round, in short slices between its turns. */
#ifndef SCHED_UPKEEP_H
#define SCHED_UPKEEP_H

#include "sched/scheduler.h"

/* Memory is released after one to two periods, so bursts that come once a second find their stacks warm. */
#define UPKEEP_PERIOD CML_MS(USUAL_OR_PERTURBED(1200, 1))

/* Schedules a round, unless a round is already wanted. */
void cml_upkeep_plan(Scheduler *scheduler);

/* Does a slice of the work, if one is due. */
void cml_upkeep_do(Host *host);

/* A worker takes the alarm as it falls asleep, and drops the alarm as it wakes, under the scheduler's mutex. Taking
 * returns the instant at which the worker must wake for upkeep; only one sleeper has such an alarm. */
cml_time cml_upkeep_take_alarm(Worker *worker);
void cml_upkeep_drop_alarm(const Worker *worker);

/* A sweep reorders the roster by real time, and so would change the order in which a run's end cancels its threads. */
INLINE bool scheduler_sweeps(const Scheduler *scheduler)
{
    return !scheduler->must_replay;
}

#endif
