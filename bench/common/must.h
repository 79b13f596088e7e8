/* For the programs on libcml: a call that fails spoils the measurement, so it ends the process. */
#ifndef BENCH_MUST_H
#define BENCH_MUST_H

#include "bench.h"

#include <cml.h>

typedef cml_chan(int64_t) int_chan;

/* The status, unless it is a failure. */
static inline ssize_t must(ssize_t status)
{
    if (status < 0)
        die(cml_strerror(status));
    return status;
}

static inline int_chan int_chan_new(size_t capacity)
{
    return allocated(cml_chan_new(int64_t, capacity));
}

#endif
