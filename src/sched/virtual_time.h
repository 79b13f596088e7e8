/* A clock that stands still while any thread of the run can proceed, and then jumps to the next timer. */
#ifndef SCHED_VIRTUAL_TIME_H
#define SCHED_VIRTUAL_TIME_H

#include "sched/scheduler.h"

/* Always the same, so that a replay reads the same instants. */
#define VIRTUAL_EPOCH CML_SECONDS(1000000)

/* Only the last worker awake calls these two functions, with the scheduler's mutex held. */

/* Returns the instant to which the clock may advance, or CML_FOREVER if it may not. No timer is due earlier, though
 * perhaps none is due exactly then. */
cml_time cml_virtual_next_stop(const Scheduler *scheduler);

/* Advances the clock and fires the timers, unless a descriptor turns out to be ready. No worker may be in the poller.
 * The caller must then wake the threads in `woken`. */
void cml_virtual_advance(Host *host, cml_time stop, List *woken);

#endif
