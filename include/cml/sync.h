/* Mutexes, semaphores, conditions, barriers and tickers. Waiting on these counted objects blocks the thread but not its
 * worker. Waiters are served in order, except that a running thread may overtake at a mutex. Constructors return a
 * reference that the caller releases, or NULL without memory. */
#ifndef CML_SYNC_H
#define CML_SYNC_H

#include "event.h"

/* A lock that one thread holds at a time. */
typedef struct cml_mutex cml_mutex;

/* A count of permits. */
typedef struct cml_semaphore cml_semaphore;

/* A condition variable, on which threads wait for a change in the data that a mutex protects. */
typedef struct cml_condition cml_condition;

/* A point at which a fixed number of threads wait for each other. */
typedef struct cml_barrier cml_barrier;

/* A periodic timer. */
typedef struct cml_ticker cml_ticker;

/* Creates an unlocked mutex. */
#define cml_mutex_new() cml_mutex_new_raw("the mutex made at " CML_HERE_)

/* Waits to lock the mutex. The thread and its branches hold the mutex across waits and moves between workers. Running
 * threads may overtake a waiter for at most about a millisecond, though on a busy worker the caller's turn may end
 * before it becomes a waiter. Returns -EDEADLK if the thread already holds the mutex. Once a thread or cml_blocking
 * call has ended while holding the mutex, every wait for the mutex returns -ENOTRECOVERABLE without locking it. */
CML_API_ int cml_mutex_lock(cml_mutex *mutex) CML_CHECKED_;

/* Like cml_mutex_lock, but returns CML_AGAIN instead of waiting. */
CML_API_ int cml_mutex_try_lock(cml_mutex *mutex) CML_CHECKED_;

/* Like cml_mutex_lock, but for clean-up: the call ignores cancellation and time limits, and does not count as a
 * branch's first wait. Also returns -EDEADLK if an ending run finds that the holder will never unlock. */
CML_API_ int cml_mutex_lock_shielded(cml_mutex *mutex) CML_CHECKED_;

/* cml_mutex_lock as an event. */
CML_INLINE_ CML_CHECKED_ cml_event cml_on_mutex(cml_mutex *mutex)
{
    return cml_event_(CML_TAKE_, mutex, NULL, 0);
}

/* Unlocks the mutex. Returns -EPERM if the thread does not hold it. Never waits. */
CML_API_ int cml_mutex_unlock(cml_mutex *mutex);

/* Locks the mutex, calls fn(arg), and unlocks however fn ends, even by cml_fail. Returns fn's result. If locking fails,
 * returns that status without calling fn. */
CML_API_ int cml_with_mutex(cml_mutex *mutex, cml_fn *fn, void *arg) CML_CHECKED_;

/* Creates a semaphore. Returns NULL if permits exceeds SSIZE_MAX. */
#define cml_semaphore_new(permits) cml_semaphore_new_raw((permits), "the semaphore made at " CML_HERE_)

/* Waits to take a permit. */
CML_API_ int cml_semaphore_wait(cml_semaphore *semaphore) CML_CHECKED_;

/* Like cml_semaphore_wait, but returns CML_AGAIN instead of waiting. */
CML_API_ int cml_semaphore_try_wait(cml_semaphore *semaphore) CML_CHECKED_;

/* cml_semaphore_wait as an event. */
CML_INLINE_ CML_CHECKED_ cml_event cml_on_semaphore(cml_semaphore *semaphore)
{
    return cml_event_(CML_TAKE_, semaphore, NULL, 0);
}

/* Adds a permit, from any thread. Returns -EOVERFLOW if the semaphore already has SSIZE_MAX permits. Never waits. */
CML_API_ int cml_semaphore_post(cml_semaphore *semaphore);

/* Returns the number of permits that were free a moment ago. Never waits. */
CML_API_ ssize_t cml_semaphore_permits(const cml_semaphore *semaphore) CML_CHECKED_;

/* Creates a condition that keeps a reference to the mutex. Returns NULL if the mutex is NULL. */
#define cml_condition_new(mutex) cml_condition_new_raw((mutex), "the condition made at " CML_HERE_)

/* Atomically unlocks the mutex and waits for a signal, then locks the mutex again. The mutex is also held after
 * CML_CANCELED and CML_TIMEOUT, which consume no signal. Call this function in a loop that tests the awaited state.
 * Returns -EPERM if the thread does not hold the mutex. Returns without the mutex in two cases: with -ENOTRECOVERABLE
 * as soon as a holder has ended, and with -EDEADLK if an ending run finds that the holder will never unlock. */
CML_API_ int cml_condition_wait(cml_condition *condition) CML_CHECKED_;

/* cml_condition_wait as an event. The mutex is unlocked while the choice waits, and locked again whichever event is
 * chosen. A choice may have one such event for each mutex: a second returns -EPERM, and locking that mutex in the same
 * choice returns -EDEADLK. The thread never waits for one of a choice's mutexes while holding another. */
CML_API_ cml_event cml_on_condition(cml_condition *condition) CML_CHECKED_;

/* Wake the first waiter, if any, or all waiters. The caller need not hold the mutex. These calls never wait. */
CML_API_ void cml_condition_signal(cml_condition *condition);
CML_API_ void cml_condition_signal_all(cml_condition *condition);

/* Creates a barrier. Returns NULL unless parties is between 1 and INT_MAX. */
#define cml_barrier_new(parties) cml_barrier_new_raw((parties), "the barrier made at " CML_HERE_)

/* Waits until `parties` threads are waiting, then returns 1 to one thread and 0 to the others. The barrier can be
 * reused at once. A thread that is canceled, runs out of time or chooses another event does not count. Returns
 * CML_CLOSED after cml_close, which an absent party can call to free the others. */
CML_API_ int cml_barrier_wait(cml_barrier *barrier) CML_CHECKED_;

/* cml_barrier_wait as an event. */
CML_INLINE_ CML_CHECKED_ cml_event cml_on_barrier(cml_barrier *barrier)
{
    return cml_event_(CML_TAKE_, barrier, NULL, 0);
}

/* Creates a ticker whose nth tick is due n periods from now, however late earlier ticks are taken. A ticker costs
 * nothing while nobody waits. Returns NULL unless the period is positive. */
CML_API_ cml_ticker *cml_ticker_new(cml_time period);

/* Waits for the next untaken tick, takes all ticks that are due, and returns their number, at most INT_MAX. A result
 * above 1 means that the caller has fallen behind. All threads that wait for the same tick receive it. */
CML_API_ int cml_ticker_wait(cml_ticker *ticker) CML_CHECKED_;

/* cml_ticker_wait as an event. */
CML_API_ cml_event cml_on_tick(cml_ticker *ticker) CML_CHECKED_;

CML_API_ cml_mutex *cml_mutex_new_raw(const char *label);
CML_API_ cml_semaphore *cml_semaphore_new_raw(size_t permits, const char *label);
CML_API_ cml_condition *cml_condition_new_raw(cml_mutex *mutex, const char *label);
CML_API_ cml_barrier *cml_barrier_new_raw(size_t parties, const char *label);

#endif
