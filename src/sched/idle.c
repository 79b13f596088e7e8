/* Sleeping and waking workers. All of it happens under the scheduler's mutex, which keeps three things true:
 *
 * 1. While one worker runs threads and another sleeps, a sleeper is the watcher. It wakes every 50 us to 1 ms, to
 *    steal and to serve timers. So a busy worker need never wake anybody, and no thread is stuck behind one.
 * 2. No worker falls asleep while there is mail for it, and whoever posts mail wakes one unless one is searching.
 * 3. The last worker to fall asleep sees all of the others' state, and so can tell that the run is quiet. */
#include "sched/idle.h"

#include "base/spin.h"
#include "os/futex.h"
#include "sched/balance.h"
#include "sched/glance.h"
#include "sched/virtual_time.h"
#include "sched/wake.h"

#define SHORTEST_WATCH CML_US(50)
#define LONGEST_WATCH CML_MS(1)
#define SEARCH_TIME CML_US(30) /* a few times what it costs to sleep and be woken */
#define BRIEF_REST CML_US(100)

void cml_idle_init(Scheduler *scheduler)
{
    list_init(&scheduler->inbox.threads);
    list_init(&scheduler->sleepers);
    atomic_init(&scheduler->awake, scheduler->worker_count);
    scheduler->watch_interval = SHORTEST_WATCH;
}

static bool has_mail(const Worker *worker)
{
    return load_relaxed(&worker->inbox.has_mail) || load_relaxed(&worker->scheduler->inbox.has_mail);
}

/* For the last worker awake: whether nothing is pending. If so, it counts the threads. */
static bool is_quiet(const Scheduler *scheduler, int64_t *live_threads)
{
    int64_t external_waits = 0;
    for (unsigned i = 0; i < scheduler->worker_count; i++) {
        if (load_relaxed(&scheduler->workers[i].wheel.armed) > 0)
            return false;
        *live_threads += (int64_t)(load_relaxed(&scheduler->workers[i].spawned) - scheduler->workers[i].ended);
        external_waits += scheduler->workers[i].external_waits;
    }
    return external_waits == 0;
}

/* Calls on_quiet if that is due, and then gives true: the mutex was released meanwhile. */
static bool report_quiet(Scheduler *scheduler, cml_time now)
{
    int64_t live_threads = 0;
    if (load_relaxed(&scheduler->awake) > 1 || !is_quiet(scheduler, &live_threads))
        return false;
    if (!scheduler->quiet) {
        scheduler->quiet = true;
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

/* Lets virtual time pass if all other workers sleep, and then gives true: the mutex has been released. */
static bool pass_virtual_time(Host *host)
{
    Scheduler *scheduler = host->scheduler;
    const cml_time stop = load_relaxed(&scheduler->awake) == 1 ? cml_virtual_next_stop(scheduler) : CML_FOREVER;
    if (stop == CML_FOREVER)
        return false;
    /* A sleeper in the poller may have just found a thread ready. The job passes to it. */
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

/* Takes up, keeps or lays down the watch. Gives the instant of the next look. */
static cml_time plan_watch(Worker *worker, cml_time now, bool wants_nudge)
{
    Scheduler *scheduler = worker->scheduler;
    const bool others_awake = load_relaxed(&scheduler->awake) > 1;
    if (!scheduler->watcher && others_awake)
        scheduler->watcher = worker;
    if (scheduler->watcher != worker)
        return CML_FOREVER;
    /* It stays on while workers come and go, so that they need not wake it each time. */
    if (!others_awake && worker->watched_era == scheduler->era) {
        scheduler->watcher = NULL;
        store_relaxed(&scheduler->wants_nudge, false);
        return CML_FOREVER;
    }
    worker->watched_era = scheduler->era;
    const cml_time interval = scheduler->watch_interval;
    scheduler->watch_interval = MIN_OF(2 * interval, LONGEST_WATCH);
    store_relaxed(&scheduler->wants_nudge, wants_nudge && interval > SHORTEST_WATCH);
    return now + interval;
}

/* Releases the mutex. True if somebody woke the worker. */
static bool sleep_until(Host *host, cml_time until)
{
    Worker *worker = host->worker;
    Scheduler *scheduler = host->scheduler;
    subtract_relaxed(&scheduler->awake, 1);
    list_append(&scheduler->sleepers, &worker->sleeper);
    store_relaxed(&worker->asleep, true);
    Poller *poller = load_relaxed(&scheduler->polling) ? NULL : load_acquire(&scheduler->poller);
    if (poller)
        store_relaxed(&scheduler->polling, worker);
    pthread_mutex_unlock(&scheduler->mutex);

    List woken;
    list_init(&woken);
    perturb();
    if (poller) {
        poller->poll(poller, host, MAX_OF(until, 1), &woken);
        store_relaxed(&scheduler->polled_at, clock_now());
    } else {
        locker_sleep(&host->locker);
        futex_wait(&worker->asleep, true, until);
        locker_wake(&host->locker);
    }

    pthread_mutex_lock(&scheduler->mutex);
    if (poller)
        store_relaxed(&scheduler->polling, NULL);
    const bool was_woken = !cml_sleepers_count_as_awake(worker);
    pthread_mutex_unlock(&scheduler->mutex);
    if (!list_is_empty(&woken)) {
        store_relaxed(&scheduler->wants_nudge, false); /* this worker is about to run them */
        cml_wake_all(host, &woken);
    }
    return was_woken;
}

typedef enum { REST_ENDED, REST_CUT_SHORT, REST_STOPPING } Rest;

static Rest rest(Host *host, bool wants_nudge)
{
    Worker *worker = host->worker;
    Scheduler *scheduler = host->scheduler;
    const cml_time now = clock_now();
    pthread_mutex_lock(&scheduler->mutex);
    worker->resting = true;
    if (scheduler->stopping || has_mail(worker) || report_quiet(scheduler, now)) {
        const bool stopping = scheduler->stopping;
        pthread_mutex_unlock(&scheduler->mutex);
        return stopping ? REST_STOPPING : REST_ENDED;
    }
    if (host->clock && pass_virtual_time(host))
        return REST_ENDED;
    cml_time until = plan_watch(worker, now, wants_nudge);
    if (!host->clock && load_relaxed(&worker->wheel.armed) > 0)
        until = MIN_OF(until, load_relaxed(&worker->wheel.next_due));
    if (load_relaxed(&scheduler->awake) == 1) {
        until = MIN_OF(until, load_relaxed(&scheduler->trim_at));
        until = MIN_OF(until, scheduler->quiet ? scheduler->quiet_call_at : CML_FOREVER);
    }
    const bool cut_short = sleep_until(host, until);
    worker->spins = has_mail(worker) && clock_now() - now < BRIEF_REST;
    return cut_short ? REST_CUT_SHORT : REST_ENDED;
}

/* Before a worker that has rested runs a thread, somebody else must be watching. */
static void end_rest(Worker *worker)
{
    Scheduler *scheduler = worker->scheduler;
    worker->resting = false;
    perturb();
    pthread_mutex_lock(&scheduler->mutex);
    begin_era(scheduler);
    if (worker->spins)
        scheduler->watch_interval = SHORTEST_WATCH;
    if (scheduler->watcher == worker) {
        scheduler->watcher = NULL;
        store_relaxed(&scheduler->wants_nudge, false);
    }
    Worker *relief = scheduler->watcher ? NULL : cml_sleepers_best(scheduler);
    if (relief)
        scheduler->watcher = relief;
    cml_sleepers_unlock_and_wake(scheduler, relief);
}

/* Looks again and again for a while. At most half of the workers do so at a time. */
static Found search(Host *host)
{
    Scheduler *scheduler = host->scheduler;
    Worker *worker = host->worker;
    Found found = FOUND_NOTHING;
    if (2 * atomic_fetch_add(&scheduler->searching, 1) < scheduler->worker_count) {
        const cml_time began = clock_now();
        for (cml_time now = began; found != FOUND_WORK && now - began < SEARCH_TIME; now = clock_now()) {
            if (now - began < SEARCH_TIME / 2)
                spin_pause(4);
            else
                sched_yield(); /* whoever has the work may need this core */
            found = has_mail(worker) || wheel_is_due(&worker->wheel, 0) ? FOUND_WORK : cml_steal(host);
        }
    }
    perturb();
    atomic_fetch_sub(&scheduler->searching, 1);
    worker->spins = worker->spins && found == FOUND_WORK;
    return found;
}

Task *cml_idle_find_work(Host *host)
{
    Worker *worker = host->worker;
    Rest last_rest = REST_ENDED;
    cml_balance_end_period(host);
    for (;;) {
        cml_worker_glance(host);
        Task *task = ready_take(&host->locker, &worker->ready);
        if (task) {
            if (worker->resting)
                end_rest(worker);
            cml_balance_begin_period(host);
            return task;
        }

        perturb();
        Found found = cml_steal(host);
        if (found != FOUND_WORK && worker->spins)
            found = search(host);
        /* A nudge that led to nothing is not asked for again at once: each one costs a busy worker a system call. */
        if (found != FOUND_WORK &&
            (last_rest = rest(host, found == FOUND_NOTHING && last_rest != REST_CUT_SHORT)) == REST_STOPPING)
            return NULL;
    }
}
