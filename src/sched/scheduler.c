/* Starting and ending a run's workers. */
#include "sched/scheduler.h"

#include "base/exceptions.h"
#include "base/memory.h"
#include "os/clock.h"
#include "os/resources.h"
#include "sched/idle.h"
#include "sched/overflow.h"
#include "sched/signal_stack.h"
#include "sched/sleepers.h"
#include "sched/supply.h"
#include "sched/virtual_time.h"
#include "sched/worker.h"

static void end_workers(Scheduler *scheduler, unsigned started)
{
    cml_scheduler_stop(scheduler);
    for (unsigned i = 1; i < started; i++)
        pthread_join(scheduler->workers[i].os_thread, NULL);
    Poller *poller = load_acquire(&scheduler->poller);
    if (poller)
        poller->destroy(poller);
    cml_supply_free(scheduler);
    for (unsigned i = 0; i < scheduler->worker_count; i++)
        if (scheduler->workers[i].observer)
            scheduler->observer_hooks->destroy(scheduler->workers[i].observer);
    memory_free(scheduler->workers);
    pthread_mutex_lock(&scheduler->mutex); /* the last outside waker may still be leaving */
    pthread_mutex_unlock(&scheduler->mutex);
    pthread_mutex_destroy(&scheduler->mutex);

    Host *host = this_host();
    cml_worker_leave(host);
    cml_hazard_collect(&host->hazard);
    if (!host->stacks.slabs)
        cml_signal_stack_remove(host);
}

int cml_scheduler_start(Scheduler *scheduler, const SchedulerHooks *hooks, const ObserverHooks *observer_hooks,
                        const cml_options *options)
{
    Host *host = this_host();
    const unsigned count = options->workers > 0 ? options->workers : cml_process_cores();
    Worker *workers = memory_new(0, count, sizeof *workers);
    if (!workers || !cml_signal_stack_ensure(host)) {
        memory_free(workers);
        return -ENOMEM;
    }
    cml_overflow_install();
    race_ignore_begin(); /* any thread may come to lock these mutexes, by an order that only the library knows */
    *scheduler = (Scheduler){
        .hooks = hooks,
        .observer_hooks = observer_hooks,
        .workers = workers,
        .worker_count = count,
        .seed = options->seed != 0 ? options->seed : (uint64_t)clock_now() ^ host->random.state,
        .trim_at = CML_FOREVER,
        .virtual_clock = VIRTUAL_EPOCH,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    cml_idle_init(scheduler);
    cml_stacks_init(&scheduler->stacks, options->stack_size > 0 ? options->stack_size : DEFAULT_STACK_SIZE);
    race_ignore_end();
    for (unsigned i = 0; i < count; i++)
        cml_worker_init(&host->locker, scheduler, &workers[i], options->virtual_time);
    cml_worker_enter(host, &workers[0]);

    for (unsigned i = 0; observer_hooks && i < count; i++) {
        workers[i].observer = observer_hooks->create(&workers[i]);
        if (!workers[i].observer) {
            end_workers(scheduler, 1);
            return -ENOMEM;
        }
    }
    for (unsigned i = 1; i < count; i++) {
        const int error = cml_worker_start(&workers[i]);
        if (error != 0) {
            end_workers(scheduler, i);
            return -error;
        }
    }
    return CML_OK;
}

void cml_scheduler_work(Scheduler *scheduler)
{
    const Exceptions exceptions = exceptions_take();
    cml_worker_loop(&scheduler->workers[0]);
    exceptions_put_back(exceptions);
}

void cml_scheduler_finish(Scheduler *scheduler)
{
    end_workers(scheduler, scheduler->worker_count);
}
