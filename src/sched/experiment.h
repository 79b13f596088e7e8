/* Finding out whether threads with a little work between their calls are better off on one core or on several.
 *
 * That depends on the sizes of their buffers and on how far apart the cores are, and a thief's trial is too short to
 * tell. So while the rate of calls is steady, the monitor now and then changes the workers' grain for a few looks: to a
 * fine one, which spreads the threads, or to a coarse one, which gathers them. The change stands if the rate has risen,
 * and lasts until the rate changes again. This file only decides: it reads no clock and touches no worker. */
#ifndef SCHED_EXPERIMENT_H
#define SCHED_EXPERIMENT_H

#include "sched/scheduler.h"

/* What the monitor saw at one look, of the workers that take part. */
typedef struct {
    uint64_t calls, switches;
    unsigned busy, idle;  /* the busy ones are those whose calls are closer than the coarse grain */
    bool has_new_threads; /* after a period with none */
    bool has_tasks;       /* a busy one has some to steal */
    bool is_entangled;    /* busy ones steal from each other, or share locks */
} Reading;

typedef struct {
    Grain grain;
    double rate;     /* calls in a nanosecond, at the latest look */
    double baseline; /* the rate to beat during a trial; after one that has paid, the rate that it brought */
    unsigned looks;  /* since the trial began; 0 if there is none */
    Grain former;    /* the grain before the trial */
    cml_time next_at, interval;
} Experiment;

/* Returns the grain for the next period. */
Grain cml_experiment_step(Experiment *experiment, const Reading *reading, cml_time now, cml_time elapsed);

#endif
