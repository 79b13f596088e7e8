/* How an outside thread waits before it sleeps in the kernel.
 *
 * A long spin outlasts the time that a sleeping partner takes to wake, so two threads that talk to each other on two
 * cores stop sleeping at all. It is wasted where the partner needs this very core, or has nothing to say. So after
 * each long spin that fails, more waits are brief, and yield the core instead. */
#ifndef SCHED_PATIENCE_H
#define SCHED_PATIENCE_H

#include <cml.h>

#include "base/compiler.h"

/* An OS thread's own. */
typedef struct {
    uint32_t brief_waits; /* before the next long one */
    uint32_t brief_span;  /* how many there were after the last failure */
    uint32_t round;       /* of the present wait */
    cml_time ends_at;     /* of the present wait, if it is long and has come so far */
    uint64_t calls;       /* of the OS thread, when the present wait began */
    bool is_long, may_yield;
    bool is_streaming; /* many calls came before the wait, so the thread needs throughput more than a prompt answer */
    bool is_spent;     /* the last wait ran out, and the thread has not slept since */
} Patience;

void cml_patience_begin(Patience *patience, cml_time deadline);

/* Lets a moment pass, the first of this many pauses. False once it is time to sleep. */
bool cml_patience_wait(Patience *patience, unsigned first_pauses);

#endif
