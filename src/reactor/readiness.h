/* What is known of a descriptor's readiness, and who waits for it.
 *
 * Readiness is only a hint: every attempt asks the kernel. And a readiness record is never freed, only used again. So a
 * notice that is late, or belongs to an earlier owner of the readiness record or of the number, costs one EAGAIN and
 * does no harm, and closing a descriptor need not reach the runs that have registered it.
 *
 * A notice pokes one waiter. Each waiter that leaves an open gate pokes the next, so nobody sleeps while there may be
 * something to do, and a crowd of waiters costs no more than a few. */
#ifndef REACTOR_READINESS_H
#define REACTOR_READINESS_H

#include <poll.h>

#include "os/selector.h"
#include "wait/offer.h"

typedef enum { READING, WRITING, DIRECTIONS } Direction;

/* One direction of a descriptor. The gate is open unless the kernel has said EAGAIN since the latest notice. */
typedef struct {
    Lock lock; /* covers the waiters, and writes to `notices` */
    List waiters;
    _Atomic uint64_t notices; /* counts notices; its release pairs with the acquire in gate_notices */
    _Atomic uint64_t shut_at; /* a count of notices that was read before a call found nothing to do */
} Gate;

typedef struct Readiness {
    Gate gates[DIRECTIONS];
    atomic_bool is_irregular; /* NOTICE_IRREGULAR has come; set before the count of notices rises */
    atomic_bool is_exposed; /* the program knows the descriptor, and may take urgent data before a notice tells of it */
    struct Readiness *next_free; /* under the lock of its free list */
    Gate hangup;                 /* input does not open this gate, so unread input wakes none of its waiters */
} Readiness;

/* Makes an open gate. */
void cml_gate_init(Gate *gate);

/* Returns a readiness record with open gates, or NULL without memory. */
Readiness *cml_readiness_new(void);

/* Frees a readiness record, at which nobody may be waiting. Ignores NULL. */
void cml_readiness_free(Readiness *readiness);

/* Opens the gates that the news names. The caller then wakes the threads on the list. */
void cml_readiness_notify(Host *host, Readiness *readiness, unsigned news, List *woken);

/* Opens a gate, and wakes a waiter. */
void cml_gate_open(Gate *gate);

/* Opens a gate, and wakes every waiter. */
void cml_gate_open_to_all(Gate *gate);

/* As Source.enrol and Source.withdraw. A queued offer keeps its run from being taken for deadlocked. The offer's
 * state is its gate. */
bool cml_gate_enrol(Host *host, Gate *gate, Offer *offer);
void cml_gate_withdraw(Host *host, Offer *offer);

INLINE unsigned news_for(Direction direction)
{
    return direction == READING ? NOTICE_READABLE : NOTICE_WRITABLE;
}

INLINE short poll_kind(Direction direction)
{
    return direction == READING ? POLLIN : POLLOUT;
}

INLINE uint64_t gate_notices(const Gate *gate)
{
    return load_acquire(&gate->notices);
}

INLINE bool gate_is_open(const Gate *gate)
{
    return load_relaxed(&gate->notices) != load_relaxed(&gate->shut_at);
}

/* Has no effect if a notice has come since the count was read. */
INLINE void gate_shut(Gate *gate, uint64_t notices)
{
    store_relaxed(&gate->shut_at, notices);
}

#endif
