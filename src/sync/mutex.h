/* The mutex. Its state lies under a biased lock, so a mutex that one OS thread uses costs no atomic instruction.
 *
 * A locker that finds the mutex held spins while the holder runs on another OS thread, and otherwise joins the wait
 * list. An unlock hands the mutex to the first waiter. That alone would make convoys: the heir holds the mutex before
 * it runs, so every other locker parks, the list never empties, and each locking costs a switch.
 *
 * So a locker that finds the mutex handed over joins the list as a retrier: it stays runnable, lets others run, and
 * looks again. Once the list holds only retriers, an unlock frees the mutex for whichever thread runs, and the convoy
 * is gone. A retrier that has waited too long is given the mutex like a parked waiter, and a retrier that keeps failing
 * parks in its place in the list. So a free mutex has no parked waiter, and needs to wake nobody.
 *
 * A retrier that was given the mutex deep in a long ready queue would hold up the whole queue. So on a crowded worker a
 * locker ends its turn without joining the list, and an heir that loses the slot stays near the front (sched/ready.h).
 * Lockers that stay runnable keep their worker from stealing, so they fetch an heir that waits behind a long turn.
 * Where holders block or yield before they unlock, the convoy cannot be avoided, and lockers park at once. */
#ifndef SYNC_MUTEX_H
#define SYNC_MUTEX_H

#include "wait/wait_list.h"

/* The Offer.state.number of a parked waiter. That of a retrier is the instant at which the retrier came. */
enum { WAITER_PARKED = -1 };

/* The latest reading of the clock by an unlock that has overtaken retriers. */
typedef struct {
    cml_time timed_at;
    uint64_t turn;         /* of the worker that read the clock */
    uint32_t untimed_left; /* this many more overtakings in that turn need no reading */
} Overtaking;

struct cml_mutex {
    Object object;
    WaitList waiters;
    uint32_t retriers; /* among the waiters */
    bool is_orphaned;  /* its last reference has gone while it was held, so the holder is to free it */

    /* What every lock and unlock writes shares one cache line. */
    _Alignas(CACHE_LINE)
        Lock lock;          /* covers writes to all the fields but `hold` and the hints, and the mutex's conditions */
    Thread *_Atomic holder; /* NULL if the mutex is free; it becomes NULL by a release (see Source.peek) */
    const Host *_Atomic holder_host; /* a hint: where the holder ran last; NULL while an heir has yet to run */
    _Atomic uint32_t lockings;       /* counts every locking, for standoff.h */
    Hold hold;                       /* in the holder's list */

    uint64_t heir_turn;       /* belongs to the holder: the turn in which the holder ended a wait for the mutex, or 0 */
    atomic_bool heir_blocked; /* a hint: the previous holder did not unlock within that turn */
    _Atomic unsigned heir_worker; /* a hint: the number of the worker in whose queue the heir waits */
    Overtaking overtaking;
    List watchers;
    cml_mutex *next_orphan; /* of the same holder */
};

INLINE cml_mutex *mutex_of(Hold *hold)
{
    return CONTAINER_OF(hold, cml_mutex, hold);
}

/* Hears that the holder of a mutex has ended. */
typedef struct MutexWatcher {
    List link;
    void (*notify)(Host *host, struct MutexWatcher *watcher, List *woken); /* runs under the mutex's lock */
} MutexWatcher;

/* A mutex that a branch has given up for the length of its choice. The chooser cannot lock it meanwhile. */
typedef struct Loan {
    struct Loan *next; /* in the thread's list */
    cml_mutex *mutex;
    const struct Tree *tree; /* of the choice; NULL once the thread has tried to take the mutex back */
    int status;              /* of that attempt */
} Loan;

/* The holder of every mutex whose real holder has ended. */
extern HIDDEN Thread cml_ended_holder;

extern HIDDEN const Source cml_mutex_locking;

/* Returns CML_OK if the thread holds the mutex, and otherwise -EPERM or -ENOTRECOVERABLE. */
int cml_mutex_check_held(const cml_mutex *mutex, const Thread *thread);

/* Locks the mutex if that needs no wait, and returns the status. Otherwise returns NOT_READY. */
ssize_t cml_mutex_attempt(Host *host, cml_mutex *mutex);

/* Does the work of cml_mutex_lock, for a caller that has counted the wait and is not in a guard. */
int cml_mutex_contend(Host *host, cml_mutex *mutex);

/* Does the work of cml_mutex_unlock, whether or not anybody waits. */
int cml_mutex_unlock_generally(cml_mutex *mutex);

/* Gives the mutex up, for a caller that holds the mutex and its lock. Returns the thread to wake, or NULL. */
Thread *cml_mutex_pass_on(Host *host, cml_mutex *mutex);

/* Frees the mutexes that the caller holds and that have lost their last references. */
void cml_mutex_free_orphans(Thread *self);

/* These two functions are Hold.abandon_all and Kind.destroy. */
void cml_mutex_abandon_all(Host *host, Thread *holder);
void cml_mutex_destroy(Object *object);

/* Whether the thread's attempt to lock would end at once, with the mutex or with an error. */
INLINE bool mutex_is_settled(const cml_mutex *mutex, const Thread *self)
{
    const Thread *holder = load_relaxed(&mutex->holder);
    return !holder || holder == self || holder == &cml_ended_holder;
}

/* Puts a hold at the front of the thread's list, whose first entry so far is `first`. */
INLINE void hold_link(Hold *hold, Thread *thread, Hold *first)
{
    store_relaxed(&hold->next, first);
    hold->previous = &thread->wait.holds;
    if (first)
        first->previous = &hold->next;
    store_relaxed(&thread->wait.holds, hold);
}

INLINE void hold_unlink(const Hold *hold)
{
    Hold *next = load_relaxed(&hold->next);
    store_relaxed(hold->previous, next);
    if (unlikely(next))
        next->previous = hold->previous;
}

/* Makes the thread the holder, under the lock. `host` is NULL for an heir that has yet to run. */
INLINE void mutex_give_to(cml_mutex *mutex, Thread *thread, const Host *host, Hold *first_hold)
{
    hold_link(&mutex->hold, thread, first_hold);
    store_relaxed(&mutex->holder_host, host);
    add_relaxed(&mutex->lockings, 1);
    store_release(&mutex->holder, thread);
}

/* Takes a waiter off the list, under the lock, unless the waiter has been taken off already. */
INLINE void mutex_dequeue(cml_mutex *mutex, Offer *offer)
{
    if (load_relaxed(&offer->queued)) {
        mutex->retriers -= offer->state.number != WAITER_PARKED;
        wait_list_remove(&mutex->waiters, offer);
    }
}

#endif
