/* The monotonic clock, read exactly or cheaply. */
#ifndef OS_CLOCK_H
#define OS_CLOCK_H

#include <cml.h>
#include <time.h>

#include "base/compiler.h"

INLINE cml_time clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return CML_SECONDS(now.tv_sec) + now.tv_nsec;
}

INLINE cml_time clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* Returns an instant that has not come yet, at an eighth of the cost of clock_now. The coarse clock lags by a kernel
 * tick or two, 20 ms at most. */
INLINE cml_time clock_soon(void)
{
    return clock_read(CLOCK_MONOTONIC_COARSE) + CML_MS(100);
}

/* The present instant of a run that keeps virtual time. */
typedef _Atomic cml_time VirtualClock;

/* These two read the real clock unless a virtual clock is given. A virtual clock is cheap, and so always exact. */
INLINE cml_time clock_now_by(const VirtualClock *clock)
{
    return unlikely(clock) ? load_relaxed(clock) : clock_now();
}

INLINE cml_time clock_soon_by(const VirtualClock *clock)
{
    return unlikely(clock) ? load_relaxed(clock) : clock_soon();
}

INLINE cml_time time_after(cml_time instant, cml_time duration)
{
    cml_time sum = 0;
    return __builtin_add_overflow(instant, MAX_OF(duration, 0), &sum) ? CML_FOREVER : sum;
}

INLINE struct timespec time_as_timespec(cml_time time)
{
    return (struct timespec){.tv_sec = time / CML_SECONDS(1), .tv_nsec = time % CML_SECONDS(1)};
}

#endif
