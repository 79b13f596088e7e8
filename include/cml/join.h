/* Thread handles, for joining or canceling a single thread. */
#ifndef CML_JOIN_H
#define CML_JOIN_H

#include "event.h"
#include "thread.h"

/* A thread's handle: a counted object that may outlive the thread and its run. Releasing the handle does not cancel the
 * thread. */
typedef struct cml_thread cml_thread;

CML_API_ int cml_thread_start_raw(const char *label, const char *site, size_t options_size, cml_thread **out,
                                  const cml_spawn_options *options, cml_fn *fn, const void *arg) CML_CHECKED_;

/* Like cml_spawn_with, but also stores a handle that the caller releases. *out is set before fn starts, and is NULL
 * after a failure. */
CML_INLINE_ CML_CHECKED_ int cml_thread_start(cml_thread **out, const cml_spawn_options *options, cml_fn *fn,
                                              const void *arg)
{
    return cml_thread_start_raw("a thread", NULL, sizeof(cml_spawn_options), out, options, fn, arg);
}
#define cml_thread_start(...) \
    cml_thread_start_raw("the thread spawned at " CML_HERE_, CML_HERE_, sizeof(cml_spawn_options), __VA_ARGS__)

/* Waits for the thread to end, and returns CML_OK. Unless result is NULL, *result is then exactly what the thread's
 * function returned, or CML_FAILED. A joiner that is canceled or out of time leaves the thread running. Any number of
 * joins get the same result. Returns -EDEADLK if a thread joins itself. */
CML_API_ int cml_join(cml_thread *thread, int *result) CML_CHECKED_;

/* cml_join as an event. */
CML_INLINE_ CML_CHECKED_ cml_event cml_on_join(cml_thread *thread, int *result)
{
    return cml_take_event_(thread, result);
}

/* Cancels the thread, unless the thread has ended. Never waits. */
CML_API_ void cml_cancel(cml_thread *thread);

#endif
