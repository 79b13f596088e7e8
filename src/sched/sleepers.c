#include "sched/sleepers.h"

#include "base/spin.h"
#include "os/futex.h"
#include "os/threads.h"

bool cml_sleepers_count_as_awake(Worker *worker)
{
    if (!worker || !load_relaxed(&worker->asleep))
        return false;
    list_remove(&worker->sleeper);
    add_relaxed(&worker->scheduler->awake, 1);
    store_relaxed(&worker->asleep, false);
    return true;
}

/* The run may end once the mutex is released. Waking a futex in freed memory is harmless. */
void cml_sleepers_unlock_and_wake(Scheduler *scheduler, Worker *worker)
{
    const bool was_asleep = cml_sleepers_count_as_awake(worker);
    const bool is_polling = was_asleep && load_relaxed(&scheduler->polling) == worker;
    if (is_polling) {
        Poller *poller = load_relaxed(&scheduler->poller);
        poller->interrupt(poller);
    }
    pthread_mutex_unlock(&scheduler->mutex);
    perturb();
    if (was_asleep && !is_polling)
        futex_wake(&worker->asleep);
}

/* The worker that fell asleep last has the warmest cache. */
Worker *cml_sleepers_best(Scheduler *scheduler, Duty narrowest)
{
    for (List *link = scheduler->sleepers.previous; link != &scheduler->sleepers; link = link->previous)
        if (duty_of(CONTAINER_OF(link, Worker, sleeper)) <= narrowest)
            return CONTAINER_OF(link, Worker, sleeper);
    return NULL;
}

void cml_sleepers_rouse_monitor(Scheduler *scheduler, cml_time now)
{
    if (load_relaxed(&scheduler->monitor_looks_at) <= now + MONITOR_PERIOD ||
        atomic_exchange(&scheduler->monitor_looks_at, 0) == 0)
        return;
    atomic_fetch_add(&scheduler->monitor_bell, 1);
    futex_wake(&scheduler->monitor_bell);
}

void cml_sleepers_rouse_watchdog(Scheduler *scheduler)
{
    store_relaxed(&scheduler->watchdog_is_dormant, false);
    atomic_fetch_add(&scheduler->watchdog_bell, 1);
    futex_wake(&scheduler->watchdog_bell);
}

static void put_in_inbox(Inbox *inbox, Task *task)
{
    list_append(&inbox->threads, &task->link);
    inbox->length++;
    store_relaxed(&inbox->has_mail, true);
}

/* Returns the sleeper to wake for mail that any worker may collect, or NULL if no wake-up is needed or possible. */
static Worker *choose_collector(Scheduler *scheduler)
{
    if (load_relaxed(&scheduler->inbox.has_mail) || load_relaxed(&scheduler->searching) > 0)
        return NULL;
    Worker *sleeper = cml_sleepers_best(scheduler, DUTY_URGENT);
    if (!sleeper)
        cml_sleepers_rouse_monitor(scheduler, clock_now());
    return sleeper;
}

static bool is_worth_awaiting(const Scheduler *scheduler)
{
    const unsigned awake = load_relaxed(&scheduler->awake);
    return awake > 0 && awake < load_relaxed(&scheduler->on_duty) && load_relaxed(&scheduler->searching) == 0 &&
           !load_relaxed(&scheduler->inbox.has_mail);
}

void cml_sleepers_post(Thread *thread)
{
    Scheduler *scheduler = thread->scheduler;
    Worker *worker = thread->task.kind == TASK_PINNED ? thread->worker : NULL;
    Inbox *inbox = worker ? &worker->inbox : &scheduler->inbox;
    /* A worker that has just woken the caller is about to search, and waking another worker would take far longer. */
    for (unsigned round = 0; !worker && round < SPIN_BRIEF_ROUNDS && is_worth_awaiting(scheduler); round++)
        spin_back_off(round);
    pthread_mutex_lock(&scheduler->mutex);
    if (!worker)
        worker = choose_collector(scheduler);
    put_in_inbox(inbox, &thread->task);
    begin_era(scheduler);
    cml_sleepers_unlock_and_wake(scheduler, worker);
}

/* Returns the sleeper to wake for the newborn, or NULL. */
static Worker *put_newborn(Scheduler *scheduler, Newborn *newborn)
{
    Worker *sleeper = newborn->pinned ? cml_sleepers_best(scheduler, DUTY_GENERAL) : choose_collector(scheduler);
    put_in_inbox(newborn->pinned ? &scheduler->pinned_newborns : &scheduler->inbox, &newborn->task);
    return sleeper && newborn->pinned && is_spare(sleeper) ? NULL : sleeper;
}

void cml_sleepers_post_pinned(Scheduler *scheduler, Newborn *newborn)
{
    pthread_mutex_lock(&scheduler->mutex);
    cml_sleepers_unlock_and_wake(scheduler, put_newborn(scheduler, newborn));
}

void cml_sleepers_post_newborn(Scheduler *scheduler, Newborn *newborn)
{
    pthread_mutex_lock(&scheduler->mutex);
    scheduler->posted_spawns++;
    begin_era(scheduler);
    cml_sleepers_unlock_and_wake(scheduler, put_newborn(scheduler, newborn));
}

/* The tasks go into the worker's queue, where they can be stolen. Setting has_mail makes the worker check its queue
 * again before it sleeps. */
void cml_sleepers_give(Host *host, Worker *worker, List *tasks)
{
    cml_ready_append(&host->locker, &worker->ready, tasks);
    pthread_mutex_lock(&host->scheduler->mutex);
    store_relaxed(&worker->inbox.has_mail, true);
    cml_sleepers_unlock_and_wake(host->scheduler, worker);
}

void cml_sleepers_hand_back(Host *host)
{
    Scheduler *scheduler = host->scheduler;
    Ready *ready = &host->worker->ready;
    List urgent;
    List others;
    list_init(&urgent);
    list_init(&others);
    uint32_t count = cml_ready_steal_urgent(&host->locker, ready, UINT32_MAX, &urgent);
    count += cml_ready_steal_all(&host->locker, ready, &others);
    if (count == 0)
        return;
    pthread_mutex_lock(&scheduler->mutex);
    Worker *sleeper = choose_collector(scheduler);
    list_splice(&scheduler->inbox.threads, &urgent);
    list_splice(&scheduler->handed_back, &others);
    scheduler->inbox.length += count;
    store_relaxed(&scheduler->inbox.has_mail, true);
    cml_sleepers_unlock_and_wake(scheduler, sleeper);
}

static void empty_inbox(Inbox *inbox, List *mail)
{
    list_splice(mail, &inbox->threads);
    inbox->departures += inbox->length;
    inbox->length = 0;
    store_relaxed(&inbox->has_mail, false);
}

void cml_sleepers_collect_mail(Host *host)
{
    List mail;
    List tasks;
    list_init(&mail);
    list_init(&tasks);
    pthread_mutex_lock(&host->scheduler->mutex);
    empty_inbox(&host->worker->inbox, &mail);
    empty_inbox(&host->scheduler->inbox, &mail);
    list_splice(&tasks, &host->scheduler->handed_back);
    if (!is_spare(host->worker))
        empty_inbox(&host->scheduler->pinned_newborns, &mail);
    pthread_mutex_unlock(&host->scheduler->mutex);
    cml_ready_append_urgent(&host->locker, &host->worker->ready, &mail);
    if (!list_is_empty(&tasks))
        cml_ready_append(&host->locker, &host->worker->ready, &tasks);
}

/* Each nudge costs the worker a system call, so the next nudge needs a new reason: see the writers of `nudging`. */
void cml_sleepers_nudge(Worker *worker)
{
    Scheduler *scheduler = worker->scheduler;
    if (load_relaxed(&worker->is_prompted)) /* the monitor may have stopped watching this long turn */
        cml_sleepers_rouse_monitor(scheduler, clock_now());
    const unsigned on_duty = load_relaxed(&scheduler->on_duty);
    if (on_duty == 1)
        store_relaxed(&worker->nudging, NUDGE_NEVER);
    if (load_relaxed(&scheduler->searching) > 0 || load_relaxed(&scheduler->awake) == on_duty)
        return;
    store_relaxed(&worker->nudging, load_relaxed(&worker->nudging) == NUDGE_TWICE ? NUDGE_ALWAYS : NUDGE_NEVER);
    const int core = cml_os_thread_core();
    pthread_mutex_lock(&scheduler->mutex);
    Worker *sleeper = cml_sleepers_best(scheduler, DUTY_GENERAL);
    if (sleeper)
        sleeper->nudger_core = core;
    cml_sleepers_unlock_and_wake(scheduler, sleeper);
}

void cml_scheduler_stop(Scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->mutex);
    scheduler->stopping = true;
    while (!list_is_empty(&scheduler->sleepers)) {
        cml_sleepers_unlock_and_wake(scheduler, CONTAINER_OF(scheduler->sleepers.next, Worker, sleeper));
        pthread_mutex_lock(&scheduler->mutex);
    }
    pthread_mutex_unlock(&scheduler->mutex);
}

bool cml_scheduler_is_quiet(Scheduler *scheduler, uint64_t *era)
{
    pthread_mutex_lock(&scheduler->mutex);
    const bool quiet = load_relaxed(&scheduler->quiet) && scheduler->quiet_threads > 0;
    *era = scheduler->era;
    pthread_mutex_unlock(&scheduler->mutex);
    return quiet;
}

unsigned cml_scheduler_os_threads(Scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->mutex);
    const unsigned count = scheduler->worker_count + scheduler->has_monitor + scheduler->spare_threads;
    pthread_mutex_unlock(&scheduler->mutex);
    return count;
}
