/* The blocking pool: the OS threads of a run that serve cml_blocking, and the queue of jobs that wait for them. */
#ifndef THREAD_POOL_H
#define THREAD_POOL_H

#include "thread/retiree.h"
#include "wait/offer.h"

typedef struct {
    pthread_mutex_t mutex; /* covers the rest */
    List jobs;             /* the jobs that have not started, oldest first */
    atomic_bool has_jobs;  /* also read without the mutex, as a hint */
    bool has_searcher;     /* a pool thread is on its way to look at `jobs` */
    bool is_growing;       /* the searcher is a new thread, which `threads` does not count yet */
    bool is_stopping;
    unsigned running; /* jobs that have started, except those that wait inside the library */
    unsigned cap;     /* no job starts while this many are running */
    unsigned threads;
    List idle; /* the sleeping pool threads; the latest to fall asleep is last */
    pthread_cond_t has_shrunk;
    Retiree retiree;
} Pool;

typedef enum { JOB_NEW, JOB_QUEUED, JOB_STARTED, JOB_ENDED } JobStage;

/* One call of fn(arg). It lives on the caller's stack, and the pool's mutex covers it until it has ended. */
typedef struct {
    Pool *pool;
    cml_fn *fn;
    void *arg;
    const Thread *caller;
    const struct Binding *bindings; /* the caller's scoped values */
    int error_number;               /* errno, which travels to the pool thread and back */
    int result;                     /* fn's result, or -errno if no OS thread could be made for the job */
    /* The release of JOB_ENDED is the pool's last touch of the job, and pairs with the acquire in job_has_ended. */
    _Atomic JobStage stage;
    List link;
    Offer *offer; /* the caller's offer while the caller waits, and otherwise NULL */
} Job;

/* A cap of 0 means the default. */
void cml_pool_init(Pool *pool, unsigned cap);

/* Ends and joins the pool's threads. No job may be left. */
void cml_pool_finish(Pool *pool);

/* Returns the number of the pool's OS threads. The count may leave out a thread that is starting or ending, but is
 * never too high. */
unsigned cml_pool_threads(Pool *pool);

/* Returns the pool that the OS thread belongs to, or NULL. */
Pool *cml_pool_of(const Host *host);

/* Returns an event that is ready, with CML_OK, once the job has ended. The first wait that blocks on the event queues
 * the job, so a caller that is already canceled or out of time starts nothing. */
cml_event cml_pool_on_job(Job *job);

/* Takes a job back, or returns false if the job has started. The caller then must wait for the job's end. */
bool cml_pool_recall(Job *job);

#endif
