/* Starting and ending a run's workers and its monitor. */
#include "sched/scheduler.h"

#include "base/exceptions.h"
#include "base/memory.h"
#include "os/resources.h"
#include "os/threads.h"
#include "sched/monitor.h"
#include "sched/overflow.h"
#include "sched/signal_stack.h"
#include "sched/sleepers.h"
#include "sched/spares.h"
#include "sched/supply.h"
#include "sched/virtual_time.h"
#include "sched/worker.h"

static void *regular_main(void *worker)
{
    cml_os_thread_name("cml-worker");
    Host *host = this_host();
    cml_worker_enter(host, worker);
    cml_worker_loop(worker);
    cml_worker_leave(host);
    return NULL;
}

static void end_crew(Scheduler *scheduler)
{
    cml_scheduler_stop(scheduler);
    cml_spares_dismiss(scheduler);
    for (unsigned i = 0; i < scheduler->crew_size; i++)
        if (crew_member(scheduler, i)->has_os_thread)
            pthread_join(crew_member(scheduler, i)->os_thread, NULL);
    Poller *poller = load_acquire(&scheduler->poller);
    if (poller)
        poller->destroy(poller);
    for (unsigned i = 0; i < scheduler->crew_size; i++) {
        Worker *worker = crew_member(scheduler, i);
        cml_supply_empty_caches(worker);
        if (worker->observer)
            scheduler->observer_hooks->destroy(worker->observer);
        if (is_spare(worker))
            memory_free(worker);
    }
    cml_supply_free(scheduler);
    memory_free(scheduler->workers);
    memory_free((void *)scheduler->crew);
    pthread_mutex_lock(&scheduler->mutex); /* the last outside waker may still be leaving */
    pthread_mutex_unlock(&scheduler->mutex);
    pthread_mutex_destroy(&scheduler->mutex);

    Host *host = this_host();
    cml_worker_leave(host);
    cml_hazard_collect(&host->hazard);
    if (!host->stacks.warm)
        cml_signal_stack_remove(host);
}

/* Decides how many workers the run has, and whether it has a monitor and spares. */
static void plan_crew(Scheduler *scheduler, const cml_options *options)
{
    const unsigned count = options->workers > 0 ? options->workers : cml_process_cores();
    scheduler->worker_count = count;
    scheduler->must_replay = options->shuffled || options->virtual_time || (options->seed != 0 && count == 1);
    scheduler->has_monitor = count > 1 || !scheduler->must_replay;
    if (options->workers != 1 && !scheduler->must_replay)
        scheduler->most_spares = options->spare_workers > 0 ? options->spare_workers : DEFAULT_SPARES;
    atomic_init(&scheduler->on_duty, count);
    atomic_init(&scheduler->awake, count);
}

static int start_crew(Host *host, Scheduler *scheduler, const VirtualClock *clock)
{
    const unsigned count = scheduler->worker_count;
    scheduler->workers = memory_new(0, count, sizeof *scheduler->workers);
    scheduler->crew = memory_new(0, count + scheduler->most_spares, sizeof *scheduler->crew);
    if (!scheduler->workers || !scheduler->crew || !cml_signal_stack_ensure(host))
        return -ENOMEM;
    for (unsigned i = 0; i < count; i++)
        CML_TRY(cml_worker_init(scheduler, &scheduler->workers[i], i, clock));
    cml_worker_enter(host, &scheduler->workers[0]);
    for (unsigned i = 1; i < count; i++)
        CML_TRY(cml_worker_start(&scheduler->workers[i], regular_main));
    const int status = scheduler->has_monitor ? cml_monitor_start(scheduler) : CML_OK;
    if (status == CML_OK || count > 1)
        return status;
    /* A run on one worker needs no other OS thread, and a sandbox may allow none. */
    scheduler->has_monitor = false;
    scheduler->most_spares = 0;
    cml_wheel_init(&host->locker, host->wheel, clock, false);
    return CML_OK;
}

int cml_scheduler_start(Scheduler *scheduler, const SchedulerHooks *hooks, const ObserverHooks *observer_hooks,
                        const cml_options *options)
{
    Host *host = this_host();
    cml_overflow_install();
    race_ignore_begin(); /* any thread may lock these mutexes later, by an ordering that only the library knows */
    *scheduler = (Scheduler){
        .hooks = hooks,
        .observer_hooks = observer_hooks,
        .seed = options->seed != 0 ? options->seed : (uint64_t)clock_now() ^ host->random.state,
        .upkeep_at = CML_FOREVER,
        .virtual_clock = VIRTUAL_EPOCH,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .spare_alarm = CML_FOREVER,
    };
    cml_stacks_init(&scheduler->stacks, options->stack_size > 0 ? options->stack_size : DEFAULT_STACK_SIZE);
    race_ignore_end();
    list_init(&scheduler->inbox.threads);
    list_init(&scheduler->pinned_newborns.threads);
    list_init(&scheduler->handed_back);
    list_init(&scheduler->sleepers);
    plan_crew(scheduler, options);

    const int status = start_crew(host, scheduler, options->virtual_time ? &scheduler->virtual_clock : NULL);
    if (status != CML_OK)
        end_crew(scheduler);
    return status;
}

void cml_scheduler_work(Scheduler *scheduler)
{
    const Exceptions exceptions = exceptions_take(this_host()->exceptions);
    cml_worker_loop(&scheduler->workers[0]);
    exceptions_put_back(this_host()->exceptions, exceptions);
}

void cml_scheduler_finish(Scheduler *scheduler)
{
    if (scheduler->has_monitor)
        cml_monitor_stop(scheduler);
    end_crew(scheduler);
}
