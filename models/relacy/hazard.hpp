/* Hazard pointers: a reader's announcement against the unlinking of a block.
 *
 * Mirrors atomics/hazard.[ch]. Freeing a block is a write to it. In DISPOSE the block is freed with no fence, by one
 * who has seen the reader's effect, as cml_segments_destroy does after an early release (C7). In MARK it is freed with
 * no fence if no reader has left a mark of it.
 *
 * No read of a block races with its freeing.
 *
 *     holds RETIRE
 *     holds DISPOSE
 *     holds MARK
 *     catches MARK MARKS_UNFENCED: DATA RACE
 *     catches RETIRE COLLECTOR_FENCES_ALONE: DATA RACE
 *     catches RETIRE NO_FALLBACK_FENCE: DATA RACE
 *     catches DISPOSE CLEARS_RELAXED: DATA RACE
 */
#pragma once

#include "harness.hpp"

struct HazardModel : Model {
    enum { FREER = 0, OLD = 1, NEW = 2 };
    rl::var<int> blocks[3];
    Shared<int> link{OLD}, in_use[THREADS], mark[THREADS];
    Shared<bool> effect[THREADS];

    HazardModel()
    {
        blocks[OLD](RL_INFO) = 1;
    }

    /* The code's seq_cst exchange, which the seq_cst load of the link follows. Relacy needs a fence for that order. */
    void leave_mark(int self, int block)
    {
        if (load_relaxed(mark[self]) == block)
            return;
        store_release(mark[self], block);
        if (!planted("MARKS_UNFENCED"))
            fence_full();
    }

    void read(int self)
    {
        int block = 0;
        do {
            block = load_relaxed(link);
            store_release(in_use[self], block);
            if (in_scenario("MARK"))
                leave_mark(self, block);
            fence_light();
        } while (load_acquire(link) != block);
        store_release(effect[self], true);
        RL_ASSERT(blocks[block](RL_INFO) == 1);
        in_use[self].store(0, planted("CLEARS_RELAXED") ? rl::mo_relaxed : rl::mo_release, RL_INFO);
    }

    void free_unless_in(Shared<int> (&announcements)[THREADS])
    {
        for (auto &hazard : announcements)
            if (load_acquire(hazard) == OLD)
                return;
        blocks[OLD](RL_INFO) = 0;
    }

    void thread(int self) override
    {
        if (self != FREER) {
            read(self);
        } else if (!in_scenario("DISPOSE")) {
            blocks[NEW](RL_INFO) = 1;
            int old = OLD;
            swap_if(link, old, int{NEW});
            if (in_scenario("MARK")) {
                fence_full();
                free_unless_in(mark);
            } else {
                fence_heavy("COLLECTOR_FENCES_ALONE");
                free_unless_in(in_use);
            }
        } else {
            while (!load_acquire(effect[1]) || !load_acquire(effect[2]))
                spin();
            free_unless_in(in_use);
        }
    }
};
