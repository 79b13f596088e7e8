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

/* Fires the due timers of any worker, and makes their threads ready on the caller's. */
void cml_wake_timers(Host *host, Wheel *wheel);

INLINE void note_stealable(Scheduler *scheduler)
{
    if (unlikely(load_relaxed(&scheduler->wants_nudge)))
        cml_sleepers_nudge(scheduler);
}

/* No other worker is woken for a hand-off: the waker usually blocks next, and the watcher covers the other case. */
INLINE void hand_off(Host *host, Thread *thread)
{
    if (ready_hand_off(&host->locker, &host->worker->ready, &thread->task))
        note_stealable(host->scheduler);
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
    ready_add_newborn(&host->locker, &host->worker->ready, &newborn->task);
    note_stealable(host->scheduler);
}

#endif
