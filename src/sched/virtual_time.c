#include "sched/virtual_time.h"

cml_time cml_virtual_next_stop(const Scheduler *scheduler)
{
    cml_time stop = CML_FOREVER;
    int64_t holds = 0;
    for (unsigned i = 0; i < scheduler->worker_count; i++) {
        const Worker *worker = &scheduler->workers[i];
        holds += worker->clock_holds;
        if (load_relaxed(&worker->wheel.armed) > 0)
            stop = MIN_OF(stop, load_relaxed(&worker->wheel.next_due));
    }
    return holds == 0 ? stop : CML_FOREVER;
}

void cml_virtual_advance(Host *host, cml_time stop, List *woken)
{
    Scheduler *scheduler = host->scheduler;
    Poller *poller = load_acquire(&scheduler->poller);
    if (poller)
        poller->poll(poller, host, 0, woken);
    if (!list_is_empty(woken))
        return;
    store_relaxed(&scheduler->virtual_clock, MAX_OF(load_relaxed(&scheduler->virtual_clock), stop));
    for (unsigned i = 0; i < scheduler->worker_count; i++)
        if (wheel_is_due(&scheduler->workers[i].wheel, 0))
            cml_wheel_serve(&host->locker, &scheduler->workers[i].wheel, woken);
}
