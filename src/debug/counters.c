/* Reading a run's counters and gauges. No step here takes longer with more threads. */
#include <string.h>

#include "sched/supply.h"
#include "thread/entrance.h"

/* Under the scheduler's mutex. */
static uint64_t count_ended(const Run *run)
{
    uint64_t ended = 0;
    for (unsigned i = 0; i < run->scheduler.crew_size; i++)
        ended += load_relaxed(&crew_member(&run->scheduler, i)->ended);
    return ended;
}

static void read_scheduler(Run *run, cml_counters *out)
{
    Scheduler *scheduler = &run->scheduler;
    pthread_mutex_lock(&scheduler->mutex);
    const cml_time now = clock_now();
    /* A runtime's main thread is the library's own. Reading ends before spawns counts no end without its spawn. */
    const uint64_t uncounted = count_ended(run) + (run->is_runtime && !load_relaxed(&run->is_ending));
    cml_time busy_time = 0;
    out->spawns = scheduler->posted_spawns;
    for (unsigned i = 0; i < scheduler->crew_size; i++) {
        const Worker *worker = crew_member(scheduler, i);
        out->spawns += load_relaxed(&worker->spawned);
        out->switches += load_relaxed(&worker->switches);
        out->steals += load_relaxed(&worker->steals);
        busy_time += busy_meter_read(&worker->busy_meter, now);
    }
    out->live_threads = out->spawns - MIN_OF(uncounted, out->spawns);
    out->ready_threads = MIN_OF(cml_meters_count_ready(scheduler), out->live_threads);
    out->workers = scheduler->worker_count;
    out->spare_threads = scheduler->spare_threads;
    /* A worker stops its meter at an instant that it read a little earlier, which could take the sum back. */
    scheduler->reported_busy_time = MAX_OF(scheduler->reported_busy_time, busy_time);
    out->busy_ns = (uint64_t)scheduler->reported_busy_time;
    out->delay_ns = scheduler->delay.total;
    out->longest_delay_ns = (uint64_t)cml_meters_longest_delay(&scheduler->delay, now);
    pthread_mutex_unlock(&scheduler->mutex);
}

static uint64_t measure_stacks(Scheduler *scheduler)
{
    uint64_t bytes = 0;
    for (StackPool *pool = &scheduler->stacks; pool; pool = cml_supply_next_pool(scheduler, pool))
        bytes += cml_stacks_resident_bytes(pool);
    return bytes;
}

/* `size` is that of the caller's struct, which may be from an older or a newer header. */
static void read_run(Run *run, cml_counters *out, size_t size)
{
    cml_counters all = {0};
    race_ignore_begin(); /* the program need not have ordered the caller after the start of the run */
    read_scheduler(run, &all);
    all.pool_threads = cml_pool_threads(&run->pool);
    if (size > offsetof(cml_counters, stack_bytes))
        all.stack_bytes = measure_stacks(&run->scheduler);
    race_ignore_end();
    memset(out, 0, size);
    memcpy(out, &all, MIN_OF(size, sizeof all));
}

int cml_read_counters_raw(cml_counters *out, size_t size)
{
    if (!out)
        return -EINVAL;
    const Host *host = this_host();
    Scheduler *scheduler = host->scheduler ? host->scheduler : host->watches;
    if (!scheduler)
        return CML_NO_RUN;
    read_run(run_of(scheduler), out, size);
    return CML_OK;
}

int cml_runtime_read_counters_raw(cml_runtime *runtime, cml_counters *out, size_t size)
{
    if (!runtime || !out)
        return -EINVAL;
    Run *run = cml_entrance_visit(runtime);
    if (!run)
        return CML_CLOSED;
    read_run(run, out, size);
    cml_entrance_leave(run);
    return CML_OK;
}
