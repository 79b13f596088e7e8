/* The words of a deadlock report, and of cml_dump. */
#ifndef STRUCTURE_REPORT_H
#define STRUCTURE_REPORT_H

#include "structure/run.h"

/* A line for each thread and what it waits on, with like threads folded together. The caller frees it. NULL without
 * memory. */
char *cml_report_deadlock(Host *host, Run *run);

#endif
