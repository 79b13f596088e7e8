#include "thread/sweep.h"

#include "choice/tree.h"
#include "thread/roster.h"

/* Marks or settles a parked thread, under the thread's lock. Returns true if the thread is now settled. */
static bool visit(Green *green)
{
    Thread *thread = &green->thread;
    Task *task = &thread->task;
    if (!task->waiting || !context_is_saved(&thread->context))
        return false;
    const bool settles = task->detours & DETOUR_MARKED;
    const unsigned sightings = ++task->sightings;
    task->detours |= settles ? DETOUR_SETTLED : DETOUR_MARKED;
    perturb();
    if (settles || (sightings != 1 && (sightings & (sightings - 1)) == 0))
        cml_branch_release_stacks(thread, (char *)green);
    return settles;
}

/* Visits the first unswept thread, under the roster's lock. */
static void visit_first(Host *host, Worker *worker, Sweep *sweep)
{
    Green *green = CONTAINER_OF(list_pop(&worker->roster[ROSTER_UNSWEPT]), Green, roster_link);
    lock(&host->locker, &green->thread.lock, RANK_LEAF);
    const bool is_settled = visit(green);
    unlock(&host->locker, &green->thread.lock, RANK_LEAF);
    list_append(&worker->roster[is_settled ? ROSTER_SETTLED : ROSTER_LIVELY], &green->roster_link);
    sweep->has_unsettled |= !is_settled;
}

bool cml_sweep_step(Host *host, Sweep *sweep)
{
    Worker *worker = &host->scheduler->workers[sweep->worker];
    List *unswept = &worker->roster[ROSTER_UNSWEPT];
    lock(&host->locker, &worker->roster_lock, RANK_SOURCE);
    if (!sweep->is_in_roster)
        list_splice(unswept, &worker->roster[ROSTER_LIVELY]);
    if (!list_is_empty(unswept))
        visit_first(host, worker, sweep);
    sweep->is_in_roster = !list_is_empty(unswept);
    unlock(&host->locker, &worker->roster_lock, RANK_SOURCE);
    return sweep->is_in_roster || ++sweep->worker < host->scheduler->worker_count;
}

void cml_sweep_unsettle(Host *host, Thread *thread)
{
    Worker *worker = thread->worker;
    lock(&host->locker, &worker->roster_lock, RANK_SOURCE);
    list_append(&worker->roster[ROSTER_LIVELY], list_remove(&CONTAINER_OF(thread, Green, thread)->roster_link));
    unlock(&host->locker, &worker->roster_lock, RANK_SOURCE);
}
