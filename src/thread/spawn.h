/* The life of a green thread. */
#ifndef THREAD_SPAWN_H
#define THREAD_SPAWN_H

#include "thread/roster.h"

void cml_thread_entry(Context *context);

/* Returns a newborn for one of the run's own threads, or NULL without memory. The caller schedules or discards the
 * newborn. */
Newborn *cml_newborn_for(Host *host, const char *name, cml_fn *fn, void *arg);
void cml_newborn_discard(Host *host, Newborn *newborn);

#endif
