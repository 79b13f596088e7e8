#include "thread/shards.h"

#include "base/memory.h"
#include "sched/scheduler.h"

/* This many pairs of readings in a row do not all differ by luck. */
enum { CLOCK_SAMPLES = 256 };

static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool clock_is_fine; /* the clock advances in less time than a reading takes; constant after `once` */

static void judge_clock(void)
{
    cml_time previous = clock_now();
    for (unsigned sample = 0; sample < CLOCK_SAMPLES; sample++) {
        const cml_time now = clock_now();
        if (now == previous)
            return;
        previous = now;
    }
    clock_is_fine = true;
}

/* Returns a higher number than any call that has returned before, on any core. The monotonic clock does that without
 * writing to shared memory, provided that two readings cannot tie. */
static int64_t next_arrival(void)
{
    static _Atomic int64_t arrivals;
    return likely(clock_is_fine) ? clock_now() : atomic_fetch_add(&arrivals, 1);
}

Shards *cml_shards_new(unsigned count)
{
    pthread_once(&once, judge_clock);
    Shards *shards = memory_new(sizeof *shards, count, sizeof(Shard));
    if (!shards)
        return NULL;
    memory_zero(shards->each, count * sizeof(Shard));
    shards->count = count;
    for (unsigned i = 0; i < count; i++) {
        lock_init_unbiased(&this_host()->locker, &shards->each[i].lock);
        list_init(&shards->each[i].things);
    }
    return shards;
}

Shard *cml_shards_add(Shards *shards, Thing *thing)
{
    const Host *host = this_host();
    Shard *shard = &shards->each[(unsigned)(host->worker->home - host->scheduler->workers) % shards->count];
    if (!shard_lock(shard))
        return NULL;
    thing->arrival = next_arrival();
    list_append(&shard->things, &thing->link);
    return shard;
}

/* Both lists are in order of arrival, and `into` stays so. */
static void merge_lists(List *into, List *from)
{
    for (List *link = into->next; link != into && !list_is_empty(from);) {
        if (thing_of(from->next)->arrival < thing_of(link)->arrival)
            list_insert_after(link->previous, list_pop(from));
        else
            link = link->next;
    }
    list_splice(into, from);
}

ChildCounts cml_shards_merge(Shards *shards, List *things)
{
    ChildCounts sum = {0};
    for (unsigned i = 0; i < shards->count; i++) {
        Shard *shard = &shards->each[i];
        custody_lock(&shard->lock);
        shard->is_merged = true;
        sum.children += shard->counts.children;
        sum.uses += shard->counts.uses;
        custody_unlock(&shard->lock);
    }
    for (unsigned step = 1; step < shards->count; step *= 2)
        for (unsigned i = 0; i + step < shards->count; i += 2 * step)
            merge_lists(&shards->each[i].things, &shards->each[i + step].things);
    list_splice(things, &shards->each[0].things);
    return sum;
}
