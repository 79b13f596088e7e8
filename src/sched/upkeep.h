/* Giving stacks' memory back: that of free stacks, and what lies below the frames of threads that stay parked.
 *
 * A round of this work is due about once a second while the run has anything to give back. One worker at a time does
 * the round, in short slices between its turns. */
#ifndef SCHED_UPKEEP_H
#define SCHED_UPKEEP_H

#include "sched/scheduler.h"

/* Memory goes back after one to two periods. Bursts that come once a second thus find their stacks warm. */
#define UPKEEP_PERIOD CML_MS(USUAL_OR_PERTURBED(1200, 1))

/* Makes sure that a round will come. */
void cml_upkeep_plan(Scheduler *scheduler);

/* Does a slice of the work, if one is due. */
void cml_upkeep_do(Host *host);

/* For a worker that falls asleep, and then for one that wakes, under the scheduler's mutex. The first returns the
 * instant at which the worker is to wake for upkeep; only one sleeper has such an alarm. */
cml_time cml_upkeep_take_alarm(Worker *worker);
void cml_upkeep_drop_alarm(const Worker *worker);

/* A sweep reorders the roster by real time, and so would change the order in which a run's end cancels its threads. */
INLINE bool scheduler_sweeps(const Scheduler *scheduler)
{
    return !scheduler->must_replay;
}

#endif
