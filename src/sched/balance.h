/* Taking work from other workers, where that pays. */
#ifndef SCHED_BALANCE_H
#define SCHED_BALANCE_H

#include "sched/scheduler.h"

/* For an idle worker: checks each other worker once, for ready threads and neglected timers. Returns true if the caller
 * should check its own queue again. */
bool cml_steal(Host *host);

/* For a busy worker, once in each period of the monitor: takes the work that waits behind a stuck worker, or evens out
 * the caller's queue with another busy worker's. */
void cml_balance_share(Host *host);

/* Makes a ready thread run next on the caller's worker, if the thread is near the front of the queue of the regular
 * worker with this number. The number may be wrong, and the pointer stale. */
void cml_balance_fetch(Host *host, unsigned number, const Thread *thread);

/* A worker ends a period of measurement when it runs out of threads, and begins a period when it finds more. */
void cml_balance_end_period(Host *host);
void cml_balance_begin_period(Host *host);

/* Whether each glance moves the worker's ready threads to another worker. */
INLINE bool worker_sends_threads_away(const Worker *worker)
{
    return worker->balance.gathering_turns > 0 || duty_of(worker) == DUTY_OVER;
}

/* Forgets the failed trials on a worker's threads, so that the next trial may begin at once. */
INLINE void worker_allow_trials(Worker *victim)
{
    store_relaxed(&victim->trial_interval, 0);
    store_relaxed(&victim->trial_at, 0);
}

/* For a busy worker, once its calls have reached `review_at`. May send its ready threads to another worker. */
void cml_balance_review(Host *host);

#endif
