/* A biased ticket counter: the holder's count against a settler's clearing of `owner`.
 *
 * Mirrors channel/unbounded/tickets.[ch]. The counter starts out biased to thread 0, or unbiased.
 *
 * No ticket is given twice, and none is skipped.
 *
 *     holds TAKERS
 *     catches TAKERS SETTLER_FENCES_ALONE: ASSERT
 */
#pragma once

#include "harness.hpp"

struct Tickets {
    enum { HOLDER = 0, BIASED = 1 << 20, UNSETTLED = -1 };
    const bool is_biased = fences_are_asymmetric && toss();
    Shared<int> next{is_biased ? BIASED : 0}, own, owner{is_biased ? int{HOLDER} : int{NOBODY}}, settled{UNSETTLED};
    Shared<bool> holder_is_dormant;

    void settle(int self)
    {
        store_seq_cst(owner, NOBODY);
        while (self != HOLDER && load_seq_cst(settled) == UNSETTLED && !load_dormant(holder_is_dormant)) {
            if (toss()) {
                fence_heavy("SETTLER_FENCES_ALONE");
                break;
            }
        }
        int count = UNSETTLED;
        swap_if(settled, count, load_relaxed(own));
        count = load_seq_cst(settled);
        for (int mark = load_seq_cst(next); mark >= BIASED && !swap_if(next, mark, count);) {
        }
    }

    /* `by_bias` tells whether the inline path of a send would have gone on. */
    int take(int self, bool *by_bias = nullptr)
    {
        if (load_relaxed(owner) == self) {
            const int ticket = load_relaxed(own);
            store_relaxed(own, ticket + 1);
            if (load_relaxed(owner) == self) {
                if (by_bias)
                    *by_bias = true;
                return ticket;
            }
            settle(self);
            if (ticket < load_seq_cst(settled))
                return ticket;
        }
        int ticket = 0;
        while ((ticket = add_seq_cst(next, 1)) >= BIASED)
            settle(self);
        return ticket;
    }

    int position(int self)
    {
        const int glimpse = load_relaxed(owner) == self ? load_relaxed(own) : load_seq_cst(next);
        if (glimpse < BIASED)
            return glimpse;
        settle(self);
        return load_seq_cst(next);
    }
};

struct TicketsModel : Model {
    Tickets tickets;
    unsigned given = 0;

    void take(int self)
    {
        const unsigned ticket = 1U << tickets.take(self);
        RL_ASSERT(!(given & ticket));
        given |= ticket;
    }

    void thread(int self) override
    {
        take(self);
        if (self == Tickets::HOLDER && toss()) {
            store_release(tickets.holder_is_dormant, true);
            store_relaxed(tickets.holder_is_dormant, false);
            fence_full();
        }
        take(self);
    }

    void check() override
    {
        RL_ASSERT(given == (1U << 2 * THREADS) - 1);
    }
};
