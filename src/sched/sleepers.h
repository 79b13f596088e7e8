/* Waking sleeping workers, and posting threads to them. idle.c has the sleeping side, and the invariants. */
#ifndef SCHED_SLEEPERS_H
#define SCHED_SLEEPERS_H

#include "sched/scheduler.h"

/* Hands a claimed thread to its scheduler, from anywhere. */
void cml_sleepers_post(Thread *thread);

/* Moves ready tasks of the caller's to another worker of the same scheduler. */
void cml_sleepers_give(Host *host, Worker *worker, List *tasks);

/* Posts all of the ready tasks of a spare whose duty is over. */
void cml_sleepers_hand_back(Host *host);

/* Moves what has been posted to the caller's ready queue. */
void cml_sleepers_collect_mail(Host *host);

/* Makes the workers leave their loops. No thread may be left. */
void cml_scheduler_stop(Scheduler *scheduler);

/* Whether the run has threads, and on_quiet's condition holds. Two equal eras mean that the condition held all the time
 * in between. */
bool cml_scheduler_is_quiet(Scheduler *scheduler, uint64_t *era);

/* The OS threads that the scheduler runs on. While the run is quiet, this is never more than there are. */
unsigned cml_scheduler_os_threads(Scheduler *scheduler);

/* Hands a pinned newborn that has come to a spare to the regular workers. */
void cml_sleepers_post_pinned(Scheduler *scheduler, Newborn *newborn);

/* Counts and schedules a newborn, for a caller that is not one of the scheduler's workers. */
void cml_sleepers_post_newborn(Scheduler *scheduler, Newborn *newborn);

/* Wakes an idle worker to steal from the caller, unless one is searching already. */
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

/* The rest is for callers that hold the scheduler's mutex. */

/* Takes a worker off the list of sleepers. Returns false if the worker is NULL or awake. */
bool cml_sleepers_count_as_awake(Worker *worker);

/* Releases the mutex, and wakes the worker unless it is NULL or awake. */
void cml_sleepers_unlock_and_wake(Scheduler *scheduler, Worker *worker);

/* Returns the sleeper to wake for new work, or NULL. Its duty is the given one, or a wider one. */
Worker *cml_sleepers_best(Scheduler *scheduler, Duty narrowest);

INLINE void begin_era(Scheduler *scheduler)
{
    scheduler->era++;
    store_relaxed(&scheduler->quiet, false);
}

#endif
