/* What the scheduler measures for cml_read_counters: busy time, and scheduling delay.
 *
 * No hand-off reads a clock for either figure. A worker notes the time only as it begins and ends a rest, and the
 * monitor samples the delay from counts that the queues keep anyway. */
#ifndef SCHED_METERS_H
#define SCHED_METERS_H

#include <cml.h>

#include "base/compiler.h"

struct Scheduler;

/* A worker's busy time, in one word so that any OS thread can read it whole. While the worker rests, the word is the
 * total. While the worker is busy, the word is the total less the instant at which the rest ended, which is negative.
 */
typedef _Atomic cml_time BusyMeter;

INLINE cml_time busy_meter_read(const BusyMeter *meter, cml_time now)
{
    const cml_time word = load_relaxed(meter);
    return word < 0 ? word + now : word;
}

INLINE void busy_meter_start(BusyMeter *meter, cml_time now)
{
    store_relaxed(meter, busy_meter_read(meter, now) - now);
}

INLINE void busy_meter_stop(BusyMeter *meter, cml_time now)
{
    store_relaxed(meter, busy_meter_read(meter, now));
}

/* Times the tasks that waited in one place at one look of the monitor. Until as many tasks have left that place, at
 * least one of those tasks is still waiting, in whatever order they leave. */
typedef struct {
    cml_time since;
    uint32_t waiting;    /* at that look; 0 while the probe is unused */
    uint32_t departures; /* from the place, up to that look */
} DelayProbe;

/* The longest delay is kept for the present window of this length, and for the previous window. So a program that reads
 * the gauge every five seconds misses no peak. */
#define DELAY_WINDOW CML_SECONDS(5)

/* The scheduler's mutex protects the meter, and each DelayProbe. */
typedef struct {
    uint64_t total; /* nanoseconds, summed over all ready tasks; wraps round */
    cml_time sampled_at;
    uint64_t ready;      /* the tasks that were ready at `sampled_at` */
    cml_time longest[2]; /* in the window of `sampled_at`, and in the previous window */
} DelayMeter;

/* The functions below require the scheduler's mutex. */

/* Returns the number of tasks that wait for a worker. A task that is moving between two queues is missed. */
uint64_t cml_meters_count_ready(const struct Scheduler *scheduler);

/* Takes a sample, for the monitor. Returns the latest instant for the next sample, or CML_FOREVER. */
cml_time cml_meters_sample_delay(struct Scheduler *scheduler, cml_time now);

/* Returns the longest delay of the window in which `now` lies, and of the window before. */
cml_time cml_meters_longest_delay(const DelayMeter *meter, cml_time now);

#endif
