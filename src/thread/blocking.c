#include "thread/blocking.h"

#include "thread/run_state.h"
#include "wait/offer.h"

#define LONGEST_IDLE CML_SECONDS(10)

/* Lives on the caller's stack. */
typedef struct {
    List link;
    Thread *caller;
    cml_fn *fn;
    void *arg;
    int result, error_number;
} Job;

void cml_pool_init(Pool *pool)
{
    *pool = (Pool){.mutex = PTHREAD_MUTEX_INITIALIZER, .has_shrunk = PTHREAD_COND_INITIALIZER};
    list_init(&pool->jobs);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&pool->has_job, &attributes);
    pthread_condattr_destroy(&attributes);
}

static void *serve(void *arg);

/* Threads are made one at a time, each by the one before, so a flood of short jobs makes few. Gives 0 or -errno. */
static int grow_if_short(Pool *pool)
{
    if (pool->job_count <= pool->idle || pool->is_growing)
        return 0;
    pthread_t thread;
    const int error = pthread_create(&thread, NULL, serve, pool);
    pool->is_growing = error == 0;
    pool->threads += error == 0;
    return -error;
}

/* NULL if the thread is to end. */
static Job *await_job(Pool *pool)
{
    const struct timespec until = time_as_timespec(clock_now() + LONGEST_IDLE);
    pool->idle++;
    while (pool->job_count == 0 && !pool->is_stopping &&
           pthread_cond_timedwait(&pool->has_job, &pool->mutex, &until) == 0) {
    }
    pool->idle--;
    if (pool->job_count == 0)
        return NULL;
    pool->job_count--;
    (void)grow_if_short(pool); /* failing that, the jobs wait for the threads that there are */
    return CONTAINER_OF(list_pop(&pool->jobs), Job, link);
}

static void *serve(void *arg)
{
    Pool *pool = arg;
    Host *host = this_host();
    host->serves_run = true;
    pthread_mutex_lock(&pool->mutex);
    pool->is_growing = false;
    for (Job *job = NULL; (job = await_job(pool));) {
        pthread_mutex_unlock(&pool->mutex);
        errno = job->error_number;
        job->result = job->fn(job->arg);
        job->error_number = errno;
        host = this_host(); /* stops a child that the job has forked */
        race_release(job->caller);
        pthread_mutex_lock(&pool->mutex); /* so that the caller's next job finds this thread idle */
        wake(host, job->caller);
    }
    const bool must_join = pool->has_corpse;
    const pthread_t corpse = pool->corpse;
    pool->corpse = pthread_self();
    pool->has_corpse = true;
    pool->threads--;
    pthread_cond_signal(&pool->has_shrunk);
    pthread_mutex_unlock(&pool->mutex);
    if (must_join)
        pthread_join(corpse, NULL);
    return NULL;
}

void cml_pool_finish(Pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    pool->is_stopping = true;
    pthread_cond_broadcast(&pool->has_job);
    while (pool->threads > 0)
        pthread_cond_wait(&pool->has_shrunk, &pool->mutex);
    pthread_mutex_unlock(&pool->mutex);
    if (pool->has_corpse)
        pthread_join(pool->corpse, NULL);
    pthread_cond_destroy(&pool->has_job);
    pthread_cond_destroy(&pool->has_shrunk);
    pthread_mutex_destroy(&pool->mutex);
}

unsigned cml_pool_threads(Pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    const unsigned threads = pool->threads;
    pthread_mutex_unlock(&pool->mutex);
    return threads;
}

static int submit(Pool *pool, Job *job)
{
    pthread_mutex_lock(&pool->mutex);
    pool->job_count++;
    const int error = grow_if_short(pool);
    const bool will_run = pool->threads > 0;
    if (will_run)
        list_append(&pool->jobs, &job->link);
    else
        pool->job_count--;
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_signal(&pool->has_job);
    return will_run ? CML_OK : error;
}

int cml_blocking(cml_fn *fn, void *arg)
{
    if (!fn)
        return -EINVAL;
    CML_TRY(cml_sync(cml_always()));
    Host *host = this_host();
    if (!host->worker)
        return fn(arg);

    /* The thread is not `waiting`, so nobody but the job's thread can wake it. */
    Thread *self = host->current;
    Job job = {.caller = self, .fn = fn, .arg = arg, .error_number = errno};
    CML_TRY(submit(&run_of(host->scheduler)->pool, &job));
    host->worker->external_waits++;
    host->worker->clock_holds++;
    store_relaxed(&self->life.is_in_blocking_call, true);
    wait_for_claimant(host, self);
    store_relaxed(&self->life.is_in_blocking_call, false);
    host = this_host();
    host->worker->clock_holds--;
    host->worker->external_waits--;
    errno = job.error_number;
    return job.result;
}

typedef struct {
    cml_fn *fn;
    void *arg;
} Call;

static int call_blocking(void *arg)
{
    const Call *call = arg;
    return cml_blocking(call->fn, call->arg);
}

int cml_blocking_aside(Shield strength, cml_fn *fn, void *arg)
{
    return cml_call_aside(strength, call_blocking, &(Call){fn, arg});
}
