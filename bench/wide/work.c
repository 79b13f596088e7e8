#include "work.h"

#include "../common/bench.h"

enum { PROBES = 20, PROBE_ROUNDS = 100000 };

static int64_t rounds_per_us = 1;

/* The fastest probe is the one that was least disturbed. */
void work_calibrate(void)
{
    volatile int64_t state = 1; /* keeps the work between the two readings of the clock */
    for (int i = 0; i < PROBES; i++) {
        double start = wall_ns();
        state = xorshift(state, PROBE_ROUNDS);
        int64_t rate = (int64_t)(1000 / ns_per(start, PROBE_ROUNDS));
        if (rate > rounds_per_us)
            rounds_per_us = rate;
    }
}

int64_t work(int64_t seed, int64_t microseconds)
{
    return xorshift(seed, microseconds * rounds_per_us);
}
