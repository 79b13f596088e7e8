/* Starting and ending a run's workers. */
#include "sched/scheduler.h"

#include "base/clock.h"
#include "base/exceptions.h"
#include "base/memory.h"
#include "debug/observer.h"
#include "os/resources.h"
#include "sched/idle.h"
#include "sched/overflow.h"
#include "sched/park.h"
#include "sched/supply.h"
#include "sched/virtual_time.h"

static void init_worker(Locker *locker, Scheduler *scheduler, Worker *worker, bool virtual_time)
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

static void become_worker(Host *host, Worker *worker)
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

static void become_outside_thread(Host *host)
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
    cml_overflow_watch_on(host, worker->signal_stack);
    become_worker(host, worker);
    cml_worker_loop(worker);
    become_outside_thread(host);
    return NULL;
}

/* Gives 0 or errno. */
static int start_worker(Worker *worker)
{
    worker->signal_stack = cml_overflow_new_stack();
    const int error = worker->signal_stack ? pthread_create(&worker->os_thread, NULL, worker_main, worker) : ENOMEM;
    if (error != 0)
        memory_free(worker->signal_stack);
    return error;
}

static void end_workers(Scheduler *scheduler, unsigned started)
{
    cml_scheduler_stop(scheduler);
    for (unsigned i = 1; i < started; i++)
        pthread_join(scheduler->workers[i].os_thread, NULL);
    Poller *poller = load_acquire(&scheduler->poller);
    if (poller)
        poller->destroy(poller);
    cml_supply_free(scheduler);
    Observer *observers = scheduler->workers[0].observer;
    for (unsigned i = 0; observers && i < scheduler->worker_count; i++)
        cml_observer_finish(&observers[i]);
    memory_free(observers);
    memory_free(scheduler->workers);
    pthread_mutex_lock(&scheduler->mutex); /* the last outside waker may still be leaving */
    pthread_mutex_unlock(&scheduler->mutex);
    pthread_mutex_destroy(&scheduler->mutex);

    Host *host = this_host();
    become_outside_thread(host);
    cml_hazard_collect(&host->hazard);
    if (!host->stacks.slabs)
        cml_overflow_unwatch(host);
}

int cml_scheduler_start(Scheduler *scheduler, const SchedulerHooks *hooks, const cml_options *options, bool is_traced)
{
    Host *host = this_host();
    const unsigned count = options->workers > 0 ? options->workers : cml_process_cores();
    Worker *workers = memory_new(0, count, sizeof *workers);
    const bool is_observed = is_traced || options->shuffled;
    Observer *observers = is_observed ? memory_new(0, count, sizeof *observers) : NULL;
    if (!workers || (is_observed && !observers) || !cml_overflow_watch(host)) {
        memory_free(observers);
        memory_free(workers);
        return -ENOMEM;
    }
    cml_overflow_install();
    race_ignore_begin(); /* any thread may come to lock these mutexes, by an order that only the library knows */
    *scheduler = (Scheduler){
        .hooks = hooks,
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
    for (unsigned i = 0; i < count; i++) {
        init_worker(&host->locker, scheduler, &workers[i], options->virtual_time);
        if (is_observed)
            cml_observer_init(&observers[i], &workers[i], options->shuffled, is_traced);
    }
    become_worker(host, &workers[0]);

    for (unsigned i = 1; i < count; i++) {
        const int error = start_worker(&workers[i]);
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
