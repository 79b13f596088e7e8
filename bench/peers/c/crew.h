/* What the programs that run mixed workloads on pthreads share. */
#ifndef BENCH_CREW_H
#define BENCH_CREW_H

#include "../../common/mixed.h"

/* Runs the workload on WORKERS cores and exits. Returns EXIT_NO_WORKLOAD if the workload is in none of the families. */
int crew_main(struct args args, const struct family *families);

#endif
