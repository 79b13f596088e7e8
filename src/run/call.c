/* cml_run: a run that lasts as long as one call. */
#include "run/errand.h"
#include "run/run.h"

/* Performs the run on another OS thread, so that the caller frees its worker and can be interrupted. */
static int perform_apart(Run *run)
{
    Errand errand;
    CML_TRY(cml_errand_start(&errand, run));
    return cml_errand_finish(&errand, false);
}

int cml_run_raw(cml_fn *fn, void *arg, const cml_options *options, size_t options_size)
{
    Run run = {
        .main = fn, .main_arg = arg, .enclosing = cml_run_of_caller(), .bindings = this_thread()->wait.strand.bindings};
    CML_TRY(cml_run_configure(&run, options, options_size));
    CML_TRY(cml_sync(cml_always()));
    const Thread *caller = this_thread();
    int status = cml_run_furnish(&run, caller->wait.strand.custodian);
    if (status == CML_OK)
        status =
            caller->scheduler || caller->wait.deadline != CML_FOREVER ? perform_apart(&run) : cml_run_perform(&run);
    return cml_run_conclude(&run, status);
}
