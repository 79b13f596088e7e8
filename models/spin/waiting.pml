/* Threads as sources see them: thread_claim, wake and wait_for_claimant. What is done under a thread's lock is one
 * step. park.pml is about what lies below. */

#include "common.pml"

#define SEND 0
#define RECEIVE 1

mtype = { OK, AGAIN, CLOSED, CANCELED, ELSEWHERE };
errors woken_twice, lost_wake_up, lost_or_doubled, out_of_order, use_after_free, false_again;

/* Sets of threads. */
byte waiting, parked, woken, running;

mtype result[THREADS]; /* from a claimant; AGAIN after a poke */

/* Ends a thread's wait, if it has one. Must be part of an atomic step. */
inline claim(thread, claimed)
{
    claimed = HAS(waiting, thread);
    waiting = waiting & ~BIT(thread)
}

inline wake_all(threads)
{
    atomic {
        check(woken_twice, (woken & (threads)) == 0);
        woken = woken | (threads)
    }
}

inline wait_for_claimant(thread)
{
    parked = parked | BIT(thread);
    atomic {
        HAS(woken, thread);
        woken = woken & ~BIT(thread);
        parked = parked & ~BIT(thread)
    }
}

/* Waits until nothing can move. Every thread must then have ended, or be parked and claimable. */
inline await_standstill()
{
    timeout;
    check(lost_wake_up, running == parked && running == waiting && woken == 0)
}
