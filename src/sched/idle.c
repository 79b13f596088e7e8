/* An idle worker goes to sleep under the scheduler's mutex, which maintains three invariants:
 *
 * 1. No worker falls asleep while it has mail, and posting mail wakes a worker unless a worker is searching.
 * 2. The last worker to fall asleep sees the state of all other workers, and so can tell that the run is quiet.
 * 3. The monitor sleeps for long only while no worker runs threads, and a worker that finds a task rouses the monitor.
 *    So a busy worker never has to wake another worker: the monitor does that for any work left waiting. */
#include "sched/idle.h"

#include "base/spin.h"
#include "os/yield.h"
#include "sched/balance.h"
#include "sched/glance.h"
#include "sched/upkeep.h"
#include "sched/virtual_time.h"
#include "sched/wake.h"

#define SEARCH_TIME CML_US(30) /* a few times what it costs to sleep and be woken */
#define BRIEF_REST CML_US(100) /* if mail arrives this soon, the worker searches before its next sleep */
#define LONG_WORK CML_US(60)   /* work that lasts longer pays for waking a second worker */
#define LONG_REST CML_MS(5)    /* after a rest this long, a needless nudge costs next to nothing */

static Tally tally_of(const Scheduler *scheduler)
{
    Tally tally = scheduler->off_duty;
    for (unsigned i = 0; i < load_relaxed(&scheduler->on_duty); i++)
        tally_add(&tally, crew_member(scheduler, i), 1);
    tally.live_threads += (int64_t)scheduler->posted_spawns;
    return tally;
}

/* For the last worker awake: returns true if nothing is pending, and then stores the number of live threads. */
static bool is_quiet(const Scheduler *scheduler, int64_t *live_threads)
{
    const int64_t lingerers = load_relaxed(&scheduler->awaits_lingerers) ? 0 : load_relaxed(&scheduler->lingerers);
    if (lingerers > 0 && tally_of(scheduler).live_threads == lingerers) {
        *live_threads = 0;
        return true;
    }
    for (unsigned i = 0; i < scheduler->worker_count; i++)
        if (load_relaxed(&scheduler->workers[i].wheel.armed) > 0)
            return false;
    const Tally tally = tally_of(scheduler);
    *live_threads = tally.live_threads;
    return tally.external_waits == 0;
}

/* Calls on_quiet if a call is due. Returns true if so, since the mutex was then released meanwhile. */
static bool report_quiet(Scheduler *scheduler, cml_time now)
{
    int64_t live_threads = 0;
    if (load_relaxed(&scheduler->awake) > 1 || !is_quiet(scheduler, &live_threads))
        return false;
    if (!load_relaxed(&scheduler->quiet)) {
        store_relaxed(&scheduler->quiet, true);
        scheduler->quiet_threads = live_threads;
        scheduler->quiet_since = scheduler->quiet_call_at = now;
    }
    if (now < scheduler->quiet_call_at)
        return false;
    const uint64_t era = scheduler->era;
    const cml_time since = scheduler->quiet_since;
    pthread_mutex_unlock(&scheduler->mutex);
    perturb();
    const cml_time again = scheduler->hooks->on_quiet(scheduler, live_threads, since);
    perturb();
    pthread_mutex_lock(&scheduler->mutex);
    if (scheduler->era == era)
        scheduler->quiet_call_at = again;
    return true;
}

/* If all other workers sleep, advances virtual time, releases the mutex and returns true. */
static bool pass_virtual_time(Host *host)
{
    Scheduler *scheduler = host->scheduler;
    const cml_time stop = load_relaxed(&scheduler->awake) == 1 ? cml_virtual_next_stop(scheduler) : CML_FOREVER;
    if (stop == CML_FOREVER)
        return false;
    /* The sleeper in the poller may have just found a ready thread, so leave the clock to that worker. */
    if (cml_sleepers_count_as_awake(load_relaxed(&scheduler->polling))) {
        Poller *poller = load_relaxed(&scheduler->poller);
        poller->interrupt(poller);
        return false;
    }
    List woken;
    list_init(&woken);
    cml_virtual_advance(host, stop, &woken);
    pthread_mutex_unlock(&scheduler->mutex);
    wake_all(host, &woken);
    return true;
}

/* Returns when a spare must wake for the regular workers' timers. Only one spare needs such an alarm. */
static cml_time plan_spare_alarm(Worker *spare)
{
    Scheduler *scheduler = spare->scheduler;
    cml_time alarm = CML_FOREVER;
    for (unsigned i = 0; i < scheduler->worker_count; i++)
        alarm = MIN_OF(alarm, wheel_wake_time(&scheduler->workers[i].wheel));
    if (alarm >= scheduler->spare_alarm)
        return CML_FOREVER;
    return scheduler->spare_alarm = alarm;
}

static cml_time plan_sleep(Host *host)
{
    Worker *worker = host->worker;
    const Scheduler *scheduler = host->scheduler;
    cml_time until = CML_FOREVER;
    if (!host->clock)
        until = is_spare(worker) ? plan_spare_alarm(worker) : wheel_wake_time(host->wheel);
    if (load_relaxed(&scheduler->awake) == 1 && load_relaxed(&scheduler->quiet))
        until = MIN_OF(until, scheduler->quiet_call_at);
    const cml_time upkeep_at = cml_upkeep_take_alarm(worker);
    return MIN_OF(until, upkeep_at);
}

/* Releases the mutex. */
static void sleep_until(Host *host, cml_time until)
{
    Worker *worker = host->worker;
    Scheduler *scheduler = host->scheduler;
    subtract_relaxed(&scheduler->awake, 1);
    list_insert_after(is_spare(worker) ? &scheduler->sleepers : scheduler->sleepers.previous, &worker->sleeper);
    store_relaxed(&worker->asleep, true);
    worker->nudger_core = -1;
    Poller *poller = load_relaxed(&scheduler->polling) ? NULL : load_acquire(&scheduler->poller);
    if (poller)
        store_relaxed(&scheduler->polling, worker);
    pthread_mutex_unlock(&scheduler->mutex);

    List woken;
    list_init(&woken);
    perturb();
    if (poller) {
        poller->poll(poller, host, MAX_OF(until, 1), &woken);
    } else {
        cml_host_sleep(host, &worker->asleep, true, until);
    }

    const cml_time now = clock_now();
    pthread_mutex_lock(&scheduler->mutex);
    if (poller) {
        store_relaxed(&scheduler->polling, NULL);
        store_relaxed(&scheduler->polled_at, now);
    }
    if (is_spare(worker) && scheduler->spare_alarm >= until)
        scheduler->spare_alarm = CML_FOREVER;
    cml_upkeep_drop_alarm(worker);
    cml_sleepers_count_as_awake(worker);
    pthread_mutex_unlock(&scheduler->mutex);
    if (poller)
        worker_note_poll(worker, now);
    cml_wake_urgent(host, &woken);
}

static void begin_rest(Worker *worker, cml_time now)
{
    store_relaxed(&worker->resting, true);
    worker->had_paying_steal = load_relaxed(&worker->nudging) == NUDGE_TWICE;
    store_relaxed(&worker->nudging, NUDGE_NEVER);
    worker->had_long_work = now - worker->busy_since > LONG_WORK;
    worker->rested_at = now;
    busy_meter_stop(&worker->busy_meter, now);
}

/* Returns false if the scheduler is stopping. */
static bool rest(Host *host)
{
    Worker *worker = host->worker;
    Scheduler *scheduler = host->scheduler;
    const cml_time now = clock_now();
    if (!load_relaxed(&worker->resting))
        begin_rest(worker, now);
    pthread_mutex_lock(&scheduler->mutex);
    if (scheduler->stopping || worker_has_mail(worker) || duty_of(worker) == DUTY_OVER ||
        report_quiet(scheduler, now)) {
        const bool stopping = scheduler->stopping;
        pthread_mutex_unlock(&scheduler->mutex);
        return !stopping;
    }
    if (host->clock && pass_virtual_time(host))
        return true;
    sleep_until(host, plan_sleep(host));
    worker->spins = worker_has_mail(worker) && clock_now() - now < BRIEF_REST;
    return true;
}

/* Whether a sleeper should take the caller's place in the poller, so that the next event need not wait for the caller.
 * After short work, relief would only move each connection from worker to worker. */
static bool needs_relief(const Worker *worker)
{
    const Scheduler *scheduler = worker->scheduler;
    return worker->had_long_work && load_relaxed(&scheduler->poller) && !load_relaxed(&scheduler->polling);
}

static void end_rest(Worker *worker, cml_time now)
{
    Scheduler *scheduler = worker->scheduler;
    store_release(&worker->resting, false); /* pairs with the acquire in the monitor's observe */
    worker->busy_since = now;
    busy_meter_start(&worker->busy_meter, now);
    perturb();
    /* Only the last worker awake makes a run quiet, so this worker cannot miss the flag. */
    if (load_relaxed(&scheduler->quiet)) {
        pthread_mutex_lock(&scheduler->mutex);
        begin_era(scheduler);
        pthread_mutex_unlock(&scheduler->mutex);
    }
    cml_sleepers_rouse_monitor(scheduler, now);
    if (unlikely(load_relaxed(&scheduler->watchdog_is_dormant)))
        cml_sleepers_rouse_watchdog(scheduler);
    if (scheduler_sweeps(scheduler))
        cml_upkeep_plan(scheduler);
    if (worker->had_paying_steal)
        worker_want_nudges(worker, NUDGE_ALWAYS);
    else if (worker->had_long_work || now - worker->rested_at > LONG_REST)
        worker_want_nudges(worker, NUDGE_FOR_QUEUE);
    if (needs_relief(worker))
        cml_sleepers_nudge(worker);
}

/* Looks for work repeatedly, for up to SEARCH_TIME. At most half of the workers search at a time. */
static bool search(Host *host)
{
    Scheduler *scheduler = host->scheduler;
    Worker *worker = host->worker;
    bool has_found = false;
    if (2 * atomic_fetch_add(&scheduler->searching, 1) < scheduler->worker_count) {
        const cml_time began = clock_now();
        for (cml_time now = began; !has_found && now - began < SEARCH_TIME; now = clock_now()) {
            if (now - began < SEARCH_TIME / 2)
                spin_pause(4);
            else if (!cml_yield_core()) /* the worker that has the work may need this core */
                break;
            has_found = worker_has_mail(worker) || wheel_is_due(host->wheel, 0) || cml_steal(host);
        }
    }
    perturb();
    atomic_fetch_sub(&scheduler->searching, 1);
    worker->spins = worker->spins && has_found;
    return has_found;
}

Task *cml_idle_find_work(Host *host)
{
    Worker *worker = host->worker;
    cml_balance_end_period(host);
    for (;;) {
        cml_worker_glance(host);
        Task *task = ready_take(&host->locker, &worker->ready);
        if (task) {
            if (load_relaxed(&worker->resting))
                end_rest(worker, clock_now());
            if (load_relaxed(&worker->ready.stealable) > 0)
                note_stealable(worker);
            cml_balance_begin_period(host);
            return task;
        }
        if (duty_of(worker) == DUTY_OVER)
            return NULL;
        perturb();
        if (!cml_steal(host) && !(worker->spins && search(host)) && !rest(host))
            return NULL;
    }
}
