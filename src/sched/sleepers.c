#include "sched/sleepers.h"

#include "base/spin.h"
#include "os/futex.h"

bool cml_sleepers_count_as_awake(Worker *worker)
{
    if (!worker || !load_relaxed(&worker->asleep))
        return false;
    list_remove(&worker->sleeper);
    add_relaxed(&worker->scheduler->awake, 1);
    store_relaxed(&worker->asleep, false);
    return true;
}

/* The run may end once the mutex is released, which a futex does not mind. */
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

/* The latest to fall asleep has the warmest cache. The watcher is the last choice, since it would need relief. */
Worker *cml_sleepers_best(Scheduler *scheduler)
{
    List *link = scheduler->sleepers.previous;
    if (scheduler->watcher && link == &scheduler->watcher->sleeper)
        link = link->previous;
    return link != &scheduler->sleepers ? CONTAINER_OF(link, Worker, sleeper) : scheduler->watcher;
}

static bool is_worth_awaiting(const Scheduler *scheduler)
{
    const unsigned awake = load_relaxed(&scheduler->awake);
    return awake > 0 && awake < scheduler->worker_count && load_relaxed(&scheduler->searching) == 0 &&
           !load_relaxed(&scheduler->inbox.has_mail);
}

void cml_sleepers_post(Thread *thread)
{
    Scheduler *scheduler = thread->scheduler;
    Worker *worker = thread->task.kind == TASK_PINNED ? thread->worker : NULL;
    Inbox *inbox = worker ? &worker->inbox : &scheduler->inbox;
    /* A worker that has just woken the caller is about to search, and to wake another would take far longer. */
    for (unsigned round = 0; !worker && round < SPIN_BRIEF_ROUNDS && is_worth_awaiting(scheduler); round++)
        spin_back_off(round);
    pthread_mutex_lock(&scheduler->mutex);
    if (!worker && list_is_empty(&inbox->threads) && load_relaxed(&scheduler->searching) == 0)
        worker = cml_sleepers_best(scheduler);
    list_append(&inbox->threads, &thread->task.link);
    store_relaxed(&inbox->has_mail, true);
    begin_era(scheduler);
    cml_sleepers_unlock_and_wake(scheduler, worker);
}

/* They go into its queue, where they can be stolen. Empty mail keeps it from falling asleep over them. */
void cml_sleepers_give(Host *host, Worker *worker, List *tasks)
{
    cml_ready_append(&host->locker, &worker->ready, tasks);
    pthread_mutex_lock(&host->scheduler->mutex);
    store_relaxed(&worker->inbox.has_mail, true);
    cml_sleepers_unlock_and_wake(host->scheduler, worker);
}

static void empty_inbox(Inbox *inbox, List *mail)
{
    list_splice(mail, &inbox->threads);
    store_relaxed(&inbox->has_mail, false);
}

void cml_sleepers_collect_mail(Host *host)
{
    List mail;
    list_init(&mail);
    pthread_mutex_lock(&host->scheduler->mutex);
    empty_inbox(&host->worker->inbox, &mail);
    empty_inbox(&host->scheduler->inbox, &mail);
    pthread_mutex_unlock(&host->scheduler->mutex);
    cml_ready_append(&host->locker, &host->worker->ready, &mail);
}

void cml_sleepers_nudge(Scheduler *scheduler)
{
    if (!atomic_exchange_explicit(&scheduler->wants_nudge, false, memory_order_relaxed))
        return;
    pthread_mutex_lock(&scheduler->mutex);
    cml_sleepers_unlock_and_wake(scheduler, scheduler->watcher);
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
    const bool quiet = scheduler->quiet && scheduler->quiet_threads > 0;
    *era = scheduler->era;
    pthread_mutex_unlock(&scheduler->mutex);
    return quiet;
}
