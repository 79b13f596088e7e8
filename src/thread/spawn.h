/* The life of a green thread. */
#ifndef THREAD_SPAWN_H
#define THREAD_SPAWN_H

#include "thread/group.h"
#include "thread/run_state.h"

/* Lies in the thread's first frame. */
typedef struct {
    Thread thread;
    Scope scope; /* the outermost */
    List roster_link;
    Member member;
    cml_custodian *custodian; /* the one that it has a use of, if any */
    void *heap_copy;
} Green;

void cml_thread_entry(Context *context);

/* A seed for a thread of the run's own, which the caller schedules. NULL without memory. */
Seed *cml_seed_for(Host *host, const char *name, cml_fn *fn, void *arg);
void cml_seed_discard(Host *host, Seed *seed);

/* Calls visit for each thread that has started and not ended, under a lock of RANK_SOURCE. */
void cml_each_thread(Host *host, Run *run, void (*visit)(Host *host, Green *green, void *arg), void *arg);

/* Cancels every thread, and any that start later. The caller then wakes those on the list. */
void cml_cancel_all(Host *host, Run *run, List *woken);

#endif
