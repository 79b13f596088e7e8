/* A spin lock that costs no atomic instruction while only one OS thread uses it.
 *
 * A lock may be biased: it then holds the token of one OS thread's Locker. That thread enters by announcing the
 * lock in `held` and checking the token. Any other thread takes `taken`, and then revokes the bias:
 *
 *     owner                             revoker
 *     1. held[rank] = lock              1. change the owner's token
 *        (light fence)                     (heavy fence, unless the owner has noticed or sleeps)
 *     2. enter if the token matches     2. wait until `held` lacks the lock
 *
 * Either the owner sees the new token, or the revoker sees the announcement. Changing the token ends all of that
 * thread's biases at once, so moving a thousand threads costs one fence. A streak of uses by one thread biases a
 * lock again. Locks and lockers that suffer revocations are slower to bias, which bounds the time lost to fences.
 *
 * Nobody switches threads, waits or calls users' code under such a lock. */
#ifndef ATOMICS_LOCK_H
#define ATOMICS_LOCK_H

#include <cml.h>

#include "base/perturb.h"
#include "os/fence.h"

/* An OS thread holds at most one lock of each rank, and takes them in this order. */
typedef enum {
    RANK_SOURCE,     /* an event source, a roster of threads, or a timer wheel */
    RANK_SECOND_END, /* the receiving end of a bounded channel */
    RANK_LEAF,       /* a thread, or a ready queue */
    RANK_COUNT,
} Rank;

typedef struct Lock Lock;

/* An OS thread's part in the protocol. Locks point to the record, so it is never freed. */
typedef struct Locker {
    _Atomic uint64_t token;         /* unique to this locker, and never 0; revokers raise it */
    Lock *_Atomic held[RANK_COUNT]; /* its releases pair with the revoker's acquire */
    _Atomic uint64_t flushed;       /* announcements made under lower tokens are visible */
    atomic_bool dormant;            /* the thread sleeps, and will pass a full fence on waking */
    /* The rest is the thread's own. */
    uint64_t noticed;           /* the latest token that the thread has seen */
    uint32_t abstinence;        /* the thread biases no lock for this many more acquisitions */
    uint32_t back_off;          /* the length of the latest abstinence */
    cml_time resumed_at;        /* when that abstinence ended */
    uint32_t takeovers;         /* counts uses of locks and counters that another thread had used last */
    const struct Locker *rival; /* the latest such thread */
} Locker;

struct Lock {
    _Atomic uint64_t bias; /* a token of `last`, or 0. `taken` covers writes to all other fields. */
    Locker *_Atomic last;
    atomic_bool taken;
    uint8_t revocations;
    uint16_t streak;
};

void cml_locker_init(Locker *locker, uint32_t unique_number);

/* Each takes a lock that is not biased to the caller. The second returns false after some microseconds in vain. */
void cml_lock_contend(Locker *locker, Lock *lock);
bool cml_lock_contend_briefly(Locker *locker, Lock *lock);

/* Forbids or allows a bias from now on. The caller holds the lock, and not by a bias. While a bias is forbidden, every
 * fast path that begins with lock_biased is closed, at no cost to other locks. */
void cml_lock_forbid_bias(Lock *lock);
void cml_lock_allow_bias(Lock *lock);

/* Waits for the last holder of a lock that nobody will take again, so that the lock can be freed. */
void cml_lock_drain(Lock *lock);

/* Most objects are used by the OS thread that made them, so a lock starts out biased to that thread. */
INLINE void lock_init(Locker *locker, Lock *lock)
{
    atomic_init(&lock->bias, locker->abstinence == 0 ? load_relaxed(&locker->token) : 0);
    atomic_init(&lock->last, locker);
    atomic_init(&lock->taken, false);
    lock->revocations = 0;
    lock->streak = 0;
}

/* For a lock that other OS threads will use. */
INLINE void lock_init_unbiased(Locker *locker, Lock *lock)
{
    lock_init(locker, lock);
    store_relaxed(&lock->bias, 0);
}

INLINE void locker_note_rival(Locker *locker, const Locker *rival)
{
    locker->takeovers++;
    locker->rival = rival;
}

/* Taking a lock reads its line and then writes it. If another core has the line, a prefetch saves a transfer. */
INLINE void lock_prefetch(const Lock *lock)
{
#if defined(__x86_64__)
    __asm__ volatile("prefetchw %0" : : "m"(*lock)); /* the builtin needs a -march option for this instruction */
#else
    __builtin_prefetch(lock, 1);
#endif
}

INLINE void unlock_biased(Locker *locker, Rank rank)
{
    perturb();
    store_release(&locker->held[rank], NULL);
}

/* Takes the lock only if it is biased to the caller. */
INLINE bool lock_biased(Locker *locker, Lock *lock, Rank rank)
{
    perturb();
    store_release(&locker->held[rank], lock);
    perturb();
    fence_compiler();
    if (likely(load_relaxed(&lock->bias) == load_relaxed(&locker->token))) {
        fence_compiler();
        perturb();
        return true;
    }
    unlock_biased(locker, rank);
    return false;
}

/* Takes the lock, and returns true if the lock was biased to the caller. The hottest paths pass that result to
 * unlock_as, which saves a load. */
INLINE bool lock(Locker *locker, Lock *lock, Rank rank)
{
    if (lock_biased(locker, lock, rank))
        return true;
    cml_lock_contend(locker, lock);
    return false;
}

/* Takes the lock, or returns false if the OS seems to have stopped the holder. */
INLINE bool lock_unless_stalled(Locker *locker, Lock *lock, Rank rank)
{
    return lock_biased(locker, lock, rank) || cml_lock_contend_briefly(locker, lock);
}

INLINE void unlock_as(Locker *locker, Lock *lock, Rank rank, bool biased)
{
    if (likely(biased))
        unlock_biased(locker, rank);
    else
        store_release(&lock->taken, false);
}

INLINE void unlock(Locker *locker, Lock *lock, Rank rank)
{
    unlock_as(locker, lock, rank, load_relaxed(&locker->held[rank]) != NULL);
}

/* An OS thread calls these two functions around a sleep in the kernel, which spares revokers the heavy fence. */
INLINE void locker_sleep(Locker *locker)
{
    store_release(&locker->dormant, true);
    perturb();
}

INLINE void locker_wake(Locker *locker)
{
    perturb();
    store_relaxed(&locker->dormant, false);
    atomic_thread_fence(memory_order_seq_cst);
}

#endif
