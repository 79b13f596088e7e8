/* Makes claimed threads and newborns ready. The caller must hold no lock. */
#ifndef SCHED_WAKE_H
#define SCHED_WAKE_H

#include "sched/sleepers.h"

/* The values of Host.wake_state. The waker's exchange pairs with the outside thread's acquire. */
enum { OUTSIDE_AWAKE, OUTSIDE_ASLEEP, OUTSIDE_WOKEN };

/* Wakes a thread that cannot go into the caller's slot: a pinned thread, an outside thread, or another run's thread.
 * Also wakes every thread of an observed run, and any thread whose waker must nudge an idle worker. */
void cml_wake_distant(Host *host, Thread *thread);

/* Wakes a list of threads, in its order. */
void cml_wake_all(Host *host, List *threads);

/* Like cml_wake_all, for threads that timers or descriptors have woken. The list may be empty. */
void cml_wake_urgent(Host *host, List *threads);

/* Fires the due timers of any worker, and makes their threads ready on the caller's worker. */
void cml_wake_timers(Host *host, Wheel *wheel);

/* Raises the nudging of a worker that has started, from any OS thread. Setting WAKE_BY_DETOUR saves the usual hand-off
 * from reading `nudging`. */
INLINE void worker_want_nudges(Worker *worker, Nudging nudging)
{
    if (load_relaxed(&worker->nudging) < nudging)
        store_relaxed(&worker->nudging, (uint8_t)nudging);
    if (nudging >= NUDGE_ALWAYS)
        store_relaxed(&load_relaxed(&worker->host)->hands_off_in, WAKE_BY_DETOUR);
}

/* Nudges if a nudge is wanted. A worker calls this after putting a task in one of its lists. */
INLINE void note_stealable(Worker *worker)
{
    if (unlikely(load_relaxed(&worker->nudging) != NUDGE_NEVER))
        cml_sleepers_nudge(worker);
}

/* Usually no other worker is woken for a hand-off, since the waker blocks next. */
INLINE void hand_off(Host *host, Thread *thread)
{
    if (ready_hand_off(&host->locker, &host->worker->ready, &thread->task))
        note_stealable(host->worker);
}

INLINE void wake(Host *host, Thread *thread)
{
    perturb();
    if (unlikely(thread->roams_in != load_relaxed(&host->hands_off_in)))
        cml_wake_distant(host, thread);
    else
        hand_off(host, thread);
}

/* The usual case of wake, in two halves that make no call. The first half returns true, holding a lock, if the thread
 * can go straight to an empty slot. */
INLINE bool wake_reserve_slot(Host *host, const Thread *thread)
{
    if (unlikely(thread->roams_in != load_relaxed(&host->hands_off_in)) ||
        !lock_biased(&host->locker, &host->worker->ready.lock, RANK_LEAF))
        return false;
    if (likely(!load_relaxed(&host->worker->ready.slot)))
        return true;
    unlock_biased(&host->locker, RANK_LEAF);
    return false;
}

INLINE void wake_into_slot(Host *host, Thread *thread)
{
    store_relaxed(&host->worker->ready.slot, &thread->task);
    unlock_biased(&host->locker, RANK_LEAF);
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
    note_stealable(host->worker);
}

#endif
