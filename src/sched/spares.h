/* Spare workers: OS threads that stand in while the regular workers are stuck.
 *
 * On duty, a spare is a worker like any other, except that its Duty limits what it steals, and that it owns nothing
 * that would have to outlast its duty: its timers and its threads' records go to its home, and no thread is pinned to
 * it. Off duty it sleeps, and after a while its OS thread ends. */
#ifndef SCHED_SPARES_H
#define SCHED_SPARES_H

#include "sched/scheduler.h"

/* Under the mutex. */
INLINE void spare_assign(Worker *spare, Duty duty)
{
    store_relaxed(&spare->duty, (uint8_t)duty);
    if (duty != DUTY_OVER)
        spare->is_general = duty == DUTY_GENERAL;
}

/* For the monitor: puts one more spare on duty. Returns false at the cap, or if the system refuses an OS thread. */
bool cml_spares_call(Scheduler *scheduler, Duty duty);

/* Makes the spares that are off duty end, once the scheduler is stopping. */
void cml_spares_dismiss(Scheduler *scheduler);

#endif
