#include "sched/worker.h"

#include "base/memory.h"
#include "base/spin.h"
#include "sched/idle.h"
#include "sched/park.h"
#include "sched/signal_stack.h"
#include "sched/supply.h"

static Context *context_for(Host *host, Task *task)
{
    if (task->kind == TASK_NEWBORN)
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
            task = host->scheduler->observer_hooks->begin_turn(host, task);
        context_switch(&worker->loop, context_for(host, task));
        host->current = NULL;
        if (worker->left_stack) {
            cml_stacks_forget(worker->left_pool, worker->left_stack);
            stack_return(host, worker->left_pool, worker->left_stack);
            worker->left_stack = NULL;
            worker->next = ready_take(&host->locker, &worker->ready);
        }
        if (unlikely(worker->observer))
            worker->next = host->scheduler->observer_hooks->end_turn(host);
    }
}

void cml_worker_init(Locker *locker, Scheduler *scheduler, Worker *worker, bool virtual_time)
{
    memory_zero(worker, offsetof(Worker, wheel));
    worker->scheduler = scheduler;
    worker_plan_glance(worker, 1);
    cml_ready_init(locker, &worker->ready);
    cml_wheel_init(locker, &worker->wheel, virtual_time ? &scheduler->virtual_clock : NULL);
    lock_init(locker, &worker->roster_lock);
    list_init(&worker->roster);
    list_init(&worker->inbox.threads);
}

void cml_worker_enter(Host *host, Worker *worker)
{
    Scheduler *scheduler = worker->scheduler;
    host->worker = worker;
    host->scheduler = scheduler;
    host->cached_pool = &scheduler->stacks;
    host->clock = worker->wheel.clock;
    host->current = NULL;
    host->random = random_from(scheduler->seed + (uint64_t)(worker - scheduler->workers));
    worker->fiber = fiber_current();
    race_allow(&errno, sizeof errno);
    store_release(&worker->host, host);
}

void cml_worker_leave(Host *host)
{
    host->worker = NULL;
    host->scheduler = NULL;
    host->cached_pool = NULL;
    host->clock = NULL;
    host->current = &host->outside;
}

static void *worker_main(void *arg)
{
    Worker *worker = arg;
    Host *host = this_host();
    cml_signal_stack_adopt(host, worker->signal_stack);
    cml_worker_enter(host, worker);
    cml_worker_loop(worker);
    cml_worker_leave(host);
    return NULL;
}

int cml_worker_start(Worker *worker)
{
    worker->signal_stack = cml_signal_stack_new();
    const int error = worker->signal_stack ? pthread_create(&worker->os_thread, NULL, worker_main, worker) : ENOMEM;
    if (error != 0)
        memory_free(worker->signal_stack);
    return error;
}
