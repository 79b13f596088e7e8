/* While jobs are queued and the cap leaves room, exactly one pool thread is the searcher, which has been woken or made,
 * and will look at the queue. A searcher that takes a job and leaves others behind summons the next searcher. So a
 * flood of short jobs is served by the few threads that are awake, with no system call, and slow jobs still get a
 * thread each.
 *
 * The thread that fell asleep last is woken first, so the threads that a trickle of jobs does not need stay idle, and
 * retire.
 *
 * A job that sleeps inside the library may be waiting for a queued job, so it does not count against the cap meanwhile.
 * The job goes on at once when it is woken, even if that exceeds the cap for a while. */
#include "thread/pool.h"

#include "os/futex.h"
#include "os/processes.h"
#include "os/threads.h"

/* Enough for any disk's queue, and well below the usual limits on a process's threads. */
enum { DEFAULT_CAP = 512 };

/* Long enough that making the thread again costs next to nothing beside the pause. */
#define LONGEST_IDLE CML_SECONDS(2)

/* Lives on the OS thread's own stack. */
typedef struct {
    Pool *pool;
    WaitListener listener;
    unsigned waits;             /* the library's waits that the job is in, one inside another */
    List link;                  /* among the idle threads; under the pool's mutex */
    _Atomic uint32_t is_asleep; /* changes under the pool's mutex; also the futex */
} PoolThread;

static Job *job_of(List *link)
{
    return CONTAINER_OF(link, Job, link);
}

/* The functions from here to await_summons are called with the pool's mutex held. */

static void dequeue(Pool *pool, Job *job)
{
    list_remove(&job->link);
    store_relaxed(&pool->has_jobs, !list_is_empty(&pool->jobs));
}

static bool can_start_job(const Pool *pool)
{
    return !list_is_empty(&pool->jobs) && pool->running < pool->cap;
}

static void end_job(Host *host, Job *job, List *woken)
{
    if (job->offer && thread_claim(&host->locker, job->offer->thread)) {
        store_relaxed(&job->offer->queued, false);
        offer_commit_to(woken, job->offer, CML_OK);
    }
    race_release(job);
    store_release(&job->stage, JOB_ENDED);
}

static void fail_queued_jobs(Host *host, Pool *pool, int status, List *woken)
{
    while (!list_is_empty(&pool->jobs)) {
        Job *job = job_of(pool->jobs.next);
        dequeue(pool, job);
        job->result = status;
        end_job(host, job, woken);
    }
}

/* Returns the futex of the latest thread to fall asleep, which the caller must wake. */
static _Atomic uint32_t *rouse_latest(Pool *pool)
{
    PoolThread *thread = CONTAINER_OF(list_remove(pool->idle.previous), PoolThread, link);
    store_relaxed(&thread->is_asleep, false);
    return &thread->is_asleep;
}

static void unlock_and_wake(Host *host, Pool *pool, List *woken)
{
    pthread_mutex_unlock(&pool->mutex);
    wake_all(host, woken);
}

static void *serve(void *arg);

/* Releases the mutex, summons a searcher if necessary, and wakes the threads on the list. Where no OS thread
 * can be made, the queue waits for the running jobs. With no job running the queue might wait for ever, so the queued
 * jobs fail. */
static void unlock_and_summon(Host *host, Pool *pool, List *woken)
{
    if (!pool->has_searcher && can_start_job(pool) && list_is_empty(&pool->idle)) {
        pool->has_searcher = pool->is_growing = true;
        unlock_and_wake(host, pool, woken);
        pthread_t thread;
        const int error = pthread_create(&thread, NULL, serve, pool);
        if (error == 0)
            return;
        pthread_mutex_lock(&pool->mutex);
        pool->has_searcher = pool->is_growing = false;
        if (pool->running == 0 && list_is_empty(&pool->idle))
            fail_queued_jobs(host, pool, -error, woken);
    }
    _Atomic uint32_t *sleeper = NULL;
    if (!pool->has_searcher && can_start_job(pool) && !list_is_empty(&pool->idle)) {
        pool->has_searcher = true;
        sleeper = rouse_latest(pool);
    }
    unlock_and_wake(host, pool, woken);
    if (sleeper)
        futex_wake(sleeper);
}

/* The lock keeps the job from ending, and so its caller, while a report reads the caller's name. */
static void note_caller(Host *host, const Thread *caller)
{
    lock(&host->locker, &host->outside.lock, RANK_LEAF);
    host->caller = caller;
    unlock(&host->locker, &host->outside.lock, RANK_LEAF);
}

/* Runs the oldest job, with the mutex released meanwhile. The list holds the caller of the previous job, and afterwards
 * the caller of this job. A caller is woken only once this thread has settled what it does next, so that the caller's
 * next job makes no needless thread. */
static void run_next_job(Pool *pool, List *woken)
{
    Job *job = job_of(pool->jobs.next);
    dequeue(pool, job);
    store_relaxed(&job->stage, JOB_STARTED);
    pool->running++;
    unlock_and_summon(this_host(), pool, woken);

    note_caller(this_host(), job->caller);
    this_thread()->wait.strand.bindings = job->bindings;
    errno = job->error_number;
    job->result = job->fn(job->arg);
    job->error_number = errno;

    Host *host = this_host();                   /* stops a child that the job has forked */
    thread_abandon_holds(host, &host->outside); /* the next job is a stranger to this one */
    host->outside.wait.strand.bindings = NULL;
    note_caller(host, NULL);
    pthread_mutex_lock(&pool->mutex);
    pool->running--;
    end_job(host, job, woken);
}

/* Acts as the searcher for a moment. A caller that makes one call after another then need not wake this thread. */
static void search_briefly(Host *host, Pool *pool, List *woken)
{
    pool->has_searcher = true;
    unlock_and_wake(host, pool, woken);
    cml_patience_begin(&host->patience, CML_FOREVER);
    while (!load_relaxed(&pool->has_jobs) && cml_patience_wait(&host->patience, 1)) {
    }
    host->patience.is_spent = false;
    pthread_mutex_lock(&pool->mutex);
    pool->has_searcher = false;
}

/* Sleeps until this thread is summoned, and then returns true; or until it is time to retire. */
static bool await_summons(Host *host, PoolThread *self, List *woken)
{
    Pool *pool = self->pool;
    list_append(&pool->idle, &self->link);
    store_relaxed(&self->is_asleep, true);
    unlock_and_wake(host, pool, woken);

    locker_sleep(&host->locker);
    while (load_relaxed(&self->is_asleep) &&
           (futex_wait(&self->is_asleep, true, clock_now() + LONGEST_IDLE) || cml_os_thread_has_children())) {
    }
    locker_wake(&host->locker);

    pthread_mutex_lock(&pool->mutex);
    const bool is_summoned = !load_relaxed(&self->is_asleep);
    if (!is_summoned)
        list_remove(&self->link);
    return is_summoned;
}

static void note_wait(WaitListener *listener, bool begins)
{
    PoolThread *self = CONTAINER_OF(listener, PoolThread, listener);
    if (begins ? self->waits++ > 0 : --self->waits > 0)
        return;
    List woken;
    list_init(&woken);
    pthread_mutex_lock(&self->pool->mutex);
    self->pool->running = begins ? self->pool->running - 1 : self->pool->running + 1;
    unlock_and_summon(this_host(), self->pool, &woken);
}

Pool *cml_pool_of(const Host *host)
{
    return host->listener ? CONTAINER_OF(host->listener, PoolThread, listener)->pool : NULL;
}

static void *serve(void *arg)
{
    Pool *pool = arg;
    cml_os_thread_name("cml-blocking");
    PoolThread self = {.pool = pool, .listener = {note_wait}};
    Host *host = this_host();
    host->listener = &self.listener;
    List woken;
    list_init(&woken);

    pthread_mutex_lock(&pool->mutex);
    pool->threads++;
    pool->is_growing = false;
    do {
        pool->has_searcher = false;
        while (can_start_job(pool)) {
            run_next_job(pool, &woken);
            if (list_is_empty(&pool->jobs) && !pool->has_searcher)
                search_briefly(host, pool, &woken);
        }
    } while (!pool->is_stopping && await_summons(host, &self, &woken));

    host->listener = NULL;
    const Retiree previous = retiree_succeed(&pool->retiree);
    pool->threads--;
    pthread_cond_signal(&pool->has_shrunk);
    pthread_mutex_unlock(&pool->mutex);
    retiree_join(previous);
    return NULL;
}

static bool job_has_ended(Host *host, const cml_event *event)
{
    (void)host;
    const Job *job = event->data_;
    return load_acquire(&job->stage) == JOB_ENDED;
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    if (!job_has_ended(host, event))
        return NOT_READY;
    race_acquire(event->data_);
    return CML_OK;
}

static bool enrol(Host *host, Offer *offer)
{
    Job *job = offer->data;
    Pool *pool = job->pool;
    pthread_mutex_lock(&pool->mutex);
    const JobStage stage = load_relaxed(&job->stage);
    if (stage == JOB_NEW) {
        list_append(&pool->jobs, &job->link);
        store_relaxed(&pool->has_jobs, true);
        store_relaxed(&job->stage, JOB_QUEUED);
    }
    if (stage != JOB_ENDED) {
        job->offer = offer;
        store_relaxed(&offer->queued, true);
    }
    List woken;
    list_init(&woken);
    unlock_and_summon(host, pool, &woken);
    return stage != JOB_ENDED;
}

static void withdraw(Host *host, Offer *offer)
{
    (void)host;
    Job *job = offer->data;
    pthread_mutex_lock(&job->pool->mutex);
    job->offer = NULL;
    store_relaxed(&offer->queued, false);
    pthread_mutex_unlock(&job->pool->mutex);
}

cml_event cml_pool_on_job(Job *job)
{
    static const Source job_end = {job_has_ended, attempt, enrol, withdraw, .purpose = "for a blocking call"};
    return source_event(&job_end, NULL, job, 0);
}

bool cml_pool_recall(Job *job)
{
    pthread_mutex_lock(&job->pool->mutex);
    const JobStage stage = load_relaxed(&job->stage);
    if (stage == JOB_QUEUED)
        dequeue(job->pool, job);
    pthread_mutex_unlock(&job->pool->mutex);
    return stage == JOB_NEW || stage == JOB_QUEUED;
}

void cml_pool_init(Pool *pool, unsigned cap)
{
    *pool = (Pool){
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .cap = cap > 0 ? cap : DEFAULT_CAP,
        .has_shrunk = PTHREAD_COND_INITIALIZER,
    };
    list_init(&pool->jobs);
    list_init(&pool->idle);
}

void cml_pool_finish(Pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    pool->is_stopping = true;
    while (!list_is_empty(&pool->idle))
        futex_wake(rouse_latest(pool));
    while (pool->threads > 0 || pool->is_growing)
        pthread_cond_wait(&pool->has_shrunk, &pool->mutex);
    pthread_mutex_unlock(&pool->mutex);
    retiree_join(pool->retiree);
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
