/* How an outside thread waits before it sleeps in the kernel.
 *
 * A long spin outlasts the time that a sleeping partner takes to wake, so two threads that communicate across two cores
 * stop sleeping altogether. The spin is wasted if the partner needs the same core, or has nothing to send. So after
 * each failed long spin, more waits are brief, and yield the core instead. */
#ifndef SCHED_PATIENCE_H
#define SCHED_PATIENCE_H

#include <cml.h>

#include "base/compiler.h"

/* Only the owning OS thread uses these fields. */
typedef struct {
    uint32_t brief_waits; /* left before the next long spin */
    uint32_t brief_span;  /* the number of brief waits that followed the last failure */
    uint32_t round;       /* of the present wait */
    cml_time ends_at;     /* when the present long spin ends; set after the pausing rounds */
    uint64_t calls;       /* the OS thread's count of calls when the present wait began */
    bool is_long, may_yield;
    bool is_streaming; /* many calls came before the wait, so the thread needs throughput more than a prompt answer */
    bool is_spent;     /* the last wait ran out, and the thread has not slept since */
} Patience;

void cml_patience_begin(Patience *patience, cml_time deadline);

/* Spins or yields for one round; the first round lasts `first_pauses` pauses. Returns false once it is time to
 * sleep. */
bool cml_patience_wait(Patience *patience, unsigned first_pauses);

#endif
