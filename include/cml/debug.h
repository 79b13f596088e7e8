/* Seeing what threads do, and testing them under many schedules. See also the last fields of cml_options. */
#ifndef CML_DEBUG_H
#define CML_DEBUG_H

#include "thread.h"

/* Gives a channel, ivar, mutex or the like the name by which dumps and reports know it, and returns the object. Call
 * it before other threads use the object. The name is not copied, so it must last as long as the object does. A null
 * object or name is ignored. */
#define cml_named(object, name) CML_LIKE_OBJECT_(cml_named_raw, object, (name))

/* Describes the threads of every run in the process: a line for each, with like threads folded together. The runs go on
 * meanwhile. The caller frees the text. NULL when out of memory. Never waits, but is not for signal handlers: see
 * cml_options.dump_signal. */
CML_API_ char *cml_dump(void) CML_CHECKED_;

/* What a run has done so far. */
typedef struct {
    uint64_t spawns;   /* threads, main included */
    uint64_t switches; /* times that a thread blocked, gave way or ended; may lack another busy worker's last 15 */
    uint64_t steals;   /* times that an idle worker took threads from another */
} cml_counters;

CML_API_ void *cml_named_raw(void *object, const char *name);
CML_API_ int cml_read_counters_raw(cml_counters *out, size_t size) CML_CHECKED_;

/* Reads the counters of the caller's run. Never waits. Needs a run. */
CML_INLINE_ CML_CHECKED_ int cml_read_counters(cml_counters *out)
{
    return cml_read_counters_raw(out, sizeof(cml_counters));
}

CML_API_ int cml_explore_raw(cml_fn *fn, void *arg, unsigned schedules, const cml_options *options,
                             size_t options_size) CML_CHECKED_;

/* Runs fn as cml_run does, once with each seed from 1 to `schedules`: shuffled, on one worker and in virtual time. At
 * the first run that gives a negative status or aborts, it prints the seed on standard error. Gives that status, with
 * its words in cml_run_error, or CML_OK. Where the options or CML_SEED give a seed, it runs that schedule alone.
 * options may be NULL. */
CML_INLINE_ CML_CHECKED_ int cml_explore(cml_fn *fn, void *arg, unsigned schedules, const cml_options *options)
{
    return cml_explore_raw(fn, arg, schedules, options, sizeof(cml_options));
}

#endif
