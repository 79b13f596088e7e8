/* The mutex. Its state lies under a biased lock, so a mutex that one OS thread uses costs no atomic instruction.
 *
 * A locker that finds the mutex held spins while the holder runs on another OS thread, and otherwise joins the wait
 * list. An unlock hands the mutex to the first waiter. That alone would make convoys: the heir holds the mutex before
 * it runs, so every other locker parks, the list never empties, and each locking costs a switch.
 *
 * So a locker that finds the mutex handed over joins the list as a retrier: it stays runnable, lets others run, and
 * looks again. Once the list holds only retriers, an unlock frees the mutex for whichever thread runs, and the convoy
 * is gone. A retrier that has waited too long is given the mutex like a parked waiter, and one that keeps failing parks
 * in its place. So a free mutex has no parked waiter, and needs to wake nobody.
 *
 * A retrier that was given the mutex deep in a long ready queue would hold up the whole queue. So on a crowded worker a
 * locker ends its turn without joining the list, and an heir that loses the slot stays near the front (sched/ready.h).
 */
#ifndef SYNC_MUTEX_H
#define SYNC_MUTEX_H

#include "wait/wait_list.h"

struct cml_mutex {
    Object object;
    WaitList waiters;
    uint32_t retriers; /* among the waiters */
    bool is_orphaned;  /* its last reference has gone while it was held, so the holder is to free it */

    /* What every lock and unlock writes shares one cache line. */
    _Alignas(CACHE_LINE) Lock lock;  /* covers writes to all the fields but `hold`, and the mutex's conditions */
    Thread *_Atomic holder;          /* NULL if the mutex is free; it becomes NULL by a release (see Source.peek) */
    const Host *_Atomic holder_host; /* a hint: where the holder ran last; NULL while an heir has yet to run */
    _Atomic uint32_t lockings;       /* so far, for standoff.h */
    Hold hold;                       /* in the holder's list */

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

/* Returns CML_OK if the thread holds the mutex, and otherwise -EPERM or -ENOTRECOVERABLE. */
int cml_mutex_check_held(const cml_mutex *mutex, const Thread *thread);

/* Gives the mutex up, for a caller that holds it and its lock. Returns the thread to wake, or NULL. */
Thread *cml_mutex_pass_on(Host *host, cml_mutex *mutex);

#endif
