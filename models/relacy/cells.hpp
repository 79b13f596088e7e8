/* A send on an unbounded channel, against a receiver that breaks its cell, or that is about to wait.
 *
 * Mirrors cell_publish, cml_cell_keep and await_or_break in channel/unbounded/segments.[ch], and put, enrol and the
 * inline send in channel/unbounded/unbounded.[ch], on the counter of tickets.hpp. Either thread may hold the senders'
 * bias. A close is the same pair as ASKING, with the look made by a third thread.
 *
 * Sender and receiver agree on whether the value passed, and reading it is no data race. A receiver sees the sender's
 * ticket, or the sender sees ASKING or CLOSED.
 *
 *     holds BREAK
 *     holds ASKING
 *     holds CLOSE
 *     catches BREAK BREAKER_FENCES_ALONE: ASSERT
 *     catches BREAK NO_FALLBACK_FENCE: ASSERT
 *     catches BREAK VERDICT_READ_RELAXED: ASSERT
 *     catches ASKING STATE_WRITTEN_BY_RELEASE: ASSERT
 *     catches CLOSE SETTLER_FENCES_ALONE: ASSERT
 */
#pragma once

#include "tickets.hpp"

struct CellsModel : Model {
    enum { NONE, DOUBTED, KEPT, BROKEN };
    Tickets senders;
    Shared<int> state, verdict;
    Shared<bool> full;
    rl::var<int> value;
    const int sender = static_cast<int>(rl::rand(2));
    bool sent = false, received = false, saw_state = false, missed_sender = false;

    void send(int self)
    {
        bool by_bias = false;
        senders.take(self, &by_bias);
        saw_state = (by_bias ? load_relaxed(state) : load_seq_cst(state)) != 0;
        value(RL_INFO) = 1;
        store_release(full, true);
        if (!by_bias)
            fence_light();
        const int seen = planted("VERDICT_READ_RELAXED") ? load_relaxed(verdict) : load_seq_cst(verdict);
        int doubted = DOUBTED;
        sent = seen == NONE || swap_if(verdict, doubted, int{KEPT});
    }

    bool await_or_break(int self)
    {
        store_seq_cst(verdict, DOUBTED);
        if (senders.position(self) > 0)
            fence_heavy("BREAKER_FENCES_ALONE");
        int doubted = DOUBTED;
        return load_acquire(full) || !swap_if(verdict, doubted, int{BROKEN});
    }

    void look_for_sender(int self)
    {
        fence_light(); /* in hazard_protect */
        missed_sender = !load_acquire(full) && senders.position(self) == 0;
    }

    void receive(int self)
    {
        if (in_scenario("BREAK")) {
            received = (load_acquire(full) || await_or_break(self)) && value(RL_INFO) == 1;
        } else if (in_scenario("ASKING")) {
            state.store(1, planted("STATE_WRITTEN_BY_RELEASE") ? rl::mo_release : rl::mo_seq_cst, RL_INFO);
            look_for_sender(self);
        } else if (load_seq_cst(state) != 0) {
            look_for_sender(self);
        }
    }

    void thread(int self) override
    {
        if (self == sender)
            send(self);
        else if (self == 1 - sender)
            receive(self);
        else if (in_scenario("CLOSE"))
            add_seq_cst(state, 1);
    }

    void check() override
    {
        RL_ASSERT(in_scenario("BREAK") ? sent == received : saw_state || !missed_sender);
    }
};
