#include "debug/holders.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "thread/registry.h"
#include "thread/roster.h"

bool cml_has_whole_offers(const Thread *thread)
{
    if (!thread->task.waiting)
        return false;
    if (thread->task.kind != TASK_OUTSIDE)
        return context_is_saved(&thread->context);
    const Host *host = (const Host *)(const void *)((const char *)thread - offsetof(Host, outside));
    return load_acquire(&host->locker.dormant);
}

const Object *cml_mutex_of_offer(const Offer *offer)
{
    const Object *object = offer->source ? offer->object : NULL;
    if (object && object->kind->mutex)
        return object->kind->mutex(object);
    return object && object->kind->holder ? object : NULL;
}

void cml_outside_label(const Host *host, char label[static OUTSIDE_LABEL_SIZE])
{
    char caller[THREAD_LABEL_SIZE];
    if (host->caller) {
        cml_thread_label(host->caller, caller);
        (void)snprintf(label, OUTSIDE_LABEL_SIZE, "a blocking call of %s", caller);
    } else {
        (void)snprintf(label, OUTSIDE_LABEL_SIZE, "outside thread %d", host->os_thread_id);
    }
}

/* Listing the mutexes */

static char *copy_text(Holders *holders, const char *text)
{
    char *copy = strdup(text);
    holders->lacks_memory |= !copy;
    return copy;
}

static bool make_room(Holders *holders)
{
    if (holders->count < holders->room)
        return true;
    const size_t room = 2 * holders->room + 1;
    Holding *holdings = realloc(holders->holdings, room * sizeof *holdings);
    holders->lacks_memory |= !holdings;
    if (holdings) {
        holders->holdings = holdings;
        holders->room = room;
    }
    return holdings != NULL;
}

static void add_mutex(Holders *holders, const Object *mutex)
{
    const Thread *holder = mutex->kind->holder(mutex);
    const bool is_repeat = holders->count > 0 && holders->holdings[holders->count - 1].mutex == mutex;
    char *label = holder && !is_repeat && make_room(holders) ? copy_text(holders, mutex->label) : NULL;
    if (label)
        holders->holdings[holders->count++] = (Holding){holder, mutex, label, NULL};
}

static void add_awaited(Host *host, Thread *thread, Holders *holders)
{
    lock(&host->locker, &thread->lock, RANK_LEAF);
    const uint32_t count = cml_has_whole_offers(thread) ? thread->wait.offer_count : 0;
    for (uint32_t i = 0; i < count; i++) {
        const Object *mutex = cml_mutex_of_offer(&thread->wait.offers[i]);
        if (mutex)
            add_mutex(holders, mutex);
    }
    unlock(&host->locker, &thread->lock, RANK_LEAF);
}

static void add_awaited_by_green(Host *host, Green *green, void *holders)
{
    add_awaited(host, &green->thread, holders);
}

static void add_awaited_by_outside(Host *host, Host *other, void *holders)
{
    add_awaited(host, &other->outside, holders);
}

static int compare_addresses(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static int compare_holdings(const void *a, const void *b)
{
    const Holding *first = a;
    const Holding *second = b;
    if (first->holder != second->holder)
        return compare_addresses(first->holder, second->holder);
    const int order = strcmp(first->mutex_label, second->mutex_label);
    return order != 0 ? order : compare_addresses(first->mutex, second->mutex);
}

/* Sorts the list, drops repeats, and counts the holders. */
static void tidy(Holders *holders)
{
    Holding *all = holders->holdings;
    if (holders->count > 0)
        qsort(all, holders->count, sizeof *all, compare_holdings);
    size_t kept = 0;
    for (size_t i = 0; i < holders->count; i++) {
        if (kept > 0 && compare_holdings(&all[kept - 1], &all[i]) == 0) {
            free(all[i].mutex_label);
            continue;
        }
        holders->unnamed += kept == 0 || all[kept - 1].holder != all[i].holder;
        all[kept++] = all[i];
    }
    holders->count = kept;
}

/* Naming their holders */

static Holding *first_holding(const Holders *holders, const Thread *thread)
{
    size_t low = 0;
    for (size_t high = holders->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare_addresses(holders->holdings[middle].holder, thread) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < holders->count && holders->holdings[low].holder == thread ? &holders->holdings[low] : NULL;
}

const Holding *cml_holders_of(const Holders *holders, const Thread *thread)
{
    return first_holding(holders, thread);
}

static void name(Holders *holders, Holding *holding, const char *label)
{
    if (holding->holder_label)
        return;
    holding->holder_label = copy_text(holders, label);
    holders->unnamed -= holding->holder_label != NULL;
}

static void name_green(Host *host, Green *green, void *holders)
{
    (void)host;
    Holding *holding = first_holding(holders, &green->thread);
    if (!holding)
        return;
    char label[THREAD_LABEL_SIZE];
    cml_thread_label(&green->thread, label);
    name(holders, holding, label);
}

static void name_outside(Host *host, Host *other, void *holders)
{
    Holding *holding = first_holding(holders, &other->outside);
    if (!holding)
        return;
    char label[OUTSIDE_LABEL_SIZE];
    lock(&host->locker, &other->outside.lock, RANK_LEAF);
    cml_outside_label(other, label);
    unlock(&host->locker, &other->outside.lock, RANK_LEAF);
    name(holders, holding, label);
}

/* Most holders are in the waiter's run, so that run comes first and the search usually ends there. */
static void name_all(Host *host, List *runs, Run *run, Holders *holders)
{
    if (run && holders->unnamed > 0)
        cml_each_thread(host, run, name_green, holders);
    if (holders->unnamed > 0)
        cml_each_host(host, name_outside, holders);
    LIST_FOR_EACH (link, runs)
        if (holders->unnamed > 0 && (!run || link != &run->link))
            cml_each_thread(host, run_at(link), name_green, holders);
}

Holders cml_holders_find(Host *host, List *runs, Run *run)
{
    Holders holders = {0};
    if (run) {
        cml_each_thread(host, run, add_awaited_by_green, &holders);
    } else {
        LIST_FOR_EACH (link, runs)
            cml_each_thread(host, run_at(link), add_awaited_by_green, &holders);
        cml_each_host(host, add_awaited_by_outside, &holders);
    }
    tidy(&holders);
    name_all(host, runs, run, &holders);
    return holders;
}

void cml_holders_free(Holders *holders)
{
    for (size_t i = 0; i < holders->count; i++) {
        free(holders->holdings[i].mutex_label);
        free(holders->holdings[i].holder_label);
    }
    free(holders->holdings);
}
