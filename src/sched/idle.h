/* What a worker does when it has no thread to run. */
#ifndef SCHED_IDLE_H
#define SCHED_IDLE_H

#include "sched/scheduler.h"

/* Returns a task, sleeping until there is one. Returns NULL once the scheduler stops or a spare's duty is over. */
Task *cml_idle_find_work(Host *host);

#endif
