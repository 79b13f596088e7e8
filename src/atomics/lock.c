#include "atomics/lock.h"

#include <limits.h>

#include "base/spin.h"
#include "os/clock.h"

enum {
    TOKEN_NUMBER_SHIFT = 42,
    /* This many acquisitions in a row bias a lock. The number doubles with each revocation that the lock has caused,
     * up to MOST_REVOCATIONS times. */
    FIRST_STREAK = USUAL_OR_PERTURBED(16, 2),
    MOST_REVOCATIONS = USUAL_OR_PERTURBED(7, 1),
    /* After a revocation, an OS thread biases no lock for this many acquisitions. That bounds the cost of fences. */
    SHORTEST_ABSTINENCE = USUAL_OR_PERTURBED(64, 1),
    LONGEST_ABSTINENCE = USUAL_OR_PERTURBED(1 << 14, 4),
    NEVER_BIASED = 16, /* as a lock's revocations: the streak that is needed then does not fit its counter */
    FOREVER_ROUNDS = INT_MAX,
};

/* Biases that last this long have paid for a heavy fence. */
#define WORTHWHILE_BIAS CML_US(200)

void cml_locker_init(Locker *locker, uint32_t unique_number)
{
    locker->noticed = (uint64_t)unique_number << TOKEN_NUMBER_SHIFT | 1;
    atomic_init(&locker->token, locker->noticed);
    locker->back_off = SHORTEST_ABSTINENCE;
    locker->abstinence = cml_fences_are_asymmetric ? 0 : 1;
}

/* Acknowledges a new token, so that the revoker needs no heavy fence. */
static void notice_revocation(Locker *locker)
{
    const uint64_t token = load_acquire(&locker->token);
    if (likely(token == locker->noticed))
        return;
    perturb();
    store_release(&locker->flushed, token);
    locker->noticed = token;
    if (locker->abstinence > 0)
        return;
    if (clock_now() - locker->resumed_at < WORTHWHILE_BIAS)
        locker->back_off = MIN_OF(locker->back_off * 2, LONGEST_ABSTINENCE);
    else
        locker->back_off = MAX_OF(locker->back_off / 4, SHORTEST_ABSTINENCE);
    locker->abstinence = locker->back_off;
}

/* Makes the owner's announcements under this token visible, and keeps the owner from making more. */
static void retire_token(Locker *revoker, Locker *owner, Lock *lock, uint64_t token)
{
    if (load_acquire(&owner->flushed) > token)
        return;
    perturb();
    uint64_t expected = token;
    if (atomic_compare_exchange_strong(&owner->token, &expected, token + 1) && lock->revocations < MOST_REVOCATIONS)
        lock->revocations++;
    perturb();
    for (unsigned round = 0; !atomic_load(&owner->dormant); round++) {
        if (load_acquire(&owner->flushed) > token)
            return;
        if (round == SPIN_BRIEF_ROUNDS) {
            cml_fence_heavy();
            break;
        }
        notice_revocation(revoker); /* the owner may be revoking the caller's bias meanwhile */
        spin_back_off(round);
    }
    perturb();
    store_release(&owner->flushed, token + 1);
}

/* Looks at every rank, since an unranked lock may be announced under any. */
static bool is_announced(const Locker *owner, const Lock *lock)
{
    for (Rank rank = 0; rank < RANK_COUNT; rank++)
        if (load_acquire(&owner->held[rank]) == lock)
            return true;
    return false;
}

static NOINLINE bool revoke_bias(Locker *locker, Lock *lock, unsigned rounds)
{
    Locker *owner = load_relaxed(&lock->last);
    if (owner != locker) {
        retire_token(locker, owner, lock, load_relaxed(&lock->bias));
        for (unsigned round = 0; is_announced(owner, lock); round++) {
            if (round == rounds)
                return false;
            spin_back_off(round);
        }
    }
    perturb();
    store_relaxed(&lock->bias, 0);
    lock->streak = 0;
    return true;
}

INLINE void count_streak(Locker *locker, Lock *lock)
{
    if (load_relaxed(&lock->last) != locker) {
        locker_note_rival(locker, load_relaxed(&lock->last));
        store_relaxed(&lock->last, locker);
        lock->streak = 0;
    }
    if (locker->abstinence > 0) {
        if (cml_fences_are_asymmetric && --locker->abstinence == 0)
            locker->resumed_at = clock_now();
    } else if (++lock->streak >= FIRST_STREAK << lock->revocations) {
        store_relaxed(&lock->bias, locker->noticed);
    }
}

INLINE bool take(Locker *locker, Lock *lock, unsigned rounds)
{
    notice_revocation(locker);
    for (unsigned round = 0; atomic_exchange_explicit(&lock->taken, true, memory_order_acquire);) {
        do {
            if (round == rounds)
                return false;
            spin_back_off(round++);
            notice_revocation(locker);
        } while (load_relaxed(&lock->taken));
    }
    return true;
}

/* Ends a revocation that has timed out, and returns true if the owner is still inside. Another thread's brief attempt
 * may have failed because of the caller, and that thread relies on the lock having a real holder. */
static NOINLINE bool give_up_to_owner(Lock *lock)
{
    const Locker *owner = load_relaxed(&lock->last);
    perturb();
    store_release(&lock->taken, false);
    cml_fence_heavy();
    perturb();
    return is_announced(owner, lock);
}

INLINE bool contend(Locker *locker, Lock *lock, unsigned rounds)
{
    while (take(locker, lock, rounds)) {
        if (likely(load_relaxed(&lock->bias) == 0) || revoke_bias(locker, lock, rounds)) {
            count_streak(locker, lock);
            perturb();
            return true;
        }
        if (give_up_to_owner(lock))
            break;
    }
    return false;
}

void cml_lock_contend(Locker *locker, Lock *lock)
{
    contend(locker, lock, FOREVER_ROUNDS);
}

bool cml_lock_contend_briefly(Locker *locker, Lock *lock)
{
    return contend(locker, lock, SPIN_PAUSING_ROUNDS);
}

void cml_lock_forbid_bias(Lock *lock)
{
    store_relaxed(&lock->bias, 0);
    lock->revocations = NEVER_BIASED;
}

void cml_lock_allow_bias(Lock *lock)
{
    lock->revocations = MOST_REVOCATIONS;
    lock->streak = 0;
}

/* The caller has seen the effect of whoever is still inside, and so has seen its announcement: no fence is needed. */
void cml_lock_drain(Lock *lock)
{
    for (unsigned round = 0; load_acquire(&lock->taken) || is_announced(load_relaxed(&lock->last), lock); round++)
        spin_back_off(round);
}
