/* Waiting for another OS thread that should be a few instructions from done. */
#ifndef BASE_SPIN_H
#define BASE_SPIN_H

#include <sched.h>
#include <time.h>

#include "base/compiler.h"

INLINE void spin_pause(unsigned times)
{
    for (unsigned i = 0; i < times; i++) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#else
        __asm__ volatile("isb");
#endif
    }
}

enum {
    SPIN_BRIEF_ROUNDS = 6,     /* about a microsecond in all */
    SPIN_PAUSING_ROUNDS = 9,   /* outlasts a lock holder that is running, with no system call */
    SPIN_YIELDING_ROUNDS = 32, /* lets a preempted holder run, without the delay of a sleep */
};

/* Waits longer in each round. The last rounds sleep, which lets a thread of lower priority finish. */
static inline void spin_back_off(unsigned round)
{
    if (round < SPIN_PAUSING_ROUNDS)
        spin_pause(1U << round);
    else if (round < SPIN_YIELDING_ROUNDS)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
}

#endif
