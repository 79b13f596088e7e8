/* A glance: the look that a busy worker takes between turns at everything but its ready queue. */
#ifndef SCHED_GLANCE_H
#define SCHED_GLANCE_H

#include "sched/scheduler.h"

/* Serves the worker's timers, inboxes and descriptors. */
void cml_worker_glance(Host *host);

#endif
