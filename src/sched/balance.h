/* Taking work from other workers, where that pays. */
#ifndef SCHED_BALANCE_H
#define SCHED_BALANCE_H

#include "sched/scheduler.h"

/* For an idle worker: looks once at each other worker, for ready threads and for timers that it has neglected. Returns
 * true if the caller should look at its own queue again. */
bool cml_steal(Host *host);

/* For a busy worker, once in each period of the monitor: takes over what waits behind a stuck worker, or evens out its
 * queue with that of another busy one. */
void cml_balance_share(Host *host);

/* For a worker that has run out of threads, and for one that has found some again. */
void cml_balance_end_period(Host *host);
void cml_balance_begin_period(Host *host);

/* Whether each glance moves the worker's ready threads to another worker. */
INLINE bool worker_sends_threads_away(const Worker *worker)
{
    return worker->balance.gathering_turns > 0 || duty_of(worker) == DUTY_OVER;
}

/* Forgets the trials on a worker's threads that have failed. */
INLINE void worker_allow_trials(Worker *victim)
{
    store_relaxed(&victim->trial_interval, 0);
    store_relaxed(&victim->trial_at, 0);
}

/* For a busy worker, once its calls have reached `review_at`. May send its ready threads to another worker. */
void cml_balance_review(Host *host);

#endif
