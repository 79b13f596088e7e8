/* Making claimed threads, and new ones, ready. The caller holds no lock. */
#ifndef SCHED_WAKE_H
#define SCHED_WAKE_H

#include "sched/sleepers.h"

/* The values of Host.wake_state. The waker's exchange pairs with the outside thread's acquire. */
enum { OUTSIDE_AWAKE, OUTSIDE_ASLEEP, OUTSIDE_WOKEN };

/* Wakes a thread that cannot go into the caller's slot: a pinned one, an outside one, or another run's. Any
 * thread of an observed run comes this way too. */
void cml_wake_distant(Host *host, Thread *thread);

/* Wakes a list of threads, in its order. */
void cml_wake_all(Host *host, List *threads);

/* As cml_wake_all, for threads that timers or descriptors have woken. The list may be empty. */
void cml_wake_urgent(Host *host, List *threads);

/* Fires the due timers of any worker, and makes their threads ready on the caller's. */
void cml_wake_timers(Host *host, Wheel *wheel);

INLINE void worker_want_nudges(Worker *worker, Nudging nudging)
{
    if (load_relaxed(&worker->nudging) < nudging)
        store_relaxed(&worker->nudging, (uint8_t)nudging);
}

/* For a worker that has made a task ready: in its slot, or in a list. */
INLINE void note_stealable(Worker *worker, bool is_listed)
{
    if (unlikely(load_relaxed(&worker->nudging) + is_listed >= NUDGE_ALWAYS))
        cml_sleepers_nudge(worker);
}

/* Usually no other worker is woken for a hand-off, since the waker blocks next. */
INLINE void hand_off(Host *host, Thread *thread)
{
    Worker *worker = host->worker;
    note_stealable(worker, ready_hand_off(&host->locker, &worker->ready, &thread->task));
}

INLINE void wake(Host *host, Thread *thread)
{
    perturb();
    if (unlikely(!host->scheduler || thread->roams_in != host->scheduler))
        cml_wake_distant(host, thread);
    else
        hand_off(host, thread);
}

INLINE void wake_all(Host *host, List *threads)
{
    if (!list_is_empty(threads))
        cml_wake_all(host, threads);
}

INLINE void newborn_schedule(Host *host, Newborn *newborn)
{
    add_relaxed(&host->worker->spawned, 1);
    if (unlikely(newborn->pinned) && is_spare(host->worker)) {
        cml_sleepers_post_pinned(host->scheduler, newborn);
        return;
    }
    ready_add_newborn(&host->locker, &host->worker->ready, &newborn->task);
    note_stealable(host->worker, true);
}

#endif
