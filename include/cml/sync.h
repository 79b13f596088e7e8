/* Mutexes, semaphores, conditions, barriers and tickers. A wait on one stops only its thread, never the worker, and
 * waiters are served in the order in which they came. Only at a mutex may a running thread overtake. */
#ifndef CML_SYNC_H
#define CML_SYNC_H

#include "event.h"

/* A lock that one thread holds at a time. A counted object. */
typedef struct cml_mutex cml_mutex;

/* A number of permits. A counted object. */
typedef struct cml_semaphore cml_semaphore;

/* Where threads wait for a change in what a mutex guards. A counted object. */
typedef struct cml_condition cml_condition;

/* Where a fixed number of threads wait for each other. A counted object. */
typedef struct cml_barrier cml_barrier;

/* A series of instants, a period apart. A counted object. */
typedef struct cml_ticker cml_ticker;

/* A new, unlocked mutex, which the caller releases. NULL when out of memory. */
#define cml_mutex_new() cml_mutex_new_raw("the mutex made at " CML_HERE_)

/* Waits to hold the mutex. The thread holds it, branches included, across waits and moves between workers. A thread
 * that is running may overtake a waiter, but not for more than about a millisecond. Returns -EDEADLK if the thread
 * holds the mutex already. Once a thread, or a call on the blocking pool, has ended while it held the mutex, every wait
 * for the mutex returns -ENOTRECOVERABLE, without the mutex. */
CML_API_ int cml_mutex_lock(cml_mutex *mutex) CML_CHECKED_;

/* As cml_mutex_lock, but returns CML_AGAIN where that would block. It is not a wait. */
CML_API_ int cml_mutex_try_lock(cml_mutex *mutex) CML_CHECKED_;

/* As cml_mutex_lock, for clean-up: neither cancellation nor a time limit refuses the lock, and in a guard the call does
 * not become the branch's offer. Returns -EDEADLK too where a run that is ending finds that the holder will never
 * unlock. */
CML_API_ int cml_mutex_lock_shielded(cml_mutex *mutex) CML_CHECKED_;

/* cml_mutex_lock as an event. */
CML_INLINE_ CML_CHECKED_ cml_event cml_on_mutex(cml_mutex *mutex)
{
    return cml_event_(CML_TAKE_, mutex, NULL, 0);
}

/* Gives the mutex up. Returns -EPERM if the thread does not hold it. Never waits. */
CML_API_ int cml_mutex_unlock(cml_mutex *mutex);

/* Waits to hold the mutex, calls fn(arg) for the result, and unlocks however fn is left, cml_fail included. If it
 * cannot lock, it returns that status without calling fn. */
CML_API_ int cml_with_mutex(cml_mutex *mutex, cml_fn *fn, void *arg) CML_CHECKED_;

/* A new semaphore with so many permits, which the caller releases. NULL for more than SSIZE_MAX, and when out of
 * memory. */
#define cml_semaphore_new(permits) cml_semaphore_new_raw((permits), "the semaphore made at " CML_HERE_)

/* Waits to take a permit. */
CML_API_ int cml_semaphore_wait(cml_semaphore *semaphore) CML_CHECKED_;

/* As cml_semaphore_wait, but returns CML_AGAIN where that would block. It is not a wait. */
CML_API_ int cml_semaphore_try_wait(cml_semaphore *semaphore) CML_CHECKED_;

/* cml_semaphore_wait as an event. */
CML_INLINE_ CML_CHECKED_ cml_event cml_on_semaphore(cml_semaphore *semaphore)
{
    return cml_event_(CML_TAKE_, semaphore, NULL, 0);
}

/* Adds a permit; any thread may. Returns -EOVERFLOW if there are SSIZE_MAX. Never waits. */
CML_API_ int cml_semaphore_post(cml_semaphore *semaphore);

/* The permits that were free a moment ago. Never waits. */
CML_API_ ssize_t cml_semaphore_permits(const cml_semaphore *semaphore) CML_CHECKED_;

/* A new condition, which the caller releases. It keeps a reference to the mutex. NULL for a NULL mutex, and when out
 * of memory. */
#define cml_condition_new(mutex) cml_condition_new_raw((mutex), "the condition made at " CML_HERE_)

/* Unlocks the mutex and waits for a signal, in one step, and then waits to lock it again. So it returns holding the
 * mutex, after CML_CANCELED and CML_TIMEOUT too, and those use up no signal. Call it in a loop that tests what is
 * waited for. Returns -EPERM if the thread does not hold the mutex. Returns without the mutex in two cases: with
 * -ENOTRECOVERABLE as soon as a holder has ended, and with -EDEADLK where a run that is ending finds that the holder
 * will never unlock it. */
CML_API_ int cml_condition_wait(cml_condition *condition) CML_CHECKED_;

/* cml_condition_wait as an event: the mutex is free while the choice waits, and held again whichever event wins. A
 * choice may have one such event for each mutex; a second returns -EPERM, and a lock of that mutex in the same choice
 * returns -EDEADLK. The thread never waits for one of a choice's mutexes while it holds another of them. */
CML_API_ cml_event cml_on_condition(cml_condition *condition) CML_CHECKED_;

/* Wake the first waiter if there is one, or all. The caller need not hold the mutex. They never wait. */
CML_API_ void cml_condition_signal(cml_condition *condition);
CML_API_ void cml_condition_signal_all(cml_condition *condition);

/* A new barrier, which the caller releases. NULL for no parties or more than INT_MAX, and when out of memory. */
#define cml_barrier_new(parties) cml_barrier_new_raw((parties), "the barrier made at " CML_HERE_)

/* Waits until as many threads wait as the barrier has parties. All then pass together: one gets 1, and the others 0.
 * The barrier can be used again at once. A thread that is canceled, is out of time or takes another event does not
 * count. Returns CML_CLOSED after cml_close, which is how a party that will not come frees the others. */
CML_API_ int cml_barrier_wait(cml_barrier *barrier) CML_CHECKED_;

/* cml_barrier_wait as an event. */
CML_INLINE_ CML_CHECKED_ cml_event cml_on_barrier(cml_barrier *barrier)
{
    return cml_event_(CML_TAKE_, barrier, NULL, 0);
}

/* A new ticker, which the caller releases. Its nth tick is due n periods from now, however late the others were taken.
 * It costs nothing while nobody waits. NULL unless the period is positive, and when out of memory. */
CML_API_ cml_ticker *cml_ticker_new(cml_time period);

/* Waits for the first tick that has not been taken, and takes all that are due. Returns their number, at most INT_MAX:
 * above 1, the caller has fallen behind. Threads that wait for the same tick all get it. */
CML_API_ int cml_ticker_wait(cml_ticker *ticker) CML_CHECKED_;

/* cml_ticker_wait as an event. */
CML_API_ cml_event cml_on_tick(cml_ticker *ticker) CML_CHECKED_;

CML_API_ cml_mutex *cml_mutex_new_raw(const char *label);
CML_API_ cml_semaphore *cml_semaphore_new_raw(size_t permits, const char *label);
CML_API_ cml_condition *cml_condition_new_raw(cml_mutex *mutex, const char *label);
CML_API_ cml_barrier *cml_barrier_new_raw(size_t parties, const char *label);

#endif
