/* The steps of a run that cml_run and runtimes share. */
#ifndef RUN_RUN_H
#define RUN_RUN_H

#include "thread/run_state.h"

/* Clears the caller's cml_run_error, and reads the options into a run that has its main function. Returns CML_OK or
 * -errno. */
int cml_run_configure(Run *run, const cml_options *options, size_t options_size);

/* Creates what the run needs before it has workers. `parent` may be NULL. Returns CML_OK or -errno; in either case,
 * cml_run_conclude must follow. */
int cml_run_furnish(Run *run, cml_custodian *parent);

/* Performs the whole run on the calling OS thread. Returns CML_OK, or the reason that the run could not start. */
int cml_run_perform(Run *run);

/* Frees what cml_run_furnish created. `status` says whether the run took place. Returns the run's result, and sets the
 * caller's cml_run_error. */
int cml_run_conclude(Run *run, int status);

/* Returns the innermost run that cannot end before the caller returns, or NULL. */
Run *cml_run_of_caller(void);

#endif
