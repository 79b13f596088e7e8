/* The life of a green thread. */
#ifndef THREAD_SPAWN_H
#define THREAD_SPAWN_H

#include "thread/roster.h"

void cml_thread_entry(Context *context);

/* A seed for a thread of the run's own, which the caller schedules. NULL without memory. */
Seed *cml_seed_for(Host *host, const char *name, cml_fn *fn, void *arg);
void cml_seed_discard(Host *host, Seed *seed);

#endif
