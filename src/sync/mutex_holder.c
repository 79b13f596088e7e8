/* What happens when a holder ends before it unlocks, or a mutex's last reference goes while the mutex is held. */
#include <stdio.h>

#include "base/memory.h"
#include "sync/mutex.h"

enum { LONGEST_LABEL = 256 }; /* holds any usual label with its path; a report cuts a longer label short */

Thread cml_ended_holder;

static void free_mutex(cml_mutex *mutex)
{
    cml_lock_drain(&mutex->lock);
    memory_free(mutex);
}

void cml_mutex_free_orphans(Thread *self)
{
    for (cml_mutex *mutex = atomic_exchange(&self->wait.orphans, NULL), *next = NULL; mutex; mutex = next) {
        next = mutex->next_orphan;
        hold_unlink(&mutex->hold);
        free_mutex(mutex);
    }
}

/* Marks the mutex as abandoned, under its lock. Retriers need no waking, since they look at the holder again. */
static void refuse_waiters(Host *host, cml_mutex *mutex, List *woken)
{
    race_release(mutex);
    store_release(&mutex->holder, &cml_ended_holder);
    while (!wait_list_is_empty(&mutex->waiters)) {
        Offer *first = offer_of(mutex->waiters.offers.next);
        if (first->state.number != WAITER_PARKED)
            mutex_dequeue(mutex, first);
        else if (wait_list_claim(host, &mutex->waiters, first))
            offer_commit_to(woken, first, -ENOTRECOVERABLE);
    }
    LIST_FOR_EACH (link, &mutex->watchers) {
        MutexWatcher *watcher = CONTAINER_OF(link, MutexWatcher, link);
        watcher->notify(host, watcher, woken);
    }
}

static void report_holder(const Thread *holder, char *mutex_label, size_t others)
{
    char label[THREAD_LABEL_SIZE];
    char more[sizeof " and 18446744073709551615 more"] = "";
    cml_thread_label(holder, label);
    cml_make_printable(mutex_label);
    if (others > 0)
        (void)snprintf(more, sizeof more, " and %zu more", others);
    (void)fprintf(stderr, "libcml: %s ended while it held %s%s\n", label, mutex_label, more);
}

void cml_mutex_abandon_all(Host *host, Thread *holder)
{
    char label[LONGEST_LABEL] = "";
    size_t count = 0;
    List woken;
    list_init(&woken);
    for (Hold *hold = NULL; (hold = load_relaxed(&holder->wait.holds));) {
        cml_mutex *mutex = mutex_of(hold);
        hold_unlink(hold);
        lock(&host->locker, &mutex->lock, RANK_SOURCE);
        const bool is_orphaned = mutex->is_orphaned;
        if (!is_orphaned && count++ == 0)
            (void)snprintf(label, sizeof label, "%s", mutex->object.label);
        refuse_waiters(host, mutex, &woken);
        unlock(&host->locker, &mutex->lock, RANK_SOURCE);
        if (is_orphaned)
            free_mutex(mutex);
    }
    store_relaxed(&holder->wait.orphans, NULL); /* they were all among the holds */
    if (count > 0)
        report_holder(holder, label, count - 1);
    wake_all(host, &woken);
}

/* Only the holder may change its list. So a mutex that another thread holds is left for that thread to free, at its
 * next lock or at its end. */
void cml_mutex_destroy(Object *object)
{
    cml_mutex *mutex = (cml_mutex *)object;
    Host *host = this_host();
    lock(&host->locker, &mutex->lock, RANK_SOURCE);
    Thread *holder = load_relaxed(&mutex->holder);
    const bool is_orphaned = !mutex_is_settled(mutex, host->current);
    if (is_orphaned) {
        mutex->is_orphaned = true;
        mutex->next_orphan = load_relaxed(&holder->wait.orphans);
        while (!atomic_compare_exchange_weak(&holder->wait.orphans, &mutex->next_orphan, mutex)) {
        }
    } else if (holder == host->current) {
        hold_unlink(&mutex->hold);
    }
    unlock(&host->locker, &mutex->lock, RANK_SOURCE);
    if (!is_orphaned)
        memory_free(mutex);
}
