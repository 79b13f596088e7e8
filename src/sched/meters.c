#include "sched/meters.h"

#include "sched/scheduler.h"

/* A monitor with nothing else to do samples a long wait again after this fraction of its length. That bounds the
 * error, and the number of samples grows only with the logarithm of the wait. */
enum { SAMPLES_PER_WAIT = 16 };

/* The delay when no task waits. */
#define NO_WAIT ((cml_time)-1)

uint64_t cml_meters_count_ready(const Scheduler *scheduler)
{
    uint64_t count = (uint64_t)scheduler->inbox.length + scheduler->pinned_newborns.length;
    for (unsigned i = 0; i < load_relaxed(&scheduler->on_duty); i++) {
        const Worker *worker = crew_member(scheduler, i);
        count += worker->inbox.length + ready_listed(&worker->ready) + (load_relaxed(&worker->ready.slot) != NULL);
    }
    return count;
}

/* Raises *longest to the time for which some task has certainly been waiting in the probe's place. */
static void follow(DelayProbe *probe, uint32_t departures, uint32_t waiting, cml_time now, cml_time *longest)
{
    if (waiting == 0 && probe->waiting == 0) /* a write would take the cache line from the workers */
        return;
    if (waiting == 0 || departures - probe->departures >= probe->waiting)
        *probe = (DelayProbe){now, waiting, departures};
    if (waiting > 0)
        *longest = MAX_OF(*longest, now - probe->since);
}

static void follow_inbox(Inbox *inbox, cml_time now, cml_time *longest)
{
    follow(&inbox->probe, inbox->departures, inbox->length, now, longest);
}

static void follow_worker(Worker *worker, cml_time now, cml_time *longest)
{
    const Ready *ready = &worker->ready;
    const uint32_t departures = ready_departures(ready); /* read first, so that no task counts in both numbers */
    follow(&worker->probes.lists, departures, ready_listed(ready), now, longest);
    const uint32_t switches = (uint32_t)load_relaxed(&worker->switches);
    follow(&worker->probes.slot, switches, load_relaxed(&ready->slot) != NULL, now, longest);
    follow_inbox(&worker->inbox, now, longest);
    /* Serving the wheel changes its wake time, which therefore stands in for a count of departures. */
    const cml_time due = worker->wheel.clock ? CML_FOREVER : wheel_wake_time(&worker->wheel);
    follow(&worker->probes.timers, (uint32_t)due, due <= now, now, longest);
}

static cml_time windows_since_sample(const DelayMeter *meter, cml_time now)
{
    return now / DELAY_WINDOW - meter->sampled_at / DELAY_WINDOW;
}

static void record(DelayMeter *meter, cml_time now, uint64_t ready, cml_time longest)
{
    const cml_time windows = windows_since_sample(meter, now);
    if (windows > 0) {
        meter->longest[1] = windows == 1 ? meter->longest[0] : 0;
        meter->longest[0] = 0;
    }
    meter->longest[0] = MAX_OF(meter->longest[0], longest);

    /* A sample represents the time since the previous sample. If the monitor slept for long, only the tasks that both
     * samples found count as having waited throughout. */
    const cml_time elapsed = now - meter->sampled_at;
    const cml_time recent = elapsed < 2 * MONITOR_PERIOD ? elapsed : MONITOR_PERIOD;
    meter->total += ready * (uint64_t)recent + MIN_OF(ready, meter->ready) * (uint64_t)(elapsed - recent);
    meter->ready = ready;
    meter->sampled_at = now;
}

cml_time cml_meters_sample_delay(Scheduler *scheduler, cml_time now)
{
    cml_time longest = NO_WAIT;
    follow_inbox(&scheduler->inbox, now, &longest);
    follow_inbox(&scheduler->pinned_newborns, now, &longest);
    for (unsigned i = 0; i < load_relaxed(&scheduler->on_duty); i++)
        follow_worker(crew_member(scheduler, i), now, &longest);
    record(&scheduler->delay, now, cml_meters_count_ready(scheduler), longest);
    return longest == NO_WAIT ? CML_FOREVER : now + MAX_OF(longest / SAMPLES_PER_WAIT, MONITOR_PERIOD);
}

cml_time cml_meters_longest_delay(const DelayMeter *meter, cml_time now)
{
    const cml_time windows = windows_since_sample(meter, now);
    if (windows > 1)
        return 0;
    return windows == 1 ? meter->longest[0] : MAX_OF(meter->longest[0], meter->longest[1]);
}
