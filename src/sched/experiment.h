/* Finds out whether threads with a little work between their calls run faster on one core or on several.
 *
 * The answer depends on the sizes of their buffers and on the distance between the cores, and a thief's trial is too
 * short to tell. So while the rate of calls is steady, the monitor occasionally changes the workers' grain for a few
 * looks. A fine grain spreads the threads, and a coarse grain gathers them. If the rate rises, the new grain is kept
 * until the rate changes again. This file only decides: it reads no clock and touches no worker. */
#ifndef SCHED_EXPERIMENT_H
#define SCHED_EXPERIMENT_H

#include "sched/scheduler.h"

/* What the monitor saw at one look of the subjects, which are the workers that take part. */
typedef struct {
    uint64_t calls, switches;
    unsigned busy, idle;  /* a subject is busy if its calls are closer together than the coarse grain */
    bool has_new_threads; /* after a period without spawns */
    bool has_tasks;       /* a busy subject has tasks to steal */
    bool is_entangled;    /* busy subjects steal from each other, or share locks */
} Reading;

typedef struct {
    Grain grain;
    double rate;     /* calls per nanosecond, at the latest look */
    double baseline; /* during a trial, the rate to beat; after a successful trial, the new rate */
    unsigned looks;  /* since the trial began; 0 outside a trial */
    Grain former;    /* the grain before the trial */
    cml_time next_at, interval;
} Experiment;

/* Returns the grain for the next period. */
Grain cml_experiment_step(Experiment *experiment, const Reading *reading, cml_time now, cml_time elapsed);

#endif
