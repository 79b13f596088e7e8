#include "sched/upkeep.h"

#define SLICE CML_US(250)      /* about the longest that upkeep delays a worker's timers and descriptors */
#define IDLE_PAUSE CML_US(100) /* between slices, in an otherwise idle run */
#define BUSY_PAUSE CML_MS(5)   /* in a busy run, so that upkeep takes at most 5% of one worker */

void cml_upkeep_plan(Scheduler *scheduler)
{
    if (load_relaxed(&scheduler->wants_upkeep))
        return;
    pthread_mutex_lock(&scheduler->mutex);
    store_relaxed(&scheduler->wants_upkeep, true);
    if (load_relaxed(&scheduler->upkeep_at) == CML_FOREVER)
        store_relaxed(&scheduler->upkeep_at, clock_now() + UPKEEP_PERIOD);
    pthread_mutex_unlock(&scheduler->mutex);
}

/* Does a small part of the round. Returns false once the round is over. */
static bool step(Host *host, Upkeep *upkeep)
{
    Scheduler *scheduler = host->scheduler;
    if (upkeep->pool) {
        if (cml_stacks_trim(upkeep->pool)) {
            pthread_mutex_lock(&scheduler->mutex);
            upkeep->pool = upkeep->pool->next;
            pthread_mutex_unlock(&scheduler->mutex);
        }
        return true;
    }
    return scheduler_sweeps(scheduler) && scheduler->hooks->sweep(host, &upkeep->sweep);
}

/* The functions from here to next_delay require the scheduler's mutex. */
static bool has_surplus(const Scheduler *scheduler)
{
    for (const StackPool *pool = &scheduler->stacks; pool; pool = pool->next)
        if (cml_stacks_have_surplus(pool))
            return true;
    return false;
}

static bool is_run_idle(const Worker *worker)
{
    return load_relaxed(&worker->resting) && load_relaxed(&worker->scheduler->awake) == 1;
}

/* A busy worker may start or wake threads that the sweep has passed, so a busy run needs another round. A worker that
 * ends its rest plans a round itself. */
static void begin_round(const Worker *worker)
{
    Scheduler *scheduler = worker->scheduler;
    scheduler->upkeep.pool = &scheduler->stacks;
    scheduler->upkeep.sweep = (Sweep){0};
    store_relaxed(&scheduler->wants_upkeep, scheduler_sweeps(scheduler) && !is_run_idle(worker));
}

static cml_time next_delay(const Worker *worker)
{
    const Scheduler *scheduler = worker->scheduler;
    if (scheduler->upkeep.is_in_round)
        return is_run_idle(worker) ? IDLE_PAUSE : BUSY_PAUSE;
    const bool is_wanted = load_relaxed(&scheduler->wants_upkeep) || scheduler->upkeep.sweep.has_unsettled;
    return is_wanted || has_surplus(scheduler) ? UPKEEP_PERIOD : CML_FOREVER;
}

static bool begin_slice(const Worker *worker, cml_time now)
{
    Scheduler *scheduler = worker->scheduler;
    pthread_mutex_lock(&scheduler->mutex);
    const bool is_due = load_relaxed(&scheduler->upkeep_at) <= now && !scheduler->upkeep.is_taken;
    if (is_due) {
        scheduler->upkeep.is_taken = true;
        store_relaxed(&scheduler->upkeep_at, now + UPKEEP_PERIOD);
        if (!scheduler->upkeep.is_in_round)
            begin_round(worker);
    }
    pthread_mutex_unlock(&scheduler->mutex);
    return is_due;
}

void cml_upkeep_do(Host *host)
{
    Scheduler *scheduler = host->scheduler;
    Upkeep *upkeep = &scheduler->upkeep;
    if (load_relaxed(&scheduler->upkeep_at) == CML_FOREVER)
        return;
    const cml_time began = clock_now();
    if (began < load_relaxed(&scheduler->upkeep_at) || !begin_slice(host->worker, began))
        return;
    const int error_number = errno; /* a glance may happen inside any call that the program makes */
    do {
        upkeep->is_in_round = step(host, upkeep);
    } while (upkeep->is_in_round && clock_now() - began < SLICE);
    errno = error_number;

    pthread_mutex_lock(&scheduler->mutex);
    upkeep->is_taken = false;
    store_relaxed(&scheduler->upkeep_at, time_after(clock_now(), next_delay(host->worker)));
    pthread_mutex_unlock(&scheduler->mutex);
}

cml_time cml_upkeep_take_alarm(Worker *worker)
{
    Upkeep *upkeep = &worker->scheduler->upkeep;
    const cml_time due = load_relaxed(&worker->scheduler->upkeep_at);
    if (due == CML_FOREVER || (upkeep->sleeper && upkeep->alarm <= due))
        return CML_FOREVER;
    if (is_spare(worker)) /* a spare may step down, so no other sleeper relies on its alarm */
        return due;
    upkeep->sleeper = worker;
    return upkeep->alarm = due;
}

void cml_upkeep_drop_alarm(const Worker *worker)
{
    if (worker->scheduler->upkeep.sleeper == worker)
        worker->scheduler->upkeep.sleeper = NULL;
}
