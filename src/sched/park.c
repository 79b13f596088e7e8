#include "sched/park.h"

#include "base/spin.h"
#include "debug/observer.h"
#include "os/futex.h"
#include "sched/balance.h"
#include "sched/idle.h"
#include "sched/supply.h"
#include "sched/wake.h"

enum { TURNS_PER_GLANCE = 16 };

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
        cml_observer_divert(host);
        return;
    }
    if (load_relaxed(&scheduler->inbox.has_mail) || load_relaxed(&worker->inbox.has_mail))
        cml_idle_collect_mail(host);
    if (wheel_is_due(&worker->wheel, 0))
        cml_idle_serve_timers(host, &worker->wheel);
    Poller *poller = load_acquire(&scheduler->poller);
    if (poller)
        cml_idle_poll(host, poller);
    if (load_relaxed(&host->calls) >= worker->balance.review_at)
        cml_steal_review(host);
    const cml_time trim_at = load_relaxed(&scheduler->trim_at);
    if (unlikely(trim_at != CML_FOREVER) && trim_at <= clock_now())
        cml_supply_trim(scheduler);
}

bool cml_park_with_exceptions(Host *host)
{
    const Exceptions exceptions = exceptions_take();
    if (likely(exceptions_are_empty(exceptions)))
        return false;
    Thread *self = host->current;
    context_switch(&self->context, next_context(host));
    exceptions_put_back(exceptions);
    return true;
}

Context *cml_worker_prepare(Host *host, Task *task)
{
    Worker *worker = host->worker;
    if (task && task->kind == TASK_SEED) {
        Seed *seed = CONTAINER_OF(task, Seed, task);
        char *stack = seed_bind_stack(worker, seed);
        worker->sprout = seed;
        worker->sprout_stack = stack;
        context_prepare(&worker->starting, host->scheduler->hooks->thread_entry,
                        SANITIZED ? stack_bottom(seed->stacks, stack) : NULL, stack);
        IF_THREAD_SANITIZER(fiber_enter(seed->fiber));
        return &worker->starting;
    }
    /* A woken thread may not have left its stack yet. To wait for that here could deadlock: it may be the caller,
     * or be waiting in the same way for the caller. */
    worker->next = task;
    fiber_enter(worker->fiber);
    return &worker->loop;
}

static Context *context_for(Host *host, Task *task)
{
    if (task->kind == TASK_SEED)
        return cml_worker_prepare(host, task);
    Thread *thread = thread_of(&task->link);
    for (unsigned round = 0; !context_is_saved(&thread->context); round++)
        spin_back_off(round);
    return enter_thread(host, thread);
}

void cml_worker_loop(Worker *worker)
{
    Host *host = load_relaxed(&worker->host);
    for (;;) {
        Task *task = worker->next ? worker->next : cml_idle_find_work(host);
        if (!task)
            return;
        worker->next = NULL;
        host_begin_turn(host);
        if (unlikely(worker->observer))
            task = cml_observer_begin_turn(host, task);
        context_switch(&worker->loop, context_for(host, task));
        host->current = NULL;
        if (worker->left_stack) {
            cml_stacks_forget(worker->left_pool, worker->left_stack);
            stack_return(host, worker->left_pool, worker->left_stack);
            worker->left_stack = NULL;
            worker->next = ready_take(&host->locker, &worker->ready);
        }
        if (unlikely(worker->observer))
            worker->next = cml_observer_end_turn(host);
    }
}

void cml_give_way(Host *host)
{
    if (host->worker) {
        Thread *self = host->current;
        const bool is_observed = host->worker->observer != NULL; /* then the loop glances */
        if (!is_observed)
            cml_worker_glance(host);
        const bool must_go = is_observed || host->worker->balance.gathering_turns > 0;
        if (cml_ready_go_behind(&host->locker, &host->worker->ready, &self->task, must_go)) {
            park_green(host, self);
            return;
        }
    }
    host_begin_turn(host);
}

void cml_thread_exit(Host *host, StackPool *pool, char *stack)
{
    Worker *worker = host->worker;
    worker->ended++;
    host->current = NULL;
    if (unlikely(--worker->until_glance == 0))
        cml_worker_glance(host);
    /* The next thread may even start on this very stack. */
    if (likely(!SANITIZED && stack_cache(host, pool, stack)))
        context_leave(next_context(host));

    worker->left_pool = pool;
    worker->left_stack = stack;
    void *fiber = fiber_current();
    fiber_enter(worker->fiber);
    fiber_free(fiber);
    context_leave(&worker->loop);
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
        locker_sleep(&host->locker);
        bool in_time = true;
        while (in_time && load_acquire(state) == OUTSIDE_ASLEEP)
            in_time = futex_wait(state, OUTSIDE_ASLEEP, deadline);
        locker_wake(&host->locker);
        if (!in_time)
            return false;
    }
    perturb();
    store_relaxed(state, OUTSIDE_AWAKE);
    host_begin_turn(host);
    return true;
}
