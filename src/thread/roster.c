#include "thread/roster.h"

static void visit_lists(Host *host, Run *run, int first_list, ThreadVisitor *visit, void *arg)
{
    for (unsigned i = 0; i < run->scheduler.worker_count; i++) {
        Worker *worker = &run->scheduler.workers[i];
        lock(&host->locker, &worker->roster_lock, RANK_SOURCE);
        for (int list = first_list; list < ROSTER_LISTS; list++)
            LIST_FOR_EACH (link, &worker->roster[list])
                visit(host, CONTAINER_OF(link, Green, roster_link), arg);
        unlock(&host->locker, &worker->roster_lock, RANK_SOURCE);
    }
}

void cml_each_thread(Host *host, Run *run, ThreadVisitor *visit, void *arg)
{
    visit_lists(host, run, ROSTER_SETTLED, visit, arg);
}

void cml_each_unsettled_thread(Host *host, Run *run, ThreadVisitor *visit, void *arg)
{
    visit_lists(host, run, ROSTER_UNSWEPT, visit, arg);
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
