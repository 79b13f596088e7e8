/* A clock that stands still while any thread of the run can go on, and then jumps to the next timer. */
#ifndef SCHED_VIRTUAL_TIME_H
#define SCHED_VIRTUAL_TIME_H

#include "sched/scheduler.h"

/* Always the same, so that a replay reads the same instants. */
#define VIRTUAL_EPOCH CML_SECONDS(1000000)

/* The next two are for the last worker awake, under the scheduler's mutex. */

/* Where the clock may go; CML_FOREVER if nowhere. No timer is earlier, though there may be none just there. */
cml_time cml_virtual_next_stop(const Scheduler *scheduler);

/* Moves the clock and fires the timers, unless a descriptor turns out to be ready. Nobody may be in the poller. The
 * caller then wakes those on the list. */
void cml_virtual_advance(Host *host, cml_time stop, List *woken);

#endif
