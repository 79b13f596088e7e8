#include "sched/glance.h"

#include "base/exceptions.h"
#include "sched/balance.h"
#include "sched/upkeep.h"
#include "sched/wake.h"

/* A glance may read the clock, which costs as much as a turn of ping-pong. */
enum { TURNS_PER_GLANCE = 16 };

/* A poll that finds this many threads was worth its cost, and more threads may be ready. */
enum { RICH_POLL = 32 };

/* Whether to postpone a poll because the previous poll's threads have yet to run. Descriptors can wait in the kernel
 * just as well, and a long list of urgent threads would delay timers and the heirs of mutexes. A flood of other urgent
 * threads cannot postpone a poll twice. */
static bool is_digesting_poll(const Worker *worker)
{
    const Ready *ready = &worker->ready;
    return load_relaxed(&ready->urgent_count) >= RICH_POLL &&
           ready_departures(ready) - worker->departures_at_poll < worker->urgent_at_poll;
}

static void poll_if_due(Host *host, Poller *poller)
{
    Worker *worker = host->worker;
    if (is_digesting_poll(worker))
        return;
    const cml_time now = clock_now();
    if (now < worker->poll_at || load_relaxed(&host->scheduler->polling))
        return;
    List woken;
    list_init(&woken);
    const uint32_t before = load_relaxed(&worker->ready.urgent_count);
    poller->poll(poller, host, 0, &woken);
    cml_wake_urgent(host, &woken);
    worker->urgent_at_poll = load_relaxed(&worker->ready.urgent_count);
    worker->departures_at_poll = ready_departures(&worker->ready);
    if (worker->urgent_at_poll < before + RICH_POLL)
        worker_note_poll(worker, now);
}

static void answer_monitor(Host *host)
{
    Worker *worker = host->worker;
    store_relaxed(&worker->is_prompted, false);
    cml_sleepers_rouse_monitor(host->scheduler, clock_now());
    if (load_relaxed(&worker->resting))
        return;
    cml_balance_share(host);
    if (load_relaxed(&worker->pace) != PACE_FAST && !host->scheduler->must_replay)
        cml_ready_rotate(&host->locker, &worker->ready);
}

static void plan_glance(Worker *worker)
{
    const bool sees_every_switch = worker->observer || worker_sends_threads_away(worker);
    const uint64_t due = sees_every_switch ? 0 : load_relaxed(&worker->switches) + TURNS_PER_GLANCE;
    store_relaxed(&worker->glance_at, due);
    store_relaxed(&worker->detour_at, exceptions_exist() ? 0 : due);
}

void cml_worker_glance(Host *host)
{
    Worker *worker = host->worker;
    Scheduler *scheduler = host->scheduler;
    if (unlikely(duty_of(worker) == DUTY_OVER)) {
        cml_sleepers_hand_back(host);
        plan_glance(worker);
        return;
    }
    if (worker_has_mail(worker))
        cml_sleepers_collect_mail(host);
    if (wheel_is_due(host->wheel, 0))
        cml_wake_timers(host, host->wheel);
    Poller *poller = load_acquire(&scheduler->poller);
    if (poller)
        poll_if_due(host, poller);
    const bool is_prompted = load_relaxed(&worker->is_prompted);
    if (unlikely(is_prompted))
        answer_monitor(host);
    if (load_relaxed(&host->calls) >= worker->balance.review_at)
        cml_balance_review(host);
    if (load_relaxed(&worker->ready.urgent_count) > 1)
        note_stealable(worker);
    if (unlikely(is_prompted || load_relaxed(&worker->resting) || (!scheduler->has_monitor && ++worker->glances == 0)))
        cml_upkeep_do(host);
    plan_glance(worker);
}

void cml_worker_glance_at_switch(Host *host)
{
    if (unlikely(host->worker->observer))
        host->scheduler->observer_hooks->divert(host);
    else
        cml_worker_glance(host);
}
