/* A request left for the holder of an unbounded channel's lock, against the holder's leaving.
 *
 * Mirrors leave and serve_or_request in channel/unbounded/unbounded.c, on the lock of lock.hpp.
 *
 * Once everybody has returned, every request has been served.
 *
 *     holds STALLED_HOLDER
 *     catches STALLED_HOLDER REQUESTER_FENCES_ALONE: ASSERT
 *     catches STALLED_HOLDER GIVES_UP_FENCING_ALONE: ASSERT
 *     catches STALLED_HOLDER NO_FALLBACK_FENCE: ASSERT
 */
#pragma once

#include "lock.hpp"

struct RequestsModel : Model {
    BiasedLock lock;
    Shared<int> requests, requests_served;

    bool has_requests()
    {
        const int served = load_acquire(requests_served);
        return load_acquire(requests) != served;
    }

    void serve()
    {
        store_release(requests_served, load_acquire(requests));
    }

    void leave(int self)
    {
        for (;; serve()) {
            lock.unlock(self);
            fence_light();
            if (!has_requests() || !lock.lock(self, true))
                return;
        }
    }

    void serve_or_request(int self)
    {
        if (!lock.lock(self, true)) {
            add_seq_cst(requests, 1);
            fence_heavy("REQUESTER_FENCES_ALONE");
            if (!lock.lock(self, true))
                return;
        }
        serve();
        leave(self);
    }

    void thread(int self) override
    {
        if (self == 0) {
            lock.lock(self);
            leave(self);
        } else if (self == 1 || toss()) {
            serve_or_request(self);
        }
    }

    void check() override
    {
        RL_ASSERT(!has_requests());
    }
};
