/* Taking work from other workers, where that pays. */
#ifndef SCHED_BALANCE_H
#define SCHED_BALANCE_H

#include "sched/scheduler.h"

typedef enum {
    FOUND_NOTHING,
    FOUND_CHATTER, /* ready threads that are better left where they are */
    FOUND_WORK,    /* the caller should look at its own queue again */
} Found;

/* Looks once at each other worker, for ready threads and for timers that it has neglected. */
Found cml_steal(Host *host);

/* For a worker that has run out of threads, and for one that has found some again. */
void cml_balance_end_period(Host *host);
void cml_balance_begin_period(Host *host);

/* For a busy worker, once its calls have reached `review_at`. May send its ready threads to another worker. */
void cml_balance_review(Host *host);

#endif
