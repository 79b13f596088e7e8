/* The list of all runs in the process. */
#ifndef THREAD_REGISTRY_H
#define THREAD_REGISTRY_H

#include "thread/run_state.h"

/* Between these two calls the run's OS threads all exist, and other runs may look at the run. */
void cml_registry_add(Run *run);
void cml_registry_remove(Run *run);

/* Returns the list of runs, oldest first. No run is added or removed until the unlock. */
List *cml_registry_lock(void);
void cml_registry_unlock(void);

INLINE Run *run_at(List *link)
{
    return CONTAINER_OF(link, Run, link);
}

#endif
