/* A spin lock without a bias or a rank, for structures in which one OS thread may hold any number of locks. Nobody
 * switches threads, waits or calls users' code under such a lock. ThreadSanitizer is told of the order that it gives.
 */
#ifndef ATOMICS_PLAIN_LOCK_H
#define ATOMICS_PLAIN_LOCK_H

#include "base/perturb.h"
#include "base/sanitizer.h"
#include "base/spin.h"

/* Starts out zeroed. */
typedef struct {
    atomic_bool is_taken; /* the release in plain_unlock pairs with the acquire in plain_try_lock */
} PlainLock;

INLINE bool plain_try_lock(PlainLock *lock)
{
    perturb();
    if (unlikely(atomic_exchange_explicit(&lock->is_taken, true, memory_order_acquire)))
        return false;
    race_acquire(lock);
    return true;
}

/* Returns true if the caller had to wait for the lock. */
INLINE bool plain_lock(PlainLock *lock)
{
    unsigned round = 0;
    while (!plain_try_lock(lock))
        do
            spin_back_off(round++);
        while (load_relaxed(&lock->is_taken));
    return round > 0;
}

INLINE void plain_unlock(PlainLock *lock)
{
    race_release(lock);
    store_release(&lock->is_taken, false);
    perturb();
}

#endif
