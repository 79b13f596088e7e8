/* Inspecting a running program, and testing it under many schedules. cml_options has further debugging aids. */
#ifndef CML_DEBUG_H
#define CML_DEBUG_H

#include "thread.h"

/* Sets the name that dumps and reports use for a channel, ivar, mutex or other object, and returns the object. Call it
 * before other threads use the object. The name is not copied, so it must last as long as the object. A null object or
 * name is ignored. */
#define cml_named(object, name) CML_LIKE_OBJECT_(cml_named_raw, object, (name))

/* Returns a description of the threads of every run in the process, or NULL if memory runs out. Each thread has one
 * line, and identical lines are merged. The runs keep going meanwhile. The caller frees the text. Never waits, but is
 * not safe in a signal handler; use cml_options.dump_signal for that. */
CML_API_ char *cml_dump(void) CML_CHECKED_;

/* The statistics of a run. A total counts from the start of the run and never falls; a gauge describes the present.
 * Times are nanoseconds of real time. The run does not stop for a reading, so the fields may be a moment apart. */
typedef struct {
    uint64_t spawns;   /* total: threads spawned, including main or a runtime's stand-in for it */
    uint64_t switches; /* total: times that a thread blocked, gave up its worker or ended */
    uint64_t steals;   /* total: times that a worker took threads from another */

    uint64_t live_threads;  /* gauge: threads that have been spawned and have not ended */
    uint64_t ready_threads; /* gauge: live threads that wait only for a worker, including those yet to start */
    uint64_t workers;       /* the number of regular workers, which is constant */
    uint64_t spare_threads; /* gauge: OS threads of spare workers, busy or idle */
    uint64_t pool_threads;  /* gauge: OS threads of the blocking pool, busy or idle */

    /* Total: the time that workers and spares have not been idle, including time that a thread spent blocked in libc.
     * Its rate of growth is the average number of busy workers. */
    uint64_t busy_ns;
    /* Total: the time that threads have spent ready but not running, found by sampling ready_threads about once a
     * millisecond. Its growth divided by the growth of `switches` is the mean scheduling delay. */
    uint64_t delay_ns;
    /* Gauge: the longest time for which the samples of the last 5 to 10 seconds saw a thread stay ready, or a worker's
     * timers stay overdue. A wait of under a millisecond may be missed. A thread that waits for a descriptor is ready
     * only once a worker has polled. Both delays are 0 in a run that must replay on one worker, which takes no samples.
     */
    uint64_t longest_delay_ns;

    /* Gauge: the resident memory of the run's stacks, including those kept for reuse. It is exact for up to 256 stacks
     * of each size; beyond that it is estimated from 256 of them. */
    uint64_t stack_bytes;
} cml_counters;

CML_API_ void *cml_named_raw(void *object, const char *name);
CML_API_ int cml_read_counters_raw(cml_counters *out, size_t size) CML_CHECKED_;
CML_API_ int cml_runtime_read_counters_raw(cml_runtime *runtime, cml_counters *out, size_t size) CML_CHECKED_;

/* Stores the statistics of the caller's run in *out. Never waits, and takes well under a millisecond however many
 * threads there are. Must be called from a libcml thread or from on_stall; otherwise returns CML_NO_RUN. */
CML_INLINE_ CML_CHECKED_ int cml_read_counters(cml_counters *out)
{
    return cml_read_counters_raw(out, sizeof(cml_counters));
}

/* Like cml_read_counters, but reads the statistics of a runtime. Any OS thread may call it, even while all of the
 * runtime's workers are stuck. Returns CML_CLOSED once cml_runtime_stop has been called. */
CML_INLINE_ CML_CHECKED_ int cml_runtime_read_counters(cml_runtime *runtime, cml_counters *out)
{
    return cml_runtime_read_counters_raw(runtime, out, sizeof(cml_counters));
}

CML_API_ int cml_explore_raw(cml_fn *fn, void *arg, unsigned schedules, const cml_options *options,
                             size_t options_size) CML_CHECKED_;

/* Runs fn as cml_run does, once with each seed from 1 to `schedules`. Each run is shuffled, has one worker and uses
 * virtual time. At the first run that returns a negative status or aborts, prints the seed on standard error and stops.
 * Returns that status, whose message is in cml_run_error, or CML_OK. If the options or CML_SEED set a seed, runs only
 * that schedule. options may be NULL. */
CML_INLINE_ CML_CHECKED_ int cml_explore(cml_fn *fn, void *arg, unsigned schedules, const cml_options *options)
{
    return cml_explore_raw(fn, arg, schedules, options, sizeof(cml_options));
}

#endif
