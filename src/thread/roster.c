#include "thread/roster.h"

void cml_each_thread(Host *host, Run *run, void (*visit)(Host *host, Green *green, void *arg), void *arg)
{
    for (unsigned i = 0; i < run->scheduler.worker_count; i++) {
        Worker *worker = &run->scheduler.workers[i];
        lock(&host->locker, &worker->roster_lock, RANK_SOURCE);
        for (int list = 0; list < ROSTER_LISTS; list++)
            LIST_FOR_EACH (link, &worker->roster[list])
                visit(host, CONTAINER_OF(link, Green, roster_link), arg);
        unlock(&host->locker, &worker->roster_lock, RANK_SOURCE);
    }
}

static void cancel_one(Host *host, Green *green, void *woken)
{
    if (!is_part_of_call(&green->thread))
        cml_scope_cancel(host, &green->thread, &green->scope, woken);
}

void cml_cancel_all(Host *host, Run *run, List *woken)
{
    store_relaxed(&run->is_ending, true);
    perturb();
    cml_each_thread(host, run, cancel_one, woken);
}
