/* The words of a deadlock report, and of cml_dump. */
#ifndef DEBUG_REPORT_H
#define DEBUG_REPORT_H

#include "thread/run_state.h"

/* Returns a line for each thread of the run and what it waits on, with equal lines merged, or NULL without memory. The
 * caller frees the text. `runs` is the registry's list, which the caller has locked. */
char *cml_report_deadlock(Host *host, List *runs, Run *run);

#endif
