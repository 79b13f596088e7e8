#include "run/errand.h"

#include "os/futex.h"
#include "os/threads.h"
#include "run/run.h"
#include "wait/scope.h"

void cml_errand_reach(Errand *errand, ErrandStage stage)
{
    atomic_store(&errand->stage, stage);
    futex_wake(&errand->stage);
}

static void *perform_errand(void *arg)
{
    Errand *errand = arg;
    cml_os_thread_name("cml-worker");
    const int status = cml_run_perform(errand->run);
    cml_errand_reach(errand, ERRAND_OVER);
    cml_ivar_write(this_host(), errand->outcome, &status);
    return NULL;
}

int cml_errand_start(Errand *errand, Run *run)
{
    *errand = (Errand){.run = run, .outcome = cml_ivar_new_raw(sizeof(int), NULL, "the end of another run")};
    const int error = errand->outcome ? pthread_create(&errand->os_thread, NULL, perform_errand, errand) : ENOMEM;
    if (error != 0)
        cml_release_raw(errand->outcome);
    return -error;
}

static int await_errand(void *arg)
{
    Errand *errand = arg;
    return cml_ivar_read_raw(errand->outcome, &errand->status);
}

int cml_errand_finish(Errand *errand, bool cancels)
{
    const Thread *caller = this_thread();
    Run *outer = caller->scheduler ? run_of(caller->scheduler) : NULL;
    if (outer) {
        atomic_fetch_add(&outer->nested, 1);
        this_host()->worker->clock_holds++;
    }
    if (cancels || await_errand(errand) != CML_OK) {
        cml_group_cancel(errand->run->main_group);
        atomic_store(&errand->run->callers, outer ? 0 : 1);
        while (cml_call_aside(SHIELD_ABSOLUTE, await_errand, errand) != CML_OK) {
        }
    }
    if (outer) {
        this_host()->worker->clock_holds--;
        atomic_fetch_sub(&outer->nested, 1);
    }
    pthread_join(errand->os_thread, NULL);
    cml_release_raw(errand->outcome);
    return errand->status;
}
