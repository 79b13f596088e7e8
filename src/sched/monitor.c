#include "sched/monitor.h"

#include "os/futex.h"
#include "os/threads.h"
#include "sched/balance.h"
#include "sched/experiment.h"
#include "sched/spares.h"
#include "sched/staffing.h"
#include "sched/wake.h"

/* A worker that has been stuck this long is likely to stay stuck, so the monitor stops looking every period. */
#define LONG_STALL CML_MS(10)

/* A worker that has been stuck this long may be waiting for input, so the search for a quota continues without it. */
#define ENDLESS_STALL CML_MS(500)

/* While workers are stuck or spares are idle, the monitor looks this often, to send the spares off duty by degrees. */
#define LONGEST_DOZE CML_MS(100)

/* An idle spare stays on duty this long after it was last needed, which saves calling a spare for each long job. */
#define SPARE_LINGER CML_MS(20)

enum {
    MOST_SAMPLED = 4, /* workers; each sample takes three system calls */
    MOST_CALLED = 16, /* spares per look, so that starting them does not delay the next look much */
};

/* State that only the monitor's OS thread uses. */
typedef struct {
    Scheduler *scheduler;
    Staffing staffing;
    Experiment experiment;
    cml_time looked_at;
    cml_time needed_extras_at; /* the last time that no worker within the quota was lively */
    bool saw_calls;            /* at the latest look */
    unsigned crawler_count;
    pid_t crawlers[MOST_SAMPLED]; /* the crew's last busy workers that made fewer than CRAWL calls */
} Monitor;

/* What one look finds. */
typedef struct {
    Survey survey;
    Reading reading;
    cml_time elapsed;     /* since the previous look */
    cml_time quota_stall; /* since a worker within the quota was lively */
    cml_time timers_due;
    bool wants_thief;  /* an idle worker would find tasks or timers to take */
    bool needs_period; /* some worker has been lively recently */
    bool sees_calls;
} Look;

static Load sample_load(void *arg)
{
    const Monitor *monitor = arg;
    Load load = {.cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID)};
    load.sampled = MIN_OF(monitor->crawler_count, MOST_SAMPLED);
    for (unsigned i = 0; i < load.sampled; i++)
        load.blocked += cml_os_thread_is_blocked(monitor->crawlers[i]);
    return load;
}

/* The functions from here to wake_sleepers require the scheduler's mutex. */

static uint64_t advance(uint64_t *seen, const _Atomic uint64_t *counter)
{
    const uint64_t before = *seen;
    *seen = load_relaxed(counter);
    return *seen - before;
}

static Pace pace_of(const Worker *worker, uint64_t calls, cml_time elapsed)
{
    if (calls == 0)
        return PACE_STUCK;
    return calls < (uint64_t)elapsed / load_relaxed(&worker->grain) ? PACE_SLOW : PACE_FAST;
}

/* Makes a busy worker glance at its next switch. Also ends the turn at the next call, if the turn is old or delays more
 * urgent work. */
static void prompt(Worker *worker, Host *host, bool turn_is_old, cml_time now)
{
    const Scheduler *scheduler = worker->scheduler;
    store_relaxed(&worker->is_prompted, true);
    store_relaxed(&worker->glance_at, 0);
    store_relaxed(&worker->detour_at, 0);
    const bool is_due = load_relaxed(&worker->ready.urgent_count) > 0 || worker_has_mail(worker) ||
                        wheel_wake_time(&worker->home->wheel) <= now;
    if (!scheduler->must_replay && (turn_is_old || (is_due && !load_relaxed(&worker->ready.serves_urgent))))
        store_relaxed(&host->turn_ends, 0);
}

/* Allows trials again when spawning begins, since the new threads may differ from those on which trials failed. A
 * steady flow of spawns changes nothing. */
static void note_spawns(Worker *worker, Look *look)
{
    const bool is_spawning = advance(&worker->sighting.spawned, &worker->spawned) > 0;
    if (is_spawning && !worker->sighting.was_spawning) {
        worker_allow_trials(worker);
        look->reading.has_new_threads = true;
    }
    worker->sighting.was_spawning = is_spawning;
}

static void offer_to_thieves(Worker *worker, Pace pace, Look *look)
{
    const Scheduler *scheduler = worker->scheduler;
    const cml_time now = look->survey.now;
    if (pace != PACE_FAST) {
        worker_want_nudges(worker, NUDGE_ALWAYS);
        look->wants_thief |= ready_seems_stealable(&worker->ready) || wheel_wake_time(&worker->wheel) <= now;
        return;
    }
    const bool may_try =
        now >= load_relaxed(&worker->trial_at) && load_relaxed(&scheduler->awake) < load_relaxed(&scheduler->on_duty);
    store_relaxed(&worker->nudging, may_try ? NUDGE_FOR_QUEUE : NUDGE_NEVER);
    look->wants_thief |= may_try && load_relaxed(&worker->ready.stealable) > 0;
}

/* Workers that only pass messages are not subjects: they cannot gain from an experiment, and their calls would drown
 * out the subjects' calls. */
static void read_subject(const Monitor *monitor, Worker *worker, uint64_t calls, uint64_t switches, Look *look)
{
    Sighting *seen = &worker->sighting;
    const bool has_stolen = advance(&seen->steals, &worker->steals) > 0;
    if (monitor->experiment.grain == GRAIN_USUAL)
        seen->is_subject = !is_spare(worker) && calls * GRAIN_FINE < (uint64_t)look->elapsed;
    if (!seen->is_subject)
        return;
    Reading *reading = &look->reading;
    const bool is_busy = calls * GRAIN_COARSE > (uint64_t)look->elapsed;
    reading->calls += calls;
    reading->switches += switches;
    reading->busy += is_busy;
    reading->idle += !is_busy && load_relaxed(&worker->pace) == PACE_IDLE;
    reading->has_tasks |= is_busy && load_relaxed(&worker->ready.stealable) > 0;
    reading->is_entangled |= is_busy && (has_stolen || load_relaxed(&worker->shares_locks));
}

static void observe(Monitor *monitor, Worker *worker, Look *look)
{
    Survey *survey = &look->survey;
    Sighting *seen = &worker->sighting;
    /* Until a worker has stopped resting, its host may be missing, or belong to an OS thread that has retired. */
    const bool is_idle = load_relaxed(&worker->asleep) || load_acquire(&worker->resting);
    Host *host = load_acquire(&worker->host);
    perturb();
    const uint64_t calls = host ? advance(&seen->calls, &host->calls) : 0;
    const uint64_t switches = advance(&seen->switches, &worker->switches);
    const Pace pace = is_idle ? PACE_IDLE : pace_of(worker, calls, look->elapsed);
    /* Beginning the first turn after a rest is not progress. */
    const bool has_progressed = calls > 0 && load_relaxed(&worker->pace) != PACE_IDLE;
    store_relaxed(&worker->pace, (uint8_t)pace);
    store_relaxed(&worker->gives_way, 2 * advance(&seen->turns_given, &worker->turns_given) > switches);
    note_spawns(worker, look);
    read_subject(monitor, worker, calls, switches, look);
    seen->streak = has_progressed ? seen->streak + 1 : 0;
    if (has_progressed)
        seen->stepped_at = survey->now;
    if (pace != PACE_STUCK)
        seen->lively_at = survey->now;

    const cml_time stall = survey->now - seen->lively_at;
    survey->stall = MIN_OF(survey->stall, stall);
    survey->calls += cml_staffing_weigh_calls(calls, seen->streak);
    look->sees_calls |= calls > 0;
    if (worker->place < monitor->staffing.quota)
        look->quota_stall = MIN_OF(look->quota_stall, stall);
    if (worker->is_general) {
        survey->generals++;
        survey->leaving += duty_of(worker) == DUTY_OVER;
        survey->general_stall = MIN_OF(survey->general_stall, stall);
        survey->idle_generals += load_relaxed(&worker->asleep) && duty_of(worker) == DUTY_GENERAL;
        survey->steps += has_progressed;
        survey->steppers += seen->stepped_at > monitor->staffing.began || stall > ENDLESS_STALL;
    }
    if (pace == PACE_IDLE) {
        /* A worker that is awake may be about to run a thread, and would not rouse a monitor that sleeps later. */
        look->needs_period |= !load_relaxed(&worker->asleep);
        return;
    }
    survey->busy++;
    survey->stand_ins += !worker->is_general && pace == PACE_STUCK;
    survey->has_tasks |= ready_seems_stealable(&worker->ready);
    survey->has_urgent |=
        load_relaxed(&worker->ready.urgent_count) > 0 || (pace == PACE_STUCK && load_relaxed(&worker->ready.slot));
    look->needs_period |= stall < LONG_STALL;
    if (calls < CRAWL)
        monitor->crawlers[monitor->crawler_count++ % MOST_SAMPLED] = load_relaxed(&worker->os_thread_id);
    prompt(worker, host, switches == 0, survey->now);
    offer_to_thieves(worker, pace, look);
}

static bool descriptors_are_neglected(const Scheduler *scheduler, cml_time now)
{
    return load_relaxed(&scheduler->poller) && !load_relaxed(&scheduler->polling) &&
           now - load_relaxed(&scheduler->polled_at) >= MONITOR_PERIOD;
}

static Look look_at_crew(Monitor *monitor, cml_time now)
{
    const Scheduler *scheduler = monitor->scheduler;
    Look look = {
        .survey = {.now = now, .stall = CML_FOREVER, .general_stall = CML_FOREVER},
        .elapsed = MIN_OF(now - monitor->looked_at, 2 * MONITOR_PERIOD),
        .quota_stall = CML_FOREVER,
        .timers_due = CML_FOREVER,
    };
    monitor->crawler_count = 0;
    for (unsigned i = 0; i < load_relaxed(&scheduler->on_duty); i++)
        observe(monitor, crew_member(scheduler, i), &look);
    /* In virtual time, timers fire only when every worker is idle. */
    for (unsigned i = 0; i < scheduler->worker_count && !scheduler->workers[i].wheel.clock; i++)
        look.timers_due = MIN_OF(look.timers_due, wheel_wake_time(&scheduler->workers[i].wheel));
    look.survey.has_urgent |=
        look.timers_due <= now || load_relaxed(&scheduler->inbox.has_mail) || descriptors_are_neglected(scheduler, now);
    return look;
}

static void run_experiment(Monitor *monitor, Look *look)
{
    const Scheduler *scheduler = monitor->scheduler;
    const Grain before = monitor->experiment.grain;
    const Grain grain = cml_experiment_step(&monitor->experiment, &look->reading, look->survey.now, look->elapsed);
    for (unsigned i = 0; grain != before && i < scheduler->worker_count; i++)
        if (scheduler->workers[i].sighting.is_subject)
            store_relaxed(&scheduler->workers[i].grain, (uint16_t)grain);
    look->wants_thief |= grain == GRAIN_FINE && look->reading.has_tasks;
}

/* A spare beyond the quota stays on duty only while it is the only lively worker, or is asleep and may be needed. */
static void assign_duties(Monitor *monitor, const Look *look)
{
    const Survey *survey = &look->survey;
    const Scheduler *scheduler = monitor->scheduler;
    const cml_time wait = cml_staffing_urgent_wait(survey->busy);
    bool needs_one = look->quota_stall >= wait;
    if (needs_one)
        monitor->needed_extras_at = survey->now;
    const bool all_are_stuck = survey->stall >= wait;
    bool may_linger = survey->now - monitor->needed_extras_at < SPARE_LINGER;
    for (unsigned i = scheduler->worker_count; i < load_relaxed(&scheduler->on_duty); i++) {
        Worker *spare = crew_member(scheduler, i);
        const bool is_lively = survey->now - spare->sighting.lively_at < wait;
        const bool is_asleep = load_relaxed(&spare->asleep);
        if (i < monitor->staffing.quota) {
            spare_assign(spare, DUTY_GENERAL);
        } else if (all_are_stuck || (needs_one && is_lively)) {
            needs_one = may_linger = false;
            spare_assign(spare, spare->is_general ? DUTY_GENERAL : DUTY_URGENT);
        } else {
            spare_assign(spare, may_linger && is_asleep ? DUTY_URGENT : DUTY_OVER);
            may_linger &= !is_asleep;
        }
    }
}

/* Returns a sleeper that has something to do, or NULL. */
static Worker *choose_sleeper(Scheduler *scheduler, const Look *look)
{
    const Survey *survey = &look->survey;
    LIST_FOR_EACH (link, &scheduler->sleepers) {
        Worker *sleeper = CONTAINER_OF(link, Worker, sleeper);
        /* A spare may have armed a timer on the wheel of a sleeper. */
        if (duty_of(sleeper) == DUTY_OVER ||
            (!sleeper->wheel.clock && wheel_wake_time(&sleeper->wheel) <= survey->now - MONITOR_PERIOD))
            return sleeper;
    }
    if (look->wants_thief && survey->idle_generals > 0 && load_relaxed(&scheduler->searching) == 0)
        return cml_sleepers_best(scheduler, DUTY_GENERAL);
    if ((survey->has_urgent && survey->general_stall > 0) || descriptors_are_neglected(scheduler, survey->now))
        return cml_sleepers_best(scheduler, DUTY_URGENT);
    return NULL;
}

static cml_time plan_next_look(Monitor *monitor, const Look *look)
{
    const Scheduler *scheduler = monitor->scheduler;
    const Survey *survey = &look->survey;
    /* While workers alternate between work and rest, the monitor keeps looking, so that they need not rouse it. */
    const bool is_active = look->sees_calls && monitor->saw_calls;
    monitor->saw_calls = look->sees_calls;
    const bool could_help = scheduler_has_spares(scheduler) || scheduler->worker_count > 1;
    if (look->needs_period || is_active || (could_help && (survey->has_tasks || survey->has_urgent)))
        return survey->now + MONITOR_PERIOD;
    const bool has_spares_on_duty = load_relaxed(&scheduler->on_duty) > scheduler->worker_count;
    const cml_time doze = survey->busy > 0 || has_spares_on_duty ? survey->now + LONGEST_DOZE : CML_FOREVER;
    /* A worker that a timer wakes then has no need to rouse the monitor. */
    return look->timers_due > survey->now ? MIN_OF(doze, time_after(look->timers_due, MONITOR_PERIOD)) : doze;
}

/* Returns the instant until which the monitor sleeps. A stuck worker that resumes during a look sees that a look is
 * due, and so does not rouse the monitor. The monitor therefore announces a long sleep first, and begins the sleep only
 * after one more look. */
static cml_time announce_next_look(Scheduler *scheduler, const Survey *survey, cml_time next)
{
    const cml_time soon = survey->now + MONITOR_PERIOD;
    perturb();
    const cml_time announced = atomic_exchange(&scheduler->monitor_looks_at, next);
    return survey->busy > 0 && announced <= soon ? MIN_OF(next, soon) : next;
}

/* Releases the mutex. */
static void wake_sleepers(Scheduler *scheduler, const Look *look)
{
    Worker *sleeper = choose_sleeper(scheduler, look);
    for (; sleeper && duty_of(sleeper) == DUTY_OVER; sleeper = choose_sleeper(scheduler, look)) {
        cml_sleepers_unlock_and_wake(scheduler, sleeper);
        pthread_mutex_lock(&scheduler->mutex);
    }
    cml_sleepers_unlock_and_wake(scheduler, sleeper);
}

/* Prefers a spare that is on duty and idle. */
static void call_extra(Scheduler *scheduler, Duty duty)
{
    pthread_mutex_lock(&scheduler->mutex);
    Worker *sleeper = cml_sleepers_best(scheduler, DUTY_URGENT);
    if (sleeper && duty_of(sleeper) == DUTY_URGENT)
        spare_assign(sleeper, duty);
    cml_sleepers_unlock_and_wake(scheduler, sleeper);
    if (!sleeper)
        cml_spares_call(scheduler, duty);
}

static void staff(Monitor *monitor, const Survey *survey)
{
    Scheduler *scheduler = monitor->scheduler;
    const Duty duty = cml_staffing_review(&monitor->staffing, survey);
    unsigned called = 0;
    while (survey->has_tasks && called < MOST_CALLED && load_relaxed(&scheduler->on_duty) < monitor->staffing.quota &&
           cml_spares_call(scheduler, DUTY_GENERAL))
        called++;
    if (called == 0 && duty != DUTY_OVER)
        call_extra(scheduler, duty);
}

/* Stamping revokes a busy worker's biases, so the monitor lets workers that switch threads stamp their own timers. */
static void stamp_neglected_timers(Scheduler *scheduler)
{
    for (unsigned i = 0; i < scheduler->worker_count; i++) {
        Worker *worker = &scheduler->workers[i];
        if (load_relaxed(&worker->wheel.has_unstamped) && load_relaxed(&worker->pace) <= PACE_STUCK)
            cml_wheel_stamp(&this_host()->locker, &worker->wheel);
    }
}

/* Returns the instant of the next look, or 0 once the scheduler stops. */
static cml_time look_and_act(Monitor *monitor)
{
    Scheduler *scheduler = monitor->scheduler;
    stamp_neglected_timers(scheduler);
    pthread_mutex_lock(&scheduler->mutex);
    if (scheduler->stopping) {
        pthread_mutex_unlock(&scheduler->mutex);
        return 0;
    }
    const cml_time now = clock_now();
    Look look = look_at_crew(monitor, now);
    run_experiment(monitor, &look);
    monitor->looked_at = now;
    assign_duties(monitor, &look);
    const cml_time next_sample = cml_meters_sample_delay(scheduler, now);
    const cml_time planned = plan_next_look(monitor, &look);
    const cml_time next = announce_next_look(scheduler, &look.survey, MIN_OF(planned, next_sample));
    wake_sleepers(scheduler, &look);
    if (scheduler_has_spares(scheduler))
        staff(monitor, &look.survey);
    return next;
}

/* Makes a roused monitor wait for one period. An immediate look would find the rousing worker stuck in its first
 * turn. */
static void begin_period(Monitor *monitor, uint32_t bell)
{
    const cml_time now = clock_now();
    monitor->saw_calls = now - monitor->looked_at < 2 * MONITOR_PERIOD;
    monitor->looked_at = now;
    cml_host_sleep(this_host(), &monitor->scheduler->monitor_bell, bell, now + MONITOR_PERIOD);
}

static void *monitor_main(void *arg)
{
    Scheduler *scheduler = arg;
    Monitor monitor = {.scheduler = scheduler, .experiment.grain = GRAIN_USUAL};
    cml_staffing_init(&monitor.staffing, scheduler->worker_count, scheduler->most_spares, sample_load, &monitor);
    cml_os_thread_name("cml-monitor");
    cml_os_thread_ask_for_promptness();
    for (;;) {
        const uint32_t bell = atomic_load(&scheduler->monitor_bell);
        const cml_time next = look_and_act(&monitor);
        if (next == 0)
            return NULL;
        cml_host_sleep(this_host(), &scheduler->monitor_bell, bell, next);
        if (atomic_load(&scheduler->monitor_bell) == bell + 1 && load_relaxed(&scheduler->monitor_looks_at) == 0)
            begin_period(&monitor, bell + 1);
    }
}

/* The monitor counts as unable to wake any thread, so the program's signal handlers must not run on it. */
int cml_monitor_start(Scheduler *scheduler)
{
    pthread_sigmask(SIG_SETMASK, NULL, &scheduler->signal_mask);
    return cml_os_thread_start_deaf(&scheduler->monitor, monitor_main, scheduler);
}

void cml_monitor_stop(Scheduler *scheduler)
{
    cml_scheduler_stop(scheduler);
    atomic_fetch_add(&scheduler->monitor_bell, 1);
    futex_wake(&scheduler->monitor_bell);
    pthread_join(scheduler->monitor, NULL);
}
