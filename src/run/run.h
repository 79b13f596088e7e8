/* The steps of a run that cml_run and runtimes share. */
#ifndef RUN_RUN_H
#define RUN_RUN_H

#include "thread/run_state.h"

/* Clears the caller's cml_run_error, and reads the options into a run that has its main function. Returns CML_OK or
 * -errno. */
int cml_run_configure(Run *run, const cml_options *options, size_t options_size);

/* Makes what the run needs before it has workers. `parent` may be NULL. Returns CML_OK or -errno, and cml_run_conclude
 * must follow either. */
int cml_run_furnish(Run *run, cml_custodian *parent);

/* Does the whole run on the calling OS thread. Returns CML_OK, or why the run could not start. */
int cml_run_perform(Run *run);

/* Frees what cml_run_furnish made. `status` says whether the run took place. Returns the run's result, and leaves its
 * message with the caller. */
int cml_run_conclude(Run *run, int status);

/* Returns the innermost run that cannot end before the caller returns, or NULL. */
Run *cml_run_of_caller(void);

#endif
