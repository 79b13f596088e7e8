/* The words of a deadlock report, and of cml_dump. */
#ifndef DEBUG_REPORT_H
#define DEBUG_REPORT_H

#include "thread/run_state.h"

/* Returns a line for each thread and what it waits on, with like threads folded together. The caller frees the text.
 * Returns NULL without memory. */
char *cml_report_deadlock(Host *host, Run *run);

#endif
