/* The caller's side of a blocking call. */
#include "thread/blocking.h"

#include "choice/choose.h"
#include "thread/run_state.h"

static int await_job(void *job)
{
    return (int)cml_sync(cml_pool_on_job(job));
}

/* A call in progress keeps the run from being taken for deadlocked, and stops virtual time. */
static void note_call(bool begins)
{
    const Host *host = this_host();
    host->worker->external_waits += begins ? 1 : -1;
    host->worker->clock_holds += begins ? 1 : -1;
    store_relaxed(&host->current->life.is_in_blocking_call, begins);
}

static int perform_job(void *arg)
{
    Job *job = arg;
    Scheduler *scheduler = this_host()->scheduler;
    if (!scheduler) {
        CML_TRY(cml_yield()); /* notices a limit that has passed */
        return job->fn(job->arg);
    }
    job->pool = &run_of(scheduler)->pool;
    job->caller = this_thread();
    job->bindings = this_thread()->wait.strand.bindings;
    job->error_number = errno;
    note_call(true);
    int status = await_job(job);
    if (status != CML_OK && !cml_pool_recall(job))
        status = cml_call_aside(SHIELD_ABSOLUTE, await_job, job);
    note_call(false);
    errno = job->error_number;
    return status == CML_OK ? job->result : status;
}

int cml_blocking(cml_fn *fn, void *arg)
{
    if (!fn)
        return -EINVAL;
    CML_TRY(sync_always());
    return perform_job(&(Job){.fn = fn, .arg = arg});
}

int cml_blocking_aside(Shield strength, cml_fn *fn, void *arg)
{
    return cml_call_aside(strength, perform_job, &(Job){.fn = fn, .arg = arg});
}
