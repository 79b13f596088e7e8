#include "sched/glance.h"

#include "base/exceptions.h"
#include "sched/balance.h"
#include "sched/supply.h"
#include "sched/wake.h"

#define POLL_PERIOD CML_US(500) /* while every worker is busy */

enum { TURNS_PER_GLANCE = 16 };

/* Polls without sleeping, if nobody has polled for a while. */
static void poll_if_due(Host *host, Poller *poller)
{
    Scheduler *scheduler = host->scheduler;
    const cml_time now = clock_now();
    if (now - load_relaxed(&scheduler->polled_at) < POLL_PERIOD || load_relaxed(&scheduler->polling))
        return;
    store_relaxed(&scheduler->polled_at, now);
    List woken;
    list_init(&woken);
    poller->poll(poller, host, 0, &woken);
    wake_all(host, &woken);
}

void cml_worker_glance(Host *host)
{
    Worker *worker = host->worker;
    Scheduler *scheduler = host->scheduler;
    if (likely(!worker->observer)) {
        /* Where there is C++, every park comes this way, to look for exceptions in flight. */
        const bool is_due = worker->until_glance == 0;
        worker_plan_glance(worker, exceptions_exist() ? 1 : TURNS_PER_GLANCE);
        if (exceptions_exist() && is_due && load_relaxed(&worker->switches) % TURNS_PER_GLANCE != 0)
            return;
    } else if (worker->until_glance == 0) {
        worker_plan_glance(worker, 1);
        scheduler->observer_hooks->divert(host);
        return;
    }
    if (load_relaxed(&scheduler->inbox.has_mail) || load_relaxed(&worker->inbox.has_mail))
        cml_sleepers_collect_mail(host);
    if (wheel_is_due(&worker->wheel, 0))
        cml_wake_timers(host, &worker->wheel);
    Poller *poller = load_acquire(&scheduler->poller);
    if (poller)
        poll_if_due(host, poller);
    if (load_relaxed(&host->calls) >= worker->balance.review_at)
        cml_balance_review(host);
    const cml_time trim_at = load_relaxed(&scheduler->trim_at);
    if (unlikely(trim_at != CML_FOREVER) && trim_at <= clock_now())
        cml_supply_trim(scheduler);
}
