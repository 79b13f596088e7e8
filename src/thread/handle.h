/* A thread's handle: whether the thread runs, has been canceled or has ended, and who waits for the end. */
#ifndef THREAD_HANDLE_H
#define THREAD_HANDLE_H

#include "wait/scope.h"
#include "wait/wait_list.h"

struct cml_thread {
    Object object;
    cml_fn *fn; /* constant, as is the next */
    void *arg;
    Lock lock;      /* covers the rest */
    Thread *thread; /* NULL before the thread starts, and after it ends */
    Scope *scope;   /* the thread's outermost scope */
    WaitList joiners;
    int result;
    bool is_canceled;
    atomic_bool has_ended; /* its release pairs with a joiner's acquire, and publishes the result */
    _Alignas(CACHE_LINE) char copy[];
};

/* Returns a handle with room for a copy of copy_size bytes, or NULL without memory. The handle has two references: the
 * caller's and the thread's. */
cml_thread *cml_handle_new(const char *label, size_t copy_size);

/* The body of a thread that has a handle. The argument is that handle. */
int cml_handle_run(void *arg);

/* Records the result, wakes the joiners, and gives up the thread's reference. */
void cml_handle_finish(Host *host, cml_thread *handle, int result);

#endif
