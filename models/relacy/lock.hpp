/* The biased lock: the owner's announcement against the revoker's change of the token.
 *
 * Mirrors atomics/lock.[ch], with one lock. A revoker goes without the heavy fence where the owner has noticed or
 * sleeps.
 *
 * What the lock covers has no data race, and nor has freeing it after a drain.
 *
 *     holds EXCLUSION
 *     holds DRAIN
 *     catches EXCLUSION REVOKER_FENCES_ALONE: DATA RACE
 *     catches EXCLUSION WAKES_WITHOUT_FENCE: DATA RACE
 *     catches EXCLUSION LEAVES_RELAXED: DATA RACE
 *     catches DRAIN LEAVES_RELAXED: DATA RACE
 */
#pragma once

#include "harness.hpp"

struct BiasedLock {
    struct Locker {
        Shared<int> token, flushed;
        Shared<bool> held, dormant;
        int noticed = 0;
    } lockers[THREADS];
    Shared<int> bias, last;
    Shared<bool> taken;

    BiasedLock()
    {
        for (int i = 0; i < THREADS; i++)
            store_relaxed(lockers[i].token, lockers[i].noticed = 100 * i + 1);
        store_relaxed(bias, fences_are_asymmetric ? lockers[0].noticed : 0);
    }

    static void notice_revocation(Locker &locker)
    {
        const int token = load_acquire(locker.token);
        if (token != locker.noticed)
            store_release(locker.flushed, locker.noticed = token);
    }

    static void retire_token(Locker &owner, int token)
    {
        if (load_acquire(owner.flushed) > token)
            return;
        int expected = token;
        swap_if(owner.token, expected, token + 1);
        while (!load_dormant(owner.dormant)) {
            if (load_acquire(owner.flushed) > token)
                return;
            if (toss()) {
                fence_heavy("REVOKER_FENCES_ALONE");
                break;
            }
        }
        store_release(owner.flushed, token + 1);
    }

    /* False if the caller, who may, gives up before the flag is clear. */
    static bool await_clear(Shared<bool> &flag, rl::memory_order order, bool may_give_up)
    {
        for (; flag.load(order, RL_INFO); spin())
            if (may_give_up && toss())
                return false;
        return true;
    }

    bool contend(int self, bool may_give_up)
    {
        notice_revocation(lockers[self]);
        for (;;) {
            while (taken.exchange(true, rl::mo_acquire, RL_INFO)) {
                notice_revocation(lockers[self]);
                if (!await_clear(taken, rl::mo_relaxed, may_give_up))
                    return false;
            }
            const int owner = load_relaxed(last);
            if (load_relaxed(bias) == 0 || owner == self)
                break;
            retire_token(lockers[owner], load_relaxed(bias));
            if (await_clear(lockers[owner].held, rl::mo_acquire, may_give_up))
                break;
            store_release(taken, false);
            fence_heavy("GIVES_UP_FENCING_ALONE");
            if (load_acquire(lockers[owner].held))
                return false;
        }
        store_relaxed(last, self);
        store_relaxed(bias, fences_are_asymmetric && toss() ? lockers[self].noticed : 0);
        return true;
    }

    bool lock(int self, bool may_give_up = false)
    {
        Locker &locker = lockers[self];
        store_release(locker.held, true);
        if (load_relaxed(bias) == load_relaxed(locker.token))
            return true;
        store_release(locker.held, false);
        return contend(self, may_give_up);
    }

    void unlock(int self)
    {
        if (load_relaxed(lockers[self].held))
            lockers[self].held.store(false, planted("LEAVES_RELAXED") ? rl::mo_relaxed : rl::mo_release, RL_INFO);
        else
            store_release(taken, false);
    }

    void sleep_and_wake(int self)
    {
        store_release(lockers[self].dormant, true);
        store_relaxed(lockers[self].dormant, false);
        if (!planted("WAKES_WITHOUT_FENCE"))
            fence_full();
    }

    void drain()
    {
        while (load_acquire(taken) || load_acquire(lockers[load_relaxed(last)].held))
            spin();
    }
};

struct LockModel : Model {
    BiasedLock lock;
    rl::var<int> covered{0};
    Shared<bool> effect;
    const int user = static_cast<int>(rl::rand(2)); /* in DRAIN, the owner or not */

    void use(int self)
    {
        lock.lock(self);
        store_release(effect, true);
        covered(RL_INFO) += 1;
        lock.unlock(self);
    }

    void thread(int self) override
    {
        if (in_scenario("EXCLUSION")) {
            use(self);
            if (toss())
                lock.sleep_and_wake(self);
            use(self);
        } else if (self == user) {
            use(self);
        } else if (self == 2 && load_acquire(effect)) {
            lock.drain();
            covered(RL_INFO) = 0;
        }
    }
};
