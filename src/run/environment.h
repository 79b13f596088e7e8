/* The environment variables that configure runs. A setuid program ignores them, and an empty variable counts as unset.
 *
 * Both functions return 0 or -errno. They explain an error on standard error and in the caller's cml_run_error. */
#ifndef RUN_ENVIRONMENT_H
#define RUN_ENVIRONMENT_H

#include <cml.h>

enum { MOST_WORKERS = 4096 }; /* refuses a mistyped count before it exhausts the OS threads */

/* Fills the options left at 0 from CML_WORKERS and CML_SEED. */
int cml_environment_fill(cml_options *options);

/* Opens the file of CML_TRACE, if that variable is set. The caller then closes the trace. */
int cml_environment_open_trace(bool *is_open);

#endif
