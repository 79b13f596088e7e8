/* A custodian's things, and the shards that let several workers add things to one custodian without sharing a cache
 * line. Each thing in a shard bears the time of its arrival, so the shards can be merged into the order of arrival. */
#ifndef THREAD_SHARDS_H
#define THREAD_SHARDS_H

#include "atomics/unranked.h"
#include "sched/host.h"

typedef struct {
    List link;
    void (*close)(void *);   /* called at the shutdown; may be NULL */
    void (*release)(void *); /* may be NULL */
    void *arg;
    int64_t arrival;   /* set only in a shard */
    bool is_child;     /* the thing is a child custodian's `place` */
    bool may_postpone; /* `arg` is an object that has Kind.postpone_shut_down */
} Thing;

/* What a custodian's children add to the custodian's counts. */
typedef struct {
    size_t children;
    size_t uses; /* the children that are in use */
} ChildCounts;

typedef struct {
    _Alignas(CACHE_LINE) Lock lock; /* covers the rest; its holder takes no other lock */
    bool is_merged;                 /* the custodian itself has taken over the rest */
    List things;                    /* oldest first */
    ChildCounts counts;
} Shard;

typedef struct {
    unsigned count; /* constant */
    Shard each[];
} Shards;

INLINE Thing *thing_of(List *link)
{
    return CONTAINER_OF(link, Thing, link);
}

/* The locks of custodians and of shards are unranked. A callback may move the thread between two of these calls, so
 * each looks up the host afresh. */
INLINE bool custody_lock(Lock *lock)
{
    return unranked_lock(&this_host()->locker, lock);
}

INLINE void custody_unlock(Lock *lock)
{
    unranked_unlock(&host_if_any()->locker, lock);
}

/* Locks the shard and returns true, unless the shard has been merged. */
INLINE bool shard_lock(Shard *shard)
{
    custody_lock(&shard->lock);
    const bool is_merged = shard->is_merged;
    if (is_merged)
        custody_unlock(&shard->lock);
    return !is_merged;
}

/* Returns shards that the caller frees with memory_free, or NULL without memory. */
Shards *cml_shards_new(unsigned count);

/* Adds a thing to the calling worker's shard, and returns that shard locked. Returns NULL, with nothing added, if the
 * shard has been merged. */
Shard *cml_shards_add(Shards *shards, Thing *thing);

/* Appends the things of all shards to the list, oldest first, and returns the sum of the shards' counts. */
ChildCounts cml_shards_merge(Shards *shards, List *things);

#endif
