/* Runs, threads, time limits and shields. */
#ifndef CML_THREAD_H
#define CML_THREAD_H

#include "custodian.h"

/* A set of threads that are awaited and canceled together; see group.h. A counted object. */
typedef struct cml_group cml_group;

/* The handle of a run in the background; see runtime.h. */
typedef struct cml_runtime cml_runtime;

/* The settings of a run. A field left at zero takes its default. */
typedef struct {
    unsigned workers;  /* at most 4,096; default: CML_WORKERS, or else the cores that the process may use */
    size_t stack_size; /* at most 1 TiB, and raised to at least 32 KiB; default: 256 KiB */
    uint64_t seed;     /* with one worker, fixes every random draw; default: CML_SEED, or else a new seed */
    bool isolated;     /* promises that no outside thread will wake a thread of this run */
    /* Receives each failure's message instead of standard error. Runs shielded, on the failing thread. */
    void (*on_failure)(const char *line, void *arg);
    void *on_failure_arg;
    bool virtual_time;         /* the clock advances only when every thread waits, and jumps to the next timer */
    bool shuffled;             /* the seed decides which ready thread runs, and at which calls it is preempted */
    int dump_signal;           /* this signal prints cml_dump's text on standard error; default: none */
    unsigned blocking_threads; /* the most cml_blocking calls that run at once, while others queue; default: 512 */
    unsigned spare_workers;    /* the most OS threads that replace stuck workers; at most 4,096; default: 512 */
    /* A thread stalls when it computes, or blocks in libc, for this much real time without letting other threads have
     * its worker. Each stall is reported once, while it lasts. Default: 100 ms if on_stall is set; else no reports. */
    cml_time stall_time;
    /* Receives each stall's report instead of standard error. Runs on an OS thread of its own, one call at a time, and
     * may call cml_read_counters and anything that an outside thread may. A slow call delays only later reports, and a
     * stall that ends meanwhile is not reported. The end of the run cancels the call's waits, and waits for the call.
     */
    void (*on_stall)(const char *line, void *arg);
    void *on_stall_arg;
} cml_options;

/* The settings of a new thread. A field left at zero takes its default. */
typedef struct {
    const char *name;         /* appears in reports; the text is copied */
    cml_group *group;         /* the group that the thread joins */
    size_t copy;              /* fn receives its own copy of this many bytes at arg; default: arg itself */
    size_t stack_size;        /* default: the run's */
    bool pinned;              /* the thread stays on one OS thread, and waits while that OS thread is stuck */
    cml_custodian *custodian; /* its current custodian; default: the spawner's, or the root of `runtime` */
    cml_runtime *runtime;     /* the runtime to run in, from any OS thread; default: the spawner's run */
} cml_spawn_options;

/* The size arguments let the option structs grow without breaking programs that are already linked. A new field must
 * start at or beyond the old size, since those programs leave the padding uninitialised. */
CML_API_ int cml_run_raw(cml_fn *fn, void *arg, const cml_options *options, size_t options_size) CML_CHECKED_;
CML_API_ int cml_spawn_raw(const char *site, size_t options_size, const cml_spawn_options *options, cml_fn *fn,
                           const void *arg) CML_CHECKED_;

/* Runs fn as the main thread, then cancels the other threads and waits for them. Returns fn's result, CML_DEADLOCK,
 * CML_FAILED, or -errno if the run could not start. options may be NULL. */
CML_INLINE_ CML_CHECKED_ int cml_run(cml_fn *fn, void *arg, const cml_options *options)
{
    return cml_run_raw(fn, arg, options, sizeof(cml_options));
}

/* Returns the first failure's message or the deadlock report from the caller's last run, or "" if there was neither.
 * The text is valid until the caller starts another run or ends. */
CML_API_ const char *cml_run_error(void);

/* Starts a thread that runs fn(arg). options may be NULL. If the result is CML_OK, fn runs exactly once; otherwise it
 * does not run. Never waits. Outside a run, returns CML_NO_RUN unless the options name a runtime. Returns CML_CLOSED if
 * that runtime has been stopped. */
CML_INLINE_ CML_CHECKED_ int cml_spawn_with(const cml_spawn_options *options, cml_fn *fn, const void *arg)
{
    return cml_spawn_raw(NULL, sizeof(cml_spawn_options), options, fn, arg);
}

/* Like cml_spawn_with, with default options. */
CML_INLINE_ CML_CHECKED_ int cml_spawn(cml_fn *fn, void *arg)
{
    return cml_spawn_with(NULL, fn, arg);
}

/* These macros also record the caller's line, for reports. */
#define cml_spawn_with(...) cml_spawn_raw(CML_HERE_, sizeof(cml_spawn_options), __VA_ARGS__)
#define cml_spawn(...) cml_spawn_with(NULL, __VA_ARGS__)

/* Starts a thread whose fn receives its own copy of the pointed-to value. The copy is valid until fn returns.
 * A void pointer, a char pointer or an array of several elements does not compile, because only part of the data would
 * be copied. Pass &array, or set cml_spawn_options.copy. */
#define cml_spawn_copy(fn, ...) cml_spawn_with(CML_COPYING_(CML_COPY_SIZE_(__VA_ARGS__)), (fn), (__VA_ARGS__))

/* Lets the other ready threads of this worker run first. Not a wait, but returns CML_CANCELED or CML_TIMEOUT where a
 * wait would, and otherwise CML_OK. */
CML_API_ int cml_yield(void) CML_CHECKED_;

/* Ends the calling thread with a message, and makes its run return CML_FAILED. On an outside thread, prints the message
 * and aborts. */
CML_API_ void cml_fail(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));

/* Calls fn(arg) and returns its result. Once the limit has passed, fn's waits return CML_TIMEOUT. */
CML_API_ int cml_within(cml_time limit, cml_fn *fn, void *arg) CML_CHECKED_;

/* Calls fn(arg) and returns its result. fn's waits ignore cancellation and limits from outside the call. */
CML_API_ int cml_shielded(cml_fn *fn, void *arg);

/* Calls fn(arg) on an OS thread of the run's blocking pool, leaving the worker free, and returns fn's result. While
 * `blocking_threads` calls are running, further calls queue; a call that waits inside libcml does not count. If
 * cancellation or a time limit comes before fn starts, returns CML_CANCELED or CML_TIMEOUT. Once started, fn runs to
 * completion. Returns -EAGAIN without calling fn if no OS thread can be created and no call is running. On an outside
 * thread, calls fn directly. */
CML_API_ int cml_blocking(cml_fn *fn, void *arg) CML_CHECKED_;

#endif
