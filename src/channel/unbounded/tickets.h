/* The fetch-and-add counter at one end of a segment.
 *
 * While one OS thread has an end to itself, the counter can be biased to that thread: the holder then counts in `own`
 * with plain instructions, and `next` holds a mark. Anybody else settles the count, without waiting for the holder:
 *
 *     holder                              anybody else
 *     1. own = ticket + 1                 1. clear `owner`
 *        (light fence)                       (heavy fence)
 *     2. keep the ticket if `owner`       2. propose `own` as `settled`; the first proposal stands
 *        is still set                     3. replace the mark in `next` by `settled`
 *
 * A holder that finds `owner` cleared makes a proposal too, and keeps its ticket only if the ticket is below the
 * settled count. A counter is biased at most once, so a late store to `own` harms nobody. */
#ifndef CHANNEL_UNBOUNDED_TICKETS_H
#define CHANNEL_UNBOUNDED_TICKETS_H

#include "sched/host.h"

#define TICKETS_BIASED (UINT64_C(1) << 63) /* the mark: this and above */

typedef struct {
    _Alignas(CACHE_LINE) _Atomic uint64_t next;
    _Atomic uint64_t own;
    Host *_Atomic owner;
    Host *_Atomic holder; /* set at most once */
    _Atomic uint64_t settled;
    /* Hints for biasing the next segment: who took the latest ticket, and the first ticket of that thread's streak. */
    Host *_Atomic last;
    _Atomic int64_t since;
} Tickets;

void cml_tickets_init(Tickets *tickets, uint64_t first);

/* Gives the caller the bias of an unused counter, if the caller had a long streak at the previous segment's counter. */
void cml_tickets_inherit(Host *host, Tickets *tickets, uint64_t first, const Tickets *previous,
                         uint64_t previous_count);

/* Ends the bias. */
void cml_tickets_settle(Host *host, Tickets *tickets);

uint64_t cml_tickets_take(Host *host, Tickets *tickets);

/* Takes `count` tickets in a row, and returns the first. */
uint64_t cml_tickets_take_many(Host *host, Tickets *tickets, uint64_t count);

/* Takes `count` tickets from `first`, which tickets_position has just returned. Returns false, with no ticket taken, if
 * the counter has moved on. */
bool cml_tickets_take_exactly(Host *host, Tickets *tickets, uint64_t first, uint64_t count);

/* Whether the ticket is the holder's after all, once tickets_take_own has returned false. */
bool cml_tickets_confirm(Host *host, Tickets *tickets, uint64_t ticket);

INLINE bool tickets_are_own(const Host *host, const Tickets *tickets)
{
    return load_relaxed(&tickets->owner) == host;
}

/* Does the holder's two steps, for a ticket that was read from `own`. Returns false if the bias has ended. */
INLINE bool tickets_take_own(const Host *host, Tickets *tickets, uint64_t ticket)
{
    perturb();
    store_relaxed(&tickets->own, ticket + 1);
    perturb();
    fence_compiler();
    return tickets_are_own(host, tickets);
}

/* Returns the next ticket, or the mark if another thread has the bias. */
INLINE uint64_t tickets_glimpse(const Host *host, const Tickets *tickets)
{
    return tickets_are_own(host, tickets) ? load_relaxed(&tickets->own) : atomic_load(&tickets->next);
}

/* Returns the next ticket, and ends another thread's bias to learn it. */
INLINE uint64_t tickets_position(Host *host, Tickets *tickets)
{
    const uint64_t position = tickets_glimpse(host, tickets);
    if (likely(position < TICKETS_BIASED))
        return position;
    cml_tickets_settle(host, tickets);
    return atomic_load(&tickets->next);
}

#endif
