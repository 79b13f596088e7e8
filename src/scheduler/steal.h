/* Taking work from other workers, where that pays. */
#ifndef SCHEDULER_STEAL_H
#define SCHEDULER_STEAL_H

#include "scheduler/scheduler.h"

typedef enum {
    FOUND_NOTHING,
    FOUND_CHATTER, /* ready threads that are better left where they are */
    FOUND_WORK,    /* the caller should look at its own queue again */
} Found;

/* Looks once at each other worker, for ready threads and for timers that it has neglected. */
Found cml_steal(Host *host);

/* For a worker that has just run out of threads. */
void cml_steal_judge_trial(Worker *worker);

#endif
