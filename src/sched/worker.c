#include "sched/worker.h"

#include "base/memory.h"
#include "base/spin.h"
#include "os/threads.h"
#include "sched/idle.h"
#include "sched/movable.h"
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
    if (unlikely(task->detours & DETOUR_SETTLED))
        host->scheduler->hooks->unsettle(host, thread);
    task->detours &= DETOUR_GUARDS;
    Context *context = enter_thread(host, thread);
    return unlikely(task->detours) ? cml_movable_resume(host->worker, thread) : context;
}

void cml_worker_loop(Worker *worker)
{
    Host *host = load_relaxed(&worker->host);
    for (;;) {
        Task *task = worker->next;
        worker->next = NULL;
        if (unlikely(duty_of(worker) == DUTY_OVER) && task) {
            cml_ready_prepend(&host->locker, &worker->ready, task);
            task = NULL;
        }
        if (!task && !(task = cml_idle_find_work(host)))
            return;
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

int cml_worker_init(Scheduler *scheduler, Worker *worker, unsigned number, const VirtualClock *clock)
{
    Locker *locker = &this_host()->locker;
    memory_zero(worker, offsetof(Worker, wheel));
    worker->scheduler = scheduler;
    worker->home = number < scheduler->worker_count ? worker : &scheduler->workers[number % scheduler->worker_count];
    worker->number = worker->place = number;
    worker->nudger_core = -1;
    worker->is_general = true;
    atomic_init(&worker->grain, GRAIN_USUAL);
    atomic_init(&worker->resting, true);
    cml_ready_init(locker, &worker->ready);
    cml_wheel_init(locker, &worker->wheel, clock, scheduler->has_monitor);
    lock_init(locker, &worker->roster_lock);
    for (int i = 0; i < ROSTER_LISTS; i++)
        list_init(&worker->roster[i]);
    list_init(&worker->inbox.threads);
    if (scheduler->observer_hooks && !(worker->observer = scheduler->observer_hooks->create(worker)))
        return -ENOMEM;
    store_release(&scheduler->crew[number], worker);
    scheduler->crew_size++;
    return CML_OK;
}

void cml_worker_enter(Host *host, Worker *worker)
{
    Scheduler *scheduler = worker->scheduler;
    cml_signal_stack_adopt(host, worker->signal_stack);
    host->worker = worker;
    host->scheduler = scheduler;
    store_relaxed(&host->hands_off_in, scheduler);
    host->cached_pool = &scheduler->stacks;
    host->wheel = &worker->home->wheel;
    host->clock = host->wheel->clock;
    host->current = NULL;
    host->random = random_from(scheduler->seed + worker->number);
    worker->fiber = fiber_current();
    race_allow(&errno, sizeof errno);
    store_relaxed(&worker->os_thread_id, cml_os_thread_id());
    store_release(&worker->host, host);
}

void cml_worker_leave(Host *host)
{
    race_acquire(host->scheduler); /* the OS thread's destructors free what the threads have left in its storage */
    host->worker = NULL;
    host->scheduler = NULL;
    store_relaxed(&host->hands_off_in, WAKE_BY_DETOUR);
    host->cached_pool = NULL;
    host->wheel = NULL;
    host->clock = NULL;
    host->current = &host->outside;
}

int cml_worker_start(Worker *worker, void *(*main)(void *worker))
{
    worker->signal_stack = cml_signal_stack_new();
    const int error = worker->signal_stack ? pthread_create(&worker->os_thread, NULL, main, worker) : ENOMEM;
    if (error != 0)
        cml_signal_stack_free(worker->signal_stack);
    worker->has_os_thread = error == 0;
    return -error;
}
