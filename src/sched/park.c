#include "sched/park.h"

#include "os/futex.h"
#include "sched/supply.h"
#include "sched/wake.h"

void cml_park_with_exceptions(Host *host)
{
    const Exceptions exceptions = exceptions_take(host->exceptions);
    Thread *self = host->current;
    context_switch(&self->context, next_context(host));
    exceptions_put_back(this_host()->exceptions, exceptions);
}

INLINE Context *enter_newborn(Host *host, Task *task)
{
    Worker *worker = host->worker;
    Newborn *newborn = CONTAINER_OF(task, Newborn, task);
    char *stack = newborn_bind_stack(worker, newborn);
    worker->starting_newborn = newborn;
    worker->starting_stack = stack;
    context_prepare(&worker->starting, host->scheduler->hooks->thread_entry,
                    SANITIZED ? stack_bottom(newborn->stacks, stack) : NULL, stack);
    IF_THREAD_SANITIZER(fiber_enter(newborn->fiber));
    return &worker->starting;
}

Context *cml_worker_prepare(Host *host, Task *task)
{
    Worker *worker = host->worker;
    if (task && task->kind == TASK_NEWBORN)
        return enter_newborn(host, task);
    /* A woken thread may not have left its stack yet. Waiting here could deadlock, since that thread may be the caller,
     * or may be waiting for the caller in the same way. So the worker's loop waits, and also handles detours. */
    worker->next = task;
    fiber_enter(worker->fiber);
    return &worker->loop;
}

void cml_give_way(Host *host, bool is_cut_short)
{
    if (host->worker) {
        Thread *self = host->current;
        const bool is_observed = host->worker->observer != NULL; /* if so, the loop glances instead */
        if (!is_observed)
            cml_worker_glance(host);
        const bool must_go = is_observed || worker_sends_threads_away(host->worker);
        add_relaxed(&host->worker->turns_given, 1);
        Ready *ready = &host->worker->ready;
        if ((is_cut_short && cml_ready_reprieve(&host->locker, ready, &self->task)) ||
            cml_ready_go_behind(&host->locker, ready, &self->task, must_go)) {
            park_green(host, self);
            return;
        }
    }
    host_begin_turn(host);
}

Context *cml_thread_exit(Host *host, StackPool *pool, char *stack)
{
    Worker *worker = host->worker;
    step_relaxed(&worker->ended, 1);
    host->current = NULL;
    if (unlikely(worker_count_switch(worker)) && worker_must_glance(worker))
        cml_worker_glance_at_switch(host);
    /* The next thread may even start on this very stack. */
    if (likely(!SANITIZED && stack_cache(host, pool, stack))) {
        Task *task = begin_next_turn(host);
        return task && task->kind == TASK_NEWBORN ? enter_newborn(host, task) : enter_task(host, task);
    }

    if (is_annex(pool))
        cml_guard_pass(cml_stacks_guard_of(pool, stack), &cml_guard_keeper);
    worker->left_pool = pool;
    worker->left_stack = stack;
    void *fiber = fiber_current();
    fiber_enter(worker->fiber);
    fiber_free(fiber);
    return &worker->loop;
}

bool cml_park_outside(Host *host, cml_time deadline)
{
    _Atomic uint32_t *state = &host->wake_state;
    if (!host->patience.is_spent) {
        cml_patience_begin(&host->patience, MAX_OF(deadline, 0));
        while (load_relaxed(state) != OUTSIDE_WOKEN && cml_patience_wait(&host->patience, 1)) {
        }
    }
    host->patience.is_spent = false;
    uint32_t seen = load_acquire(state);
    perturb();
    if (seen == OUTSIDE_ASLEEP ||
        (seen == OUTSIDE_AWAKE && atomic_compare_exchange_strong(state, &seen, OUTSIDE_ASLEEP))) {
        host_note_wait(host, true);
        locker_sleep(&host->locker);
        bool in_time = true;
        while (in_time && load_acquire(state) == OUTSIDE_ASLEEP)
            in_time = futex_wait(state, OUTSIDE_ASLEEP, deadline);
        locker_wake(&host->locker);
        host_note_wait(host, false);
        if (!in_time)
            return false;
    }
    perturb();
    store_relaxed(state, OUTSIDE_AWAKE);
    host_begin_turn(host);
    return true;
}
