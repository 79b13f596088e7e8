/* Waking sleeping workers, and posting threads to them. idle.c has the sleeping side, and the invariants. */
#ifndef SCHED_SLEEPERS_H
#define SCHED_SLEEPERS_H

#include "sched/scheduler.h"

/* Hands a claimed thread to its scheduler, from anywhere. */
void cml_sleepers_post(Thread *thread);

/* Moves ready tasks of the caller's to another worker of the same scheduler. */
void cml_sleepers_give(Host *host, Worker *worker, List *tasks);

/* Moves what has been posted to the caller's ready queue. */
void cml_sleepers_collect_mail(Host *host);

/* Makes the workers leave their loops. No thread may be left. */
void cml_scheduler_stop(Scheduler *scheduler);

/* Whether it has threads, and on_quiet's condition holds. Two equal eras mean that it held all the time in between. */
bool cml_scheduler_is_quiet(Scheduler *scheduler, uint64_t *era);

/* Tells the watcher that there may be something to steal. */
void cml_sleepers_nudge(Scheduler *scheduler);

/* The rest is for callers that hold the scheduler's mutex. */

/* Takes a worker off the list of sleepers. Returns false if the worker is NULL or awake. */
bool cml_sleepers_count_as_awake(Worker *worker);

/* Releases the mutex, and wakes the worker unless it is NULL or awake. */
void cml_sleepers_unlock_and_wake(Scheduler *scheduler, Worker *worker);

/* Returns the sleeper to wake for new work, or NULL. */
Worker *cml_sleepers_best(Scheduler *scheduler);

INLINE void begin_era(Scheduler *scheduler)
{
    scheduler->era++;
    scheduler->quiet = false;
}

#endif
