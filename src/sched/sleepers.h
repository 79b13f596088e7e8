/* Waking sleeping workers, and posting threads to them. idle.c has the sleeping side, and the invariants. */
#ifndef SCHED_SLEEPERS_H
#define SCHED_SLEEPERS_H

#include "sched/scheduler.h"

/* Posts a claimed thread to its scheduler, from any OS thread. */
void cml_sleepers_post(Thread *thread);

/* Moves some of the caller's ready tasks to another worker of the same scheduler. */
void cml_sleepers_give(Host *host, Worker *worker, List *tasks);

/* Posts all of the ready tasks of a spare whose duty is over. */
void cml_sleepers_hand_back(Host *host);

/* Moves the posted tasks to the caller's ready queue. */
void cml_sleepers_collect_mail(Host *host);

/* Makes the workers leave their loops. No thread may be left. */
void cml_scheduler_stop(Scheduler *scheduler);

/* Whether the run has threads, and on_quiet's condition holds. If two calls store the same era, the condition held
 * throughout the time between them. */
bool cml_scheduler_is_quiet(Scheduler *scheduler, uint64_t *era);

/* Returns the number of the scheduler's OS threads. While the run is quiet, the number is never too high. */
unsigned cml_scheduler_os_threads(Scheduler *scheduler);

/* Passes a pinned newborn from a spare to the regular workers. */
void cml_sleepers_post_pinned(Scheduler *scheduler, Newborn *newborn);

/* Counts and schedules a newborn, for a caller that is not one of the scheduler's workers. */
void cml_sleepers_post_newborn(Scheduler *scheduler, Newborn *newborn);

/* Wakes an idle worker to steal from the caller, unless a worker is already searching. */
void cml_sleepers_nudge(Worker *worker);

/* Makes the monitor look within a period, if it has gone to sleep for longer. */
void cml_sleepers_rouse_monitor(Scheduler *scheduler, cml_time now);

/* Makes the run's watchdog look at once. */
void cml_sleepers_rouse_watchdog(Scheduler *scheduler);

INLINE bool worker_has_mail(const Worker *worker)
{
    const Scheduler *scheduler = worker->scheduler;
    return load_relaxed(&worker->inbox.has_mail) || load_relaxed(&scheduler->inbox.has_mail) ||
           (unlikely(load_relaxed(&scheduler->pinned_newborns.has_mail)) && !is_spare(worker));
}

/* The functions below require the scheduler's mutex. */

/* Takes a worker off the list of sleepers. Returns false if the worker is NULL or awake. */
bool cml_sleepers_count_as_awake(Worker *worker);

/* Releases the mutex, and wakes the worker unless it is NULL or awake. */
void cml_sleepers_unlock_and_wake(Scheduler *scheduler, Worker *worker);

/* Returns the sleeper to wake for new work, or NULL. The sleeper's duty is `narrowest` or wider. */
Worker *cml_sleepers_best(Scheduler *scheduler, Duty narrowest);

INLINE void begin_era(Scheduler *scheduler)
{
    scheduler->era++;
    store_relaxed(&scheduler->quiet, false);
}

#endif
