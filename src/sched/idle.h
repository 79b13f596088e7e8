/* What a worker does when it has no thread to run. */
#ifndef SCHED_IDLE_H
#define SCHED_IDLE_H

#include "sched/scheduler.h"

/* Looks for a task, and sleeps while there is none. Returns NULL once the scheduler stops, or a spare's duty is over.
 */
Task *cml_idle_find_work(Host *host);

#endif
