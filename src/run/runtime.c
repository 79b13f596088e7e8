/* A runtime is a run on an errand, whose main thread only waits to be canceled. */
#include "base/memory.h"
#include "choice/decide.h"
#include "os/futex.h"
#include "run/errand.h"
#include "run/run.h"
#include "thread/entrance.h"

typedef struct {
    Run run;
    Errand errand;
} Runtime;

/* The wait is not counted as a call. The turn could end at a call, and leave this thread ready behind the program's. */
static int await_stop(void *errand)
{
    cml_errand_reach(errand, ERRAND_UNDER_WAY);
    const cml_event never = cml_never();
    const ssize_t status = cml_decide(this_host(), &never, 1, CML_FOREVER).result;
    return status == CML_CANCELED ? CML_OK : (int)status;
}

/* Returns once the run is under way, or has failed to start. That takes about as long as making its OS threads. */
static int launch(Runtime *runtime)
{
    CML_TRY(cml_run_furnish(&runtime->run, NULL));
    Errand *errand = &runtime->errand;
    CML_TRY(cml_errand_start(errand, &runtime->run));
    while (atomic_load(&errand->stage) == ERRAND_STARTING)
        futex_wait(&errand->stage, ERRAND_STARTING, CML_FOREVER);
    return atomic_load(&errand->stage) == ERRAND_UNDER_WAY ? CML_OK : cml_errand_finish(errand, true);
}

int cml_runtime_start_raw(cml_runtime **out, const cml_options *options, size_t options_size)
{
    if (!out)
        return -EINVAL;
    *out = NULL;
    Runtime *runtime = memory_new(sizeof *runtime, 0, 0);
    if (!runtime)
        return -ENOMEM;
    runtime->run = (Run){.main = await_stop, .main_arg = &runtime->errand, .is_runtime = true};
    int status = cml_run_configure(&runtime->run, options, options_size);
    if (status == CML_OK && (status = launch(runtime)) != CML_OK)
        cml_run_conclude(&runtime->run, status);
    if (status == CML_OK)
        *out = cml_entrance_open(&runtime->run);
    else
        memory_free(runtime);
    return status;
}

int cml_runtime_stop(cml_runtime *runtime)
{
    if (!runtime)
        return -EINVAL;
    bool is_inside = false;
    Run *run = cml_entrance_close(runtime, cml_run_of_caller(), &is_inside);
    if (!run)
        return CML_CLOSED;
    if (is_inside) {
        cml_group_cancel(run->main_group);
        return -EDEADLK;
    }
    Runtime *whole = CONTAINER_OF(run, Runtime, run);
    const int result = cml_run_conclude(run, cml_errand_finish(&whole->errand, true));
    memory_free(whole);
    return result;
}
