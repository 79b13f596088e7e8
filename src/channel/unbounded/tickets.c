#include "channel/unbounded/tickets.h"

#include "base/spin.h"

#define UNSETTLED UINT64_MAX

/* This many tickets in a row save more than a heavy fence costs. */
enum { STREAK_FOR_BIAS = USUAL_OR_PERTURBED(1024, 2) };

void cml_tickets_init(Tickets *tickets, uint64_t first)
{
    atomic_init(&tickets->next, first);
    atomic_init(&tickets->own, first);
    atomic_init(&tickets->owner, NULL);
    atomic_init(&tickets->holder, NULL);
    atomic_init(&tickets->settled, UNSETTLED);
    atomic_init(&tickets->last, NULL);
    atomic_init(&tickets->since, 0);
}

void cml_tickets_inherit(Host *host, Tickets *tickets, uint64_t first, const Tickets *previous, uint64_t previous_count)
{
    if (load_relaxed(&previous->last) != host)
        return;
    const int64_t streak = (int64_t)previous_count - load_relaxed(&previous->since);
    store_relaxed(&tickets->last, host);
    store_relaxed(&tickets->since, -MIN_OF(streak, STREAK_FOR_BIAS));
    Host *nobody = NULL;
    if (streak < STREAK_FOR_BIAS || !cml_fences_are_asymmetric ||
        !atomic_compare_exchange_strong(&tickets->holder, &nobody, host))
        return;
    perturb();
    store_relaxed(&tickets->owner, host);
    perturb();
    if (!atomic_compare_exchange_strong(&tickets->next, &first, TICKETS_BIASED))
        store_relaxed(&tickets->owner, NULL);
}

void cml_tickets_settle(Host *host, Tickets *tickets)
{
    perturb();
    atomic_store(&tickets->owner, NULL);
    perturb();
    const Host *holder = atomic_load(&tickets->holder);
    /* A holder that is at work settles at its next call, which is cheaper than the heavy fence. */
    for (unsigned round = 0;
         holder != host && atomic_load(&tickets->settled) == UNSETTLED && !atomic_load(&holder->locker.dormant);
         round++) {
        if (round == SPIN_BRIEF_ROUNDS) {
            cml_fence_heavy();
            break;
        }
        spin_back_off(round);
    }
    perturb();
    uint64_t count = UNSETTLED;
    if (atomic_compare_exchange_strong(&tickets->settled, &count, load_relaxed(&tickets->own)))
        store_relaxed(&tickets->last, NULL);
    count = atomic_load(&tickets->settled);
    perturb();
    for (uint64_t mark = atomic_load(&tickets->next);
         mark >= TICKETS_BIASED && !atomic_compare_exchange_weak(&tickets->next, &mark, count);) {
    }
}

bool cml_tickets_confirm(Host *host, Tickets *tickets, uint64_t ticket)
{
    cml_tickets_settle(host, tickets);
    return ticket < atomic_load(&tickets->settled);
}

/* `own` moves in one step, so the settled count leaves the holder all of the tickets or none. */
INLINE bool take_own(Host *host, Tickets *tickets, uint64_t first, uint64_t count)
{
    return tickets_take_own(host, tickets, first + count - 1) || cml_tickets_confirm(host, tickets, first);
}

INLINE void note_taker(Host *host, Tickets *tickets, uint64_t ticket)
{
    Host *last = load_relaxed(&tickets->last);
    if (unlikely(last != host)) {
        host->crowding.ticket_rival = last;
        store_relaxed(&tickets->last, host);
        store_relaxed(&tickets->since, (int64_t)ticket);
    }
}

INLINE uint64_t take(Host *host, Tickets *tickets, uint64_t count)
{
    if (tickets_are_own(host, tickets)) {
        const uint64_t ticket = load_relaxed(&tickets->own);
        if (take_own(host, tickets, ticket, count))
            return ticket;
    }

    uint64_t ticket = 0;
    while (unlikely((ticket = atomic_fetch_add(&tickets->next, count)) >= TICKETS_BIASED))
        cml_tickets_settle(host, tickets);
    perturb();
    note_taker(host, tickets, ticket);
    return ticket;
}

uint64_t cml_tickets_take(Host *host, Tickets *tickets)
{
    return take(host, tickets, 1);
}

uint64_t cml_tickets_take_many(Host *host, Tickets *tickets, uint64_t count)
{
    return take(host, tickets, count);
}

bool cml_tickets_take_exactly(Host *host, Tickets *tickets, uint64_t first, uint64_t count)
{
    if (tickets_are_own(host, tickets))
        return take_own(host, tickets, first, count);
    if (!atomic_compare_exchange_strong(&tickets->next, &first, first + count))
        return false;
    note_taker(host, tickets, first);
    return true;
}
