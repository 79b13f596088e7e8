/* Usage: cxx-c or cxx-wrapper. Prints the median nanoseconds for each operation of each workload.
 *
 * cxx-wrapper times C and cml.hpp in turn. cxx-c has only the C workloads, and shows what they cost in a process
 * without a C++ runtime, where a switch need not look for exceptions in flight. */
#include <stdio.h>
#include <stdlib.h>

#include "workloads.h"

enum { RUNS = 21 };

#define ROW(name) {#name, c_##name, cxx_##name},
#define DECLARE_IF_LINKED(name) __attribute__((weak)) cml_fn cxx_##name;
EACH_WORKLOAD(DECLARE_IF_LINKED)

static int compare(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

static double median(double times[static RUNS])
{
    qsort(times, RUNS, sizeof *times, compare);
    return times[RUNS / 2];
}

static double time_workload(cml_fn *workload)
{
    const cml_time began = cml_now();
    if (cml_run(workload, NULL, &(cml_options){.workers = 1}) != CML_OK)
        abort();
    return (double)(cml_now() - began) / ROUNDS;
}

int main(void)
{
    const struct {
        const char *name;
        cml_fn *c, *cxx;
    } rows[] = {EACH_WORKLOAD(ROW)};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        double c[RUNS];
        double cxx[RUNS];
        for (int run = 0; run < RUNS; run++) {
            c[run] = time_workload(rows[i].c);
            cxx[run] = rows[i].cxx ? time_workload(rows[i].cxx) : 0;
        }
        printf("%-14s C %6.1f", rows[i].name, median(c));
        if (rows[i].cxx)
            printf("   C++ %6.1f   ratio %.2f", median(cxx), median(cxx) / median(c));
        putchar('\n');
    }
    return 0;
}
