/* A message costs a few nanoseconds within a worker, and a hundred or more between two. So a thief first watches how
 * fast its victim makes calls.
 *
 * - Few calls: there is real work between them, or a blocking libc call. The thief steals, the slot included.
 * - Many calls: the ready threads may be talking to the running one, or only to each other. The thief can only find
 *   out by a trial. Threads that talk soon gather on one worker again, since a woken thread goes to its waker. The
 *   trial has paid if both workers stayed busy and made more calls than the victim did alone. Trials that do not pay
 *   become rarer. */
#include "scheduler/steal.h"

#include "platform/clock.h"
#include "platform/spin.h"
#include "scheduler/idle.h"

#define GLIMPSE CML_US(1)
#define WORK_PER_CALL 150 /* nanoseconds, from which stealing pays */
#define TRIAL_GLIMPSE CML_US(8)
#define SHORTEST_PAYING_TRIAL CML_US(50)
#define SHORTEST_TRIAL_INTERVAL CML_US(100)
#define LONGEST_TRIAL_INTERVAL CML_MS(16)
#define TIMER_GRACE CML_US(100) /* a worker that switches threads serves its own timers well within this */

static uint64_t calls_of(const Worker *worker)
{
    return load_relaxed(&load_relaxed(&worker->host)->calls);
}

static uint64_t rate_of(uint64_t calls, cml_time elapsed)
{
    return calls * CML_MS(1) / (uint64_t)MAX_OF(elapsed, 1);
}

/* Calls in a millisecond. Each look takes a cache line from the victim, so there are just two. */
static uint64_t measure_rate(const Worker *victim, cml_time duration)
{
    const uint64_t before = calls_of(victim);
    const cml_time began = clock_now();
    cml_time elapsed = 0;
    while ((elapsed = clock_now() - began) < duration)
        spin_pause(1);
    return rate_of(calls_of(victim) - before, elapsed);
}

static bool take_from(Host *host, Worker *victim, bool slot_too)
{
    List loot;
    list_init(&loot);
    cml_ready_steal(&host->locker, &victim->ready, slot_too, &loot);
    if (list_is_empty(&loot))
        return false;
    cml_ready_append(&host->locker, &host->worker->ready, &loot);
    return true;
}

static bool begin_trial(Host *host, Worker *victim)
{
    Worker *thief = host->worker;
    const uint64_t rate = measure_rate(victim, TRIAL_GLIMPSE);
    if (load_relaxed(&victim->ready.stealable) == 0 || !take_from(host, victim, false))
        return false;
    Trial trial = {victim, clock_now(), calls_of(thief) + calls_of(victim), rate};
    pthread_mutex_lock(&host->scheduler->mutex);
    thief->trial = trial;
    trial.partner = thief;
    victim->trial = trial;
    store_relaxed(&thief->is_on_trial, true);
    store_relaxed(&victim->is_on_trial, true);
    pthread_mutex_unlock(&host->scheduler->mutex);
    return true;
}

void cml_steal_judge_trial(Worker *worker)
{
    Scheduler *scheduler = worker->scheduler;
    if (!load_relaxed(&worker->is_on_trial))
        return;
    pthread_mutex_lock(&scheduler->mutex);
    const Trial trial = worker->trial;
    if (load_relaxed(&worker->is_on_trial)) {
        store_relaxed(&worker->is_on_trial, false);
        if (trial.partner->trial.partner == worker)
            store_relaxed(&trial.partner->is_on_trial, false);
        const cml_time now = clock_now();
        const uint64_t rate = rate_of(calls_of(worker) + calls_of(trial.partner) - trial.calls, now - trial.began);
        const bool paid =
            now - trial.began >= SHORTEST_PAYING_TRIAL && rate > trial.rate_before + trial.rate_before / 8;
        const cml_time longer = MAX_OF(2 * scheduler->trial_interval, SHORTEST_TRIAL_INTERVAL);
        scheduler->trial_interval = paid ? 0 : MIN_OF(longer, LONGEST_TRIAL_INTERVAL);
        store_relaxed(&scheduler->trial_at, now + scheduler->trial_interval);
        worker->spins = paid;
    }
    pthread_mutex_unlock(&scheduler->mutex);
}

static Found visit(Host *host, Worker *victim)
{
    const bool has_threads = load_relaxed(&victim->ready.stealable) > 0 || load_relaxed(&victim->ready.slot);
    const bool has_timers = wheel_is_due(&victim->wheel, TIMER_GRACE);
    if (!has_threads && !has_timers)
        return FOUND_NOTHING;

    if (measure_rate(victim, GLIMPSE) < CML_MS(1) / WORK_PER_CALL) {
        if (has_threads && take_from(host, victim, true)) {
            host->worker->spins = true;
            return FOUND_WORK;
        }
        if (!has_timers)
            return FOUND_NOTHING;
        cml_idle_serve_timers(host, &victim->wheel);
        return FOUND_WORK;
    }
    if (load_relaxed(&victim->ready.stealable) == 0)
        return FOUND_NOTHING;
    return clock_now() >= load_relaxed(&host->scheduler->trial_at) && begin_trial(host, victim) ? FOUND_WORK
                                                                                                : FOUND_CHATTER;
}

Found cml_steal(Host *host)
{
    const Scheduler *scheduler = host->scheduler;
    const unsigned count = scheduler->worker_count;
    Found found = FOUND_NOTHING;
    if (load_relaxed(&scheduler->awake) < 2)
        return found;
    const unsigned first = random_below(&host->random, count);
    for (unsigned i = 0; i < count && found != FOUND_WORK; i++) {
        Worker *victim = &scheduler->workers[(first + i) % count];
        if (victim != host->worker && load_acquire(&victim->host) && !load_relaxed(&victim->asleep)) {
            const Found here = visit(host, victim);
            found = MAX_OF(found, here);
        }
    }
    return found;
}
