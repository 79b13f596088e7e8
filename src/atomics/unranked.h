/* A Lock without a rank, for structures in which one OS thread may hold any number of locks. The holder announces such
 * a lock in whichever of its places is free, and takes the lock by an atomic instruction if no place is free. It holds
 * no ranked lock meanwhile. ThreadSanitizer is told of the order that an unranked lock gives. */
#ifndef ATOMICS_UNRANKED_H
#define ATOMICS_UNRANKED_H

#include "atomics/lock.h"
#include "base/sanitizer.h"

/* Returns the place in which the locker has announced the lock, or RANK_COUNT. For NULL, it finds a free place. */
INLINE Rank unranked_place(const Locker *locker, const Lock *lock)
{
    for (Rank place = 0; place < RANK_COUNT; place++)
        if (load_relaxed(&locker->held[place]) == lock)
            return place;
    return RANK_COUNT;
}

INLINE bool unranked_lock_biased(Locker *locker, Lock *lock)
{
    const Rank place = unranked_place(locker, NULL);
    return likely(place < RANK_COUNT) && lock_biased(locker, lock, place);
}

/* Returns true if the caller found the lock held by another OS thread. */
INLINE bool unranked_lock(Locker *locker, Lock *lock)
{
    bool has_collided = false;
    if (!unranked_lock_biased(locker, lock)) {
        has_collided = load_relaxed(&lock->taken);
        cml_lock_contend(locker, lock);
    }
    race_acquire(lock);
    return has_collided;
}

/* Returns false if the lock stays held for some microseconds. */
INLINE bool unranked_try_lock(Locker *locker, Lock *lock)
{
    const bool is_locked = unranked_lock_biased(locker, lock) || cml_lock_contend_briefly(locker, lock);
    if (is_locked)
        race_acquire(lock);
    return is_locked;
}

INLINE void unranked_unlock(Locker *locker, Lock *lock)
{
    race_release(lock);
    const Rank place = unranked_place(locker, lock);
    unlock_as(locker, lock, place, place < RANK_COUNT);
    perturb();
}

#endif
