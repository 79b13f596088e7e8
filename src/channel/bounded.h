/* A channel of capacity n: a ring with a lock at each end.
 *
 * An end remembers how far it may go, and looks at the other end only on reaching that limit. So a sender and a
 * receiver on two cores share nothing but the values. Everything else takes both locks: waiting, closing, and any call
 * while somebody waits. Such a call serves the first waiter itself, so nobody overtakes. Senders wait only while the
 * ring is full, and receivers only while it is empty. */
#ifndef CHANNEL_BOUNDED_H
#define CHANNEL_BOUNDED_H

#include "channel/channel.h"

typedef struct {
    _Alignas(CACHE_LINE) Lock lock; /* covers this end */
    _Atomic size_t done;            /* values moved; its release pairs with the other end's acquire */
    _Atomic size_t limit;           /* the end may go on until `done` reaches this; peeks read it without the lock */
    char *cursor;
    Host *_Atomic last;     /* a hint: the OS thread that last took the slow path */
    atomic_bool is_chasing; /* a hint: an outside thread uses this end, and another OS thread the other end */
} End;

typedef struct {
    Channel channel;
    size_t capacity;
    char *wrap_at;
    atomic_bool closed; /* written under both locks, as are the wait lists */
    End ends[2];        /* by side */
    WaitList waiters[2];
    _Alignas(CACHE_LINE) char ring[];
} Bounded;

int cml_bounded_attempt(Host *host, Bounded *channel, Side side, void *data);
bool cml_bounded_peek(const Bounded *channel, Side side);

INLINE Rank rank_of(Side side)
{
    return side == SEND ? RANK_SOURCE : RANK_SECOND_END;
}

/* Returns the highest `done` that the other end's progress allows this end. */
INLINE size_t bounded_reach(const Bounded *channel, Side side)
{
    return load_acquire(&channel->ends[opposite(side)].done) + (side == SEND ? channel->capacity : 0);
}

/* Whether an end may move a value without serving a waiter. The caller holds the end's lock. */
INLINE bool bounded_may_move(const Host *host, Bounded *channel, Side side)
{
    End *end = &channel->ends[side];
    const size_t done = load_relaxed(&end->done);
    if (likely(done != load_relaxed(&end->limit)))
        return true;
    if (!wait_list_is_empty(&channel->waiters[opposite(side)]) || (side == SEND && load_relaxed(&channel->closed)))
        return false;
    const size_t limit = bounded_reach(channel, side);
    store_release(&end->limit, limit);
    store_relaxed(&end->is_chasing, !host->worker && load_relaxed(&channel->ends[opposite(side)].last) != host);
    return done != limit;
}

/* Moves one value, under the end's lock. `small` says that `data` is not NULL, and that the size suits copy_small. */
INLINE void bounded_move(Bounded *channel, Side side, void *data, bool small)
{
    End *end = &channel->ends[side];
    const size_t size = channel->channel.size;
    const size_t done = load_relaxed(&end->done);
    char *cell = end->cursor;
    race_acquire(&channel->ends[opposite(side)]);
    race_release(end);
    if (small)
        copy_small(side == SEND ? cell : data, side == SEND ? data : cell, size);
    else if (data)
        copy_value(side == SEND ? cell : data, side == SEND ? data : cell, size);
    end->cursor = unlikely(cell + size == channel->wrap_at) ? channel->ring : cell + size;
    perturb();
    store_release(&end->done, done + 1);
}

/* Does the usual send or receive, with no call and no atomic instruction. Returns false, having done nothing, in any
 * other case. */
INLINE bool bounded_attempt_quickly(Host *host, Bounded *channel, Side side, void *data)
{
    End *end = &channel->ends[side];
    if (unlikely(channel->channel.size > SMALL_VALUE) || !lock_biased(&host->locker, &end->lock, rank_of(side)))
        return false;
    const bool may = likely(load_relaxed(&end->done) != load_relaxed(&end->limit)) ||
                     (!load_relaxed(&end->is_chasing) && bounded_may_move(host, channel, side));
    if (likely(may))
        bounded_move(channel, side, data, true);
    unlock_biased(&host->locker, rank_of(side));
    return may;
}

#endif
