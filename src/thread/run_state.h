/* A run: a scheduler, and what gives its threads a beginning and an end. */
#ifndef THREAD_RUN_STATE_H
#define THREAD_RUN_STATE_H

#include "sched/scheduler.h"
#include "thread/pool.h"

/* A runtime's record in entrance.c, whose mutex covers all but the visitors. */
typedef struct {
    List link;
    uintptr_t serial;
    bool is_closed;
    _Atomic unsigned visitors;
} Entrance;

typedef struct Run {
    Scheduler scheduler;
    cml_options options;
    cml_fn *main;
    void *main_arg;
    cml_group *main_group; /* holds main alone, so that the run's caller can cancel main */
    cml_custodian *root;
    cml_custodian *uncounted;       /* `root`, while the run holds one use of it for all of its threads */
    const struct Binding *bindings; /* the scoped values of cml_run's caller, which every thread sees */
    Newborn *closer;                /* the thread that will shut `root` down, until it starts */
    Pool pool;
    bool is_traced;
    bool is_runtime;
    /* The run that waits for this run's caller, if any. A runtime's caller is whoever stops it, and sets this field
     * under the mutex of entrance.c. */
    const struct Run *enclosing;
    Entrance entrance;

    atomic_bool is_ending;           /* every thread is to be canceled; each roster's lock orders it */
    _Atomic unsigned nested;         /* threads that wait on a run of their own */
    _Atomic unsigned callers;        /* outside threads that can only wait for this run */
    atomic_bool is_reporting_stalls; /* the watchdog may be in on_stall, and so may wake a thread */
    int main_result;
    atomic_bool has_failed;
    char *failure; /* the message of the thread that set has_failed */

    /* The registry's mutex covers these. */
    List link;
    uint64_t seen_era;
    bool is_deadlocked;
    char *report;
} Run;

INLINE Run *run_of(Scheduler *scheduler)
{
    return CONTAINER_OF(scheduler, Run, scheduler);
}

#endif
