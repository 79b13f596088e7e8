/* A message costs a few nanoseconds within a worker, and a hundred or more between two. So a thief first watches how
 * fast its victim makes calls.
 *
 * - Few calls: there is real work between them, or a blocking libc call. The thief steals, the slot included.
 * - Many calls: the ready threads may be talking to the running one, or only to each other. The thief can only find
 *   out by a trial. Threads that talk soon gather on one worker again, since a woken thread goes to its waker. The
 *   trial has paid if both workers stayed busy and made more calls than the victim did alone. Trials that do not pay
 *   become rarer.
 *
 * Threads that share a buffer do not gather by themselves. A worker that makes many calls, often takes a lock over from
 * another worker, and gets less than half as much done as one would alone, sends its threads there. */
#include "sched/balance.h"

#include "base/spin.h"
#include "os/clock.h"
#include "sched/wake.h"

#define GLIMPSE CML_US(1)
#define WORK_PER_CALL USUAL_OR_PERTURBED(150, 600) /* nanoseconds, from which stealing pays */
#define TRIAL_GLIMPSE CML_US(8)
#define SHORTEST_PAYING_TRIAL CML_US(25)
#define SHORTEST_TRIAL_INTERVAL CML_US(50)
#define LONGEST_TRIAL_INTERVAL CML_MS(16)
#define TIMER_GRACE CML_US(100) /* a worker that switches threads serves its own timers well within this */

enum {
    CALLS_PER_REVIEW = USUAL_OR_PERTURBED(8192, 16),
    SHARING_TAKEOVERS = USUAL_OR_PERTURBED(8, 1),
    GATHERING_TURNS = 32
};

static bool is_slow(uint64_t rate)
{
    return rate < CML_MS(1) / WORK_PER_CALL;
}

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
    perturb();
    cml_ready_steal(&host->locker, &victim->ready, slot_too, &loot);
    if (list_is_empty(&loot))
        return false;
    perturb();
    cml_ready_append(&host->locker, &host->worker->ready, &loot);
    add_relaxed(&host->worker->steals, 1);
    return true;
}

void cml_balance_begin_period(Host *host)
{
    Balance *balance = &host->worker->balance;
    if (host->scheduler->worker_count == 1)
        return;
    balance->since = clock_now();
    balance->calls = load_relaxed(&host->calls);
    balance->takeovers = host->locker.takeovers;
    balance->review_at = balance->calls + CALLS_PER_REVIEW;
}

static bool beats_solo(const Scheduler *scheduler, uint64_t rate)
{
    const uint64_t solo = load_relaxed(&scheduler->solo_rate);
    return solo > 0 && rate > solo + solo / 8;
}

/* The trial counts as failed until it is seen to pay. */
static bool begin_trial(Host *host, Worker *victim, uint64_t rate)
{
    Scheduler *scheduler = host->scheduler;
    if (load_relaxed(&victim->ready.stealable) == 0 || !take_from(host, victim, false))
        return false;
    const cml_time longer = MAX_OF(4 * load_relaxed(&scheduler->trial_interval), SHORTEST_TRIAL_INTERVAL);
    const cml_time interval = MIN_OF(longer, LONGEST_TRIAL_INTERVAL);
    store_relaxed(&scheduler->trial_interval, interval);
    store_relaxed(&scheduler->trial_at, clock_now() + interval);
    store_relaxed(&scheduler->solo_rate, rate);
    host->worker->balance.victim = victim;
    host->worker->balance.victim_calls = calls_of(victim);
    return true;
}

static void judge_trial(Host *host, cml_time elapsed)
{
    Balance *balance = &host->worker->balance;
    const uint64_t calls =
        load_relaxed(&host->calls) - balance->calls + calls_of(balance->victim) - balance->victim_calls;
    balance->victim = NULL;
    host->worker->spins = elapsed >= SHORTEST_PAYING_TRIAL && beats_solo(host->scheduler, rate_of(calls, elapsed));
    if (host->worker->spins) {
        store_relaxed(&host->scheduler->trial_interval, 0);
        store_relaxed(&host->scheduler->trial_at, 0);
    }
}

void cml_balance_end_period(Host *host)
{
    Balance *balance = &host->worker->balance;
    if (balance->gathering_turns > 0)
        host->worker->spins = false;
    balance->gathering_turns = 0;
    balance->review_at = UINT64_MAX;
    if (balance->victim)
        judge_trial(host, clock_now() - balance->since);
}

/* Threads move only to a worker that comes earlier, so that two cannot swap theirs. */
static Worker *earlier_rival(const Host *host)
{
    for (Worker *worker = host->scheduler->workers; worker != host->worker; worker++) {
        const Host *other = load_relaxed(&worker->host);
        if (other && &other->locker == host->locker.rival)
            return load_relaxed(&worker->asleep) ? NULL : worker;
    }
    return NULL;
}

void cml_balance_review(Host *host)
{
    Worker *worker = host->worker;
    Balance *balance = &worker->balance;
    if (balance->gathering_turns == 0) {
        const cml_time elapsed = clock_now() - balance->since;
        const uint64_t rate = rate_of(load_relaxed(&host->calls) - balance->calls, elapsed);
        if (balance->victim)
            judge_trial(host, elapsed);
        const bool shares = host->locker.takeovers - balance->takeovers >= SHARING_TAKEOVERS;
        if (shares && !is_slow(rate) && !beats_solo(host->scheduler, 2 * rate) &&
            (balance->gathering_at = earlier_rival(host)))
            balance->gathering_turns = GATHERING_TURNS;
    }
    if (balance->gathering_turns == 0 || --balance->gathering_turns == 0) {
        cml_balance_begin_period(host);
        return;
    }
    List threads;
    list_init(&threads);
    perturb();
    cml_ready_steal(&host->locker, &worker->ready, true, &threads);
    if (!list_is_empty(&threads))
        cml_sleepers_give(host, balance->gathering_at, &threads);
    worker_plan_glance(worker, 1);
}

static Found visit(Host *host, Worker *victim)
{
    const bool has_threads = load_relaxed(&victim->ready.stealable) > 0 || load_relaxed(&victim->ready.slot);
    const bool has_timers = wheel_is_due(&victim->wheel, TIMER_GRACE);
    if (!has_threads && !has_timers)
        return FOUND_NOTHING;

    uint64_t rate = measure_rate(victim, GLIMPSE);
    const bool may_try =
        load_relaxed(&victim->ready.stealable) > 0 && clock_now() >= load_relaxed(&host->scheduler->trial_at);
    if (!is_slow(rate) && may_try)
        rate = measure_rate(victim, TRIAL_GLIMPSE);
    if (!is_slow(rate)) {
        if (may_try && begin_trial(host, victim, rate))
            return FOUND_WORK;
        return load_relaxed(&victim->ready.stealable) > 0 ? FOUND_CHATTER : FOUND_NOTHING;
    }
    if (has_threads && take_from(host, victim, true)) {
        host->worker->spins = true;
        return FOUND_WORK;
    }
    if (!has_timers)
        return FOUND_NOTHING;
    cml_wake_timers(host, &victim->wheel);
    return FOUND_WORK;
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
