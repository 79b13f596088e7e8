/* A glance: between turns, a busy worker checks everything other than its ready queue. */
#ifndef SCHED_GLANCE_H
#define SCHED_GLANCE_H

#include "sched/balance.h"

/* A poll that finds nothing costs a busy worker about a thousandth of this period. */
#define POLL_PERIOD CML_US(500)

/* Serves the worker's timers, inboxes and descriptors. */
void cml_worker_glance(Host *host);

/* For a switch at which worker_count_switch has returned true. */
void cml_worker_glance_at_switch(Host *host);

INLINE void worker_note_poll(Worker *worker, cml_time now)
{
    worker->poll_at = now + POLL_PERIOD;
}

#endif
