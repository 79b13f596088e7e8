/* The OS threads of a run that serve cml_blocking. There are as many as there are calls in progress, since one call
 * may wait for another; those that have idled for a while end. */
#ifndef THREAD_BLOCKING_H
#define THREAD_BLOCKING_H

#include <pthread.h>

#include "base/list.h"
#include "wait/scope.h"

typedef struct {
    pthread_mutex_t mutex; /* covers the rest */
    pthread_cond_t has_job, has_shrunk;
    List jobs;
    unsigned job_count, threads, idle;
    bool is_growing; /* a thread has been made, and has yet to look for a job */
    bool is_stopping;
    bool has_corpse;
    pthread_t corpse; /* the latest to end, which the next joins */
} Pool;

void cml_pool_init(Pool *pool);

/* No job may be left. */
void cml_pool_finish(Pool *pool);

/* Never more than there are. */
unsigned cml_pool_threads(Pool *pool);

/* Returns cml_blocking(fn, arg), which here is no offer. With SHIELD_NONE, cancellation or a limit withdraws the call
 * until fn has started; with a shield, fn runs unless no OS thread can be made. */
int cml_blocking_aside(Shield strength, cml_fn *fn, void *arg);

#endif
