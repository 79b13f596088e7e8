/* What a worker does when it has no thread to run. */
#ifndef SCHED_IDLE_H
#define SCHED_IDLE_H

#include "sched/scheduler.h"

void cml_idle_init(Scheduler *scheduler);

/* Looks for a task, and sleeps while there is none. NULL once the scheduler stops. */
Task *cml_idle_find_work(Host *host);

#endif
