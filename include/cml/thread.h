/* Runs, threads, time limits and shields. */
#ifndef CML_THREAD_H
#define CML_THREAD_H

#include "custodian.h"

/* Threads that are waited for and canceled together; see group.h. A counted object. */
typedef struct cml_group cml_group;

/* The handle of a run in the background; see runtime.h. */
typedef struct cml_runtime cml_runtime;

/* How a run is set up. A field left at zero takes its default. */
typedef struct {
    unsigned workers;  /* 0: CML_WORKERS, or the cores this process may use; at most 4,096 */
    size_t stack_size; /* 0: 256 KiB; at least 32 KiB is given, and at most 1 TiB may be asked for */
    uint64_t seed;     /* 0: CML_SEED, or a fresh one; with one worker, a seed fixes every draw */
    bool isolated;     /* a promise that no outside thread wakes a thread of this run */
    /* Gets each failure's line, in place of standard error. It runs shielded, on the thread that fails. */
    void (*on_failure)(const char *line, void *arg);
    void *on_failure_arg;
    bool virtual_time;         /* the run's clock moves only when every thread waits, straight to the next timer */
    bool shuffled;             /* the seed decides which ready thread runs, and at which calls it is preempted */
    int dump_signal;           /* 0: none; this signal prints cml_dump on standard error */
    unsigned blocking_threads; /* 0: 512; the most cml_blocking calls that run at once; the others queue */
    unsigned spare_workers;    /* 0: 512; the most OS threads that stand in for stuck workers; at most 4,096 */
} cml_options;

/* How a thread is set up. A field left at zero takes its default. */
typedef struct {
    const char *name;         /* for reports; it is copied */
    cml_group *group;         /* the group that it joins */
    size_t copy;              /* fn gets its own copy of this many bytes at arg; 0: arg itself */
    size_t stack_size;        /* 0: the run's */
    bool pinned;              /* stays on one OS thread, and waits while that is stuck */
    cml_custodian *custodian; /* its current custodian; NULL: the spawner's, or the root of `runtime` */
    cml_runtime *runtime;     /* where it runs, whichever OS thread spawns it; NULL: the spawner's run */
} cml_spawn_options;

/* The sizes let the option structs grow under programs that are already linked. A new field must start at or
 * beyond the old size, since those programs leave anything in the padding. */
CML_API_ int cml_run_raw(cml_fn *fn, void *arg, const cml_options *options, size_t options_size) CML_CHECKED_;
CML_API_ int cml_spawn_raw(const char *site, size_t options_size, const cml_spawn_options *options, cml_fn *fn,
                           const void *arg) CML_CHECKED_;

/* Runs fn as the main thread, then cancels the other threads and waits for them. Returns fn's result, CML_DEADLOCK,
 * CML_FAILED, or -errno if the run could not start. options may be NULL. */
CML_INLINE_ CML_CHECKED_ int cml_run(cml_fn *fn, void *arg, const cml_options *options)
{
    return cml_run_raw(fn, arg, options, sizeof(cml_options));
}

/* Returns the first failure's message or the deadlock report of the caller's last run, or "" if there was neither. The
 * text lasts until the caller starts another run, or ends. */
CML_API_ const char *cml_run_error(void);

/* Starts a thread as the options say; options may be NULL. After CML_OK fn runs exactly once, and after any other
 * status fn does not run. Never waits. Returns CML_NO_RUN outside a run, unless the options name a runtime, and
 * CML_CLOSED if that runtime has been stopped. */
CML_INLINE_ CML_CHECKED_ int cml_spawn_with(const cml_spawn_options *options, cml_fn *fn, const void *arg)
{
    return cml_spawn_raw(NULL, sizeof(cml_spawn_options), options, fn, arg);
}

/* Starts a thread that runs fn(arg), as cml_spawn_with does. */
CML_INLINE_ CML_CHECKED_ int cml_spawn(cml_fn *fn, void *arg)
{
    return cml_spawn_with(NULL, fn, arg);
}

/* Called by name, the two also note the caller's line. */
#define cml_spawn_with(...) cml_spawn_raw(CML_HERE_, sizeof(cml_spawn_options), __VA_ARGS__)
#define cml_spawn(...) cml_spawn_with(NULL, __VA_ARGS__)

/* Starts a thread whose fn gets its own copy of what the pointer points to. The copy lasts until fn returns.
 * A void pointer, a char pointer or an array of several elements does not compile, since only a part would be copied:
 * pass &array, or give the size in cml_spawn_options.copy. */
#define cml_spawn_copy(fn, ...) cml_spawn_with(CML_COPYING_(CML_COPY_SIZE_(__VA_ARGS__)), (fn), (__VA_ARGS__))

/* Lets the threads that are ready on this worker run first. Returns CML_OK, or the status that a wait would return
 * here: CML_CANCELED or CML_TIMEOUT. The call is not a wait. */
CML_API_ int cml_yield(void) CML_CHECKED_;

/* Ends the calling thread with a message, and makes its run return CML_FAILED. On an outside thread, prints the message
 * and aborts. */
CML_API_ void cml_fail(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));

/* Calls fn(arg) and returns its result. Once the limit has passed, fn's waits return CML_TIMEOUT. */
CML_API_ int cml_within(cml_time limit, cml_fn *fn, void *arg) CML_CHECKED_;

/* Calls fn(arg) and returns its result. fn's waits ignore cancellation and limits from outside the call. */
CML_API_ int cml_shielded(cml_fn *fn, void *arg);

/* Calls fn(arg) on an OS thread of the run's blocking pool while the worker goes on, and returns fn's result. While
 * `blocking_threads` calls are running, further calls queue; a call that waits inside libcml does not count. Until fn
 * starts, cancellation or a limit withdraws the call, which returns CML_CANCELED or CML_TIMEOUT. Once started, fn runs
 * to its end. Returns -EAGAIN without calling fn if no OS thread can be made and no call is running. An outside thread
 * calls fn itself. */
CML_API_ int cml_blocking(cml_fn *fn, void *arg) CML_CHECKED_;

#endif
