/* Small programs that between them reach the library's allocations and system calls. Each checks what it gets, and
 * gives the first status that is an error. */
#ifndef FAULTS_SCENARIOS_H
#define FAULTS_SCENARIOS_H

#include "support/harness.h"

/* Leaves the function with -ENOMEM if a constructor has given NULL. */
#define NEED(thing) CML_TRY((thing) ? CML_OK : -ENOMEM)

/* These are a run's main thread. */
cml_fn use_threads, use_channels, use_other_os_threads, use_pipes_and_files, use_tcp, use_datagrams, use_children;
cml_fn use_lingering, use_lines, use_toolkit, use_calls, use_extensions;

/* These run outside any run. */
cml_fn use_choices, use_failing_runs, use_runtime;

#endif
