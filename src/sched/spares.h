/* Spare workers: OS threads that stand in while the regular workers are stuck.
 *
 * A spare on duty is an ordinary worker, with two differences. Its Duty limits what it steals. It also owns nothing
 * that must outlast its duty: its timers and its threads' records go to its home worker, and no thread is pinned to it.
 * Off duty a spare sleeps, and after a while its OS thread ends. */
#ifndef SCHED_SPARES_H
#define SCHED_SPARES_H

#include "sched/scheduler.h"

/* Requires the scheduler's mutex. */
INLINE void spare_assign(Worker *spare, Duty duty)
{
    store_relaxed(&spare->duty, (uint8_t)duty);
    if (duty != DUTY_OVER)
        spare->is_general = duty == DUTY_GENERAL;
}

/* For the monitor: puts one more spare on duty. Returns false at the cap, or if the system refuses an OS thread. */
bool cml_spares_call(Scheduler *scheduler, Duty duty);

/* Ends the spares that are off duty. The scheduler must be stopping. */
void cml_spares_dismiss(Scheduler *scheduler);

#endif
