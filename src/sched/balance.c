/* A message costs a few nanoseconds within a worker, and a hundred or more between two workers. So a thief first
 * measures how fast its victim makes calls.
 *
 * - Few calls: the victim does real work between calls, or blocks in libc. The thief steals, even from the slot.
 * - Many calls: the ready threads may communicate with the running thread, or only with each other. The thief finds out
 *   by stealing on trial. Threads that communicate soon gather on one worker again, since a woken thread goes to its
 *   waker. The trial succeeds if both workers stay busy and make more calls than the victim did alone. Each failure
 *   makes trials rarer.
 *
 * Threads that share a buffer do not gather by themselves. So a worker sends its threads to another worker if it makes
 * many calls, often takes over that worker's locks, and does less than half as much as a lone worker would. */
#include "sched/balance.h"

#include "base/spin.h"
#include "os/clock.h"
#include "os/threads.h"
#include "sched/wake.h"

#define GLIMPSE CML_US(1)                /* long enough to tell real work from mere messaging */
#define BRIEF_GLIMPSE (GLIMPSE / 3)      /* only confirms the monitor's finding; costs less than a short job */
#define TRIAL_GLIMPSE CML_US(8)          /* long enough to measure the rate that a trial must beat */
#define SHORTEST_PAYING_TRIAL CML_US(25) /* a shorter separation does not repay moving the threads */
#define SHORTEST_TRIAL_INTERVAL CML_US(50)
#define LONGEST_TRIAL_INTERVAL CML_MS(16) /* keeps failed trials under a hundredth of the time */
#define TIMER_GRACE CML_US(100)           /* a worker that switches threads serves its own timers well within this */

enum {
    CALLS_PER_REVIEW = USUAL_OR_PERTURBED(8192, 16), /* some tens of microseconds of messaging */
    SHARING_TAKEOVERS = USUAL_OR_PERTURBED(8, 1),    /* per review; fewer cost too little to act on */
    GATHERING_TURNS = 32,                            /* enough for waiting threads to be woken and sent too */
    MOST_STOLEN = 256,                               /* bounds the time for which the victim's queue is locked */
    ODD_TASK_PERIOD = 4, /* every nth comparison of queues moves the odd task, to even out the load over time */
};

static bool is_slow(const Worker *worker, uint64_t rate)
{
    return rate * load_relaxed(&worker->grain) < CML_MS(1);
}

static uint64_t calls_of(const Worker *worker)
{
    return load_relaxed(&load_relaxed(&worker->host)->calls);
}

static uint64_t rate_of(uint64_t calls, cml_time elapsed)
{
    return calls * CML_MS(1) / (uint64_t)MAX_OF(elapsed, 1);
}

/* Returns the victim's calls per millisecond. Each read takes a cache line from the victim, so there are only two. */
static uint64_t measure_rate(const Worker *victim, cml_time duration)
{
    const uint64_t before = calls_of(victim);
    const cml_time began = clock_now();
    cml_time elapsed = 0;
    while ((elapsed = clock_now() - began) < duration)
        spin_pause(1);
    return rate_of(calls_of(victim) - before, elapsed);
}

static uint32_t half_of(uint32_t count)
{
    return MIN_OF((count + 1) / 2, MOST_STOLEN);
}

/* No thread may be pinned to a spare, so a spare posts a pinned newborn to the regular workers. Returns true if the
 * task was posted. */
static bool pass_on_if_pinned(Host *host, Task *task)
{
    if (!is_spare(host->worker) || task->kind != TASK_NEWBORN || !CONTAINER_OF(task, Newborn, task)->pinned)
        return false;
    cml_sleepers_post_pinned(host->scheduler, CONTAINER_OF(task, Newborn, task));
    return true;
}

static bool take_from(Host *host, Worker *victim, uint32_t most, bool slot_too)
{
    List urgent;
    List loot;
    List kept;
    list_init(&urgent);
    list_init(&loot);
    list_init(&kept);
    perturb();
    cml_ready_steal(&host->locker, &victim->ready, most, slot_too, &urgent, &loot);
    if (list_is_empty(&urgent) && list_is_empty(&loot))
        return false;
    if (!list_is_empty(&urgent))
        cml_ready_append_urgent(&host->locker, &host->worker->ready, &urgent);
    while (is_spare(host->worker) && !list_is_empty(&loot)) {
        List *link = list_pop(&loot);
        if (!pass_on_if_pinned(host, CONTAINER_OF(link, Task, link)))
            list_append(&kept, link);
    }
    list_splice(&kept, &loot);
    perturb();
    cml_ready_append(&host->locker, &host->worker->ready, &kept);
    add_relaxed(&host->worker->steals, 1);
    return true;
}

static bool take_half(Host *host, Worker *victim, bool slot_too)
{
    return take_from(host, victim, half_of(load_relaxed(&victim->ready.stealable)), slot_too);
}

/* The threads stay urgent, so that a spare is called for them if the caller gets stuck too. */
static bool take_urgent_from(Host *host, Worker *victim)
{
    const uint32_t count = load_relaxed(&victim->ready.urgent_count);
    List loot;
    list_init(&loot);
    if (count > 0)
        cml_ready_steal_urgent(&host->locker, &victim->ready, half_of(count), &loot);
    if (list_is_empty(&loot))
        return false;
    perturb();
    cml_ready_append_urgent(&host->locker, &host->worker->ready, &loot);
    add_relaxed(&host->worker->steals, 1);
    return true;
}

/* Steals the thread that was woken last, or else the task that would wait longest, and runs that task next. */
static bool take_one_from(Host *host, Worker *victim)
{
    Task *task = ready_seems_stealable(&victim->ready) ? cml_ready_steal_one(&host->locker, &victim->ready) : NULL;
    if (!task || pass_on_if_pinned(host, task))
        return false;
    cml_ready_prepend(&host->locker, &host->worker->ready, task);
    add_relaxed(&host->worker->steals, 1);
    return true;
}

static bool serve_timers_of(Host *host, Worker *victim, cml_time grace)
{
    if (!wheel_is_due(&victim->wheel, grace))
        return false;
    cml_wake_timers(host, &victim->wheel);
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

static bool beats_solo(const Balance *balance, uint64_t rate)
{
    return balance->solo_rate > 0 && rate > balance->solo_rate + balance->solo_rate / 8;
}

static void put_off_trials(Worker *victim)
{
    const cml_time longer = MAX_OF(4 * load_relaxed(&victim->trial_interval), SHORTEST_TRIAL_INTERVAL);
    const cml_time interval = MIN_OF(longer, LONGEST_TRIAL_INTERVAL);
    store_relaxed(&victim->trial_interval, interval);
    store_relaxed(&victim->trial_at, clock_now() + interval);
}

/* The trial counts as failed until it is seen to pay. */
static bool begin_trial(Host *host, Worker *victim, uint64_t rate)
{
    if (load_relaxed(&victim->ready.stealable) == 0 || !take_half(host, victim, false))
        return false;
    put_off_trials(victim);
    Balance *balance = &host->worker->balance;
    balance->solo_rate = rate;
    balance->victim = victim;
    balance->victim_calls = calls_of(victim);
    return true;
}

static void judge_trial(Host *host, cml_time elapsed)
{
    Balance *balance = &host->worker->balance;
    Worker *victim = balance->victim;
    const uint64_t calls = load_relaxed(&host->calls) - balance->calls + calls_of(victim) - balance->victim_calls;
    balance->victim = NULL;
    host->worker->spins = elapsed >= SHORTEST_PAYING_TRIAL && beats_solo(balance, rate_of(calls, elapsed));
    if (host->worker->spins)
        worker_allow_trials(victim);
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

/* Threads move only to a worker with a lower number, so that two workers cannot swap their threads. */
static Worker *earlier_rival(const Host *host)
{
    for (unsigned i = 0; i < MIN_OF(host->worker->number, host->scheduler->worker_count); i++) {
        Worker *worker = &host->scheduler->workers[i];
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
        const bool may_gather = load_relaxed(&worker->grain) == GRAIN_COARSE || !beats_solo(balance, 2 * rate);
        store_relaxed(&worker->shares_locks, shares);
        if (shares && !is_slow(worker, rate) && may_gather && (balance->gathering_at = earlier_rival(host)))
            balance->gathering_turns = GATHERING_TURNS;
    }
    if (balance->gathering_turns == 0 || --balance->gathering_turns == 0) {
        cml_balance_begin_period(host);
        return;
    }
    List threads;
    list_init(&threads);
    perturb();
    cml_ready_steal_all(&host->locker, &worker->ready, &threads);
    if (!list_is_empty(&threads))
        cml_sleepers_give(host, balance->gathering_at, &threads);
}

static bool may_try(const Worker *victim)
{
    return load_relaxed(&victim->ready.stealable) > 0 && load_relaxed(&victim->grain) != GRAIN_COARSE &&
           clock_now() >= load_relaxed(&victim->trial_at);
}

/* Asks for nudges after a useful steal, and returns true. The next steal is likely to be useful too, though the stolen
 * thread's reply may use up one nudge first.
 *
 * On a busy machine, however, a thief may wake on its nudger's core, and the victim then only seems slow. More nudges
 * would pass communicating threads back and forth on that core. */
static bool note_real_work(Host *host, Worker *victim)
{
    const int nudger_core = host->worker->nudger_core;
    host->worker->nudger_core = -1;
    if (nudger_core >= 0 && nudger_core == cml_os_thread_core())
        return true;
    host->worker->spins = true;
    worker_want_nudges(victim, NUDGE_TWICE);
    worker_want_nudges(host->worker, NUDGE_TWICE);
    return true;
}

/* A spare that is called for a stuck worker takes only one task. The spare may get stuck too, and would then strand any
 * other tasks that it had taken. */
static bool take_ordinary_from(Host *host, Worker *victim)
{
    if (is_spare(host->worker) && load_relaxed(&victim->pace) == PACE_STUCK)
        return take_one_from(host, victim);
    return take_half(host, victim, true);
}

static bool visit(Host *host, Worker *victim)
{
    const bool has_threads = ready_seems_stealable(&victim->ready);
    if (!has_threads && !wheel_is_due(&victim->wheel, TIMER_GRACE))
        return false;

    /* A full glimpse also gives a victim that is about to block the time to run the thread in its slot. */
    const Pace pace = load_relaxed(&victim->pace);
    const bool is_promising = pace == PACE_SLOW && load_relaxed(&victim->ready.stealable) > 0;
    const bool seems_slow = is_slow(victim, measure_rate(victim, is_promising ? BRIEF_GLIMPSE : GLIMPSE));
    /* A worker that has been fast for a whole period may only have been interrupted during the glimpse. */
    if (!seems_slow || pace == PACE_FAST) {
        if (!seems_slow && !may_try(victim))
            return false;
        const uint64_t rate = measure_rate(victim, TRIAL_GLIMPSE);
        if (!is_slow(victim, rate))
            return may_try(victim) && begin_trial(host, victim, rate);
    }
    if (has_threads && (take_urgent_from(host, victim) || take_ordinary_from(host, victim)))
        return note_real_work(host, victim);
    return serve_timers_of(host, victim, TIMER_GRACE);
}

static bool is_at_work(const Host *host, const Worker *victim)
{
    return victim != host->worker && load_acquire(&victim->host) && !load_relaxed(&victim->asleep);
}

/* Visits the other workers that are awake, starting at a random worker, until a visit returns true. */
static bool visit_crew(Host *host, bool (*visit_one)(Host *host, Worker *victim))
{
    const unsigned count = load_acquire(&host->scheduler->on_duty);
    const unsigned first = random_below(&host->random, count);
    for (unsigned i = 0; i < count; i++) {
        Worker *victim = crew_member(host->scheduler, (first + i) % count);
        if (is_at_work(host, victim) && visit_one(host, victim))
            return true;
    }
    return false;
}

/* A thread in a stuck worker's slot was meant to run at once, so it counts as urgent too. */
static bool visit_for_urgent(Host *host, Worker *victim)
{
    const bool is_stranded = load_relaxed(&victim->pace) == PACE_STUCK && load_relaxed(&victim->ready.slot);
    return take_urgent_from(host, victim) || (is_stranded && take_from(host, victim, 0, true));
}

/* A spare first looks for newly due work, since the threads behind a stuck worker may get stuck in the same way. */
static bool steal_as_spare(Host *host)
{
    Scheduler *scheduler = host->scheduler;
    for (unsigned i = 0; i < scheduler->worker_count; i++)
        if (serve_timers_of(host, &scheduler->workers[i], 0))
            return true;
    return visit_crew(host, duty_of(host->worker) == DUTY_GENERAL ? visit : visit_for_urgent);
}

bool cml_steal(Host *host)
{
    if (is_spare(host->worker))
        return steal_as_spare(host);
    return load_relaxed(&host->scheduler->awake) > 1 && visit_crew(host, visit);
}

/* Moves enough tasks to make the two queues equally long. */
static void even_out(Host *host, Worker *victim)
{
    const uint32_t own = load_relaxed(&host->worker->ready.stealable);
    const uint32_t other = load_relaxed(&victim->ready.stealable);
    const bool takes_odd_task = ++host->worker->balance.shares % ODD_TASK_PERIOD == 0;
    const uint32_t count = other > own ? (other - own + takes_odd_task) / 2 : 0;
    if (count > 0)
        take_from(host, victim, MIN_OF(count, MOST_STOLEN), false);
}

void cml_balance_share(Host *host)
{
    const Scheduler *scheduler = host->scheduler;
    const unsigned count = load_acquire(&scheduler->on_duty);
    if (count == 1 || worker_sends_threads_away(host->worker))
        return;
    if (load_relaxed(&host->worker->grain) == GRAIN_COARSE)
        host->worker->balance.review_at = 0;
    Worker *victim = crew_member(scheduler, random_below(&host->random, count - 1));
    if (victim == host->worker)
        victim = crew_member(scheduler, count - 1);
    if (!is_at_work(host, victim))
        return;

    const Pace pace = load_relaxed(&victim->pace);
    if (pace == PACE_STUCK) {
        serve_timers_of(host, victim, TIMER_GRACE);
        take_urgent_from(host, victim);
    }
    if (duty_of(host->worker) != DUTY_GENERAL)
        return;
    if (pace == PACE_STUCK)
        take_one_from(host, victim);
    if (pace == PACE_STUCK || pace == PACE_SLOW || (load_relaxed(&victim->gives_way) && may_try(victim)))
        even_out(host, victim);
}

void cml_balance_fetch(Host *host, unsigned number, const Thread *thread)
{
    Worker *worker = host->worker;
    if (number >= host->scheduler->worker_count || duty_of(worker) != DUTY_GENERAL || worker->observer)
        return;
    Task *task = cml_ready_steal_wanted(&host->locker, &host->scheduler->workers[number].ready, &thread->task);
    if (task)
        ready_hand_off(&host->locker, &worker->ready, task);
}
