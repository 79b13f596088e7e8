/* The names, work, clocks and reports of the mixed workloads, for the C programs. ../README.md defines the workloads.
 */
#ifndef BENCH_MIXED_H
#define BENCH_MIXED_H

#include "bench.h"

enum { MAX_PARAMETERS = 3, NS_PER_US = 1000, CHUNK_BYTES = 65536 };

/* The workloads whose names differ only in their parameters. A list of families ends with an entry that has no name. */
struct family {
    const char *name;
    int required;      /* how many parameters the name must have; later parameters default to 0 */
    void (*run)(void); /* ends with a report_ function */
};

/* What the command line asks for. Written before the workload starts any thread. */
extern struct given {
    struct args args;
    int64_t n, param[MAX_PARAMETERS];
    const char *metric; /* what follows a colon in the name, or NULL */
} given;

/* If the workload belongs to one of the families, runs the workload and exits. Otherwise returns. */
void run_family(struct args args, const struct family *families);

/* Calls body(0), body(1), ... each on a thread of its own, and waits for the threads. Each program defines this
 * function for its own kind of thread. */
void run_all(int64_t count, void (*body)(int64_t index));

/* Computes for about that long, by the same number of rounds in every language. The results for several seeds XOR to
 * the result for the XOR of the seeds. */
int64_t work(int64_t seed, int64_t nanoseconds);

/* Returns a pseudo-random number from 0 to below - 1, by the same sequence in every language. */
static inline int64_t draw(uint64_t *state, int64_t below)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((*state >> 33) % (uint64_t)below);
}

/* Writes the path of a file in the folder $BENCH_BIN, and returns the path. */
const char *bench_file(char path[PATH_MAX], const char *name);

/* Makes closing the socket reset the connection, which leaves no TIME_WAIT behind to slow the next run. */
void reset_on_close(int socket_fd);

/* Starts a pthread that computes for ever on each core, and then restarts the clocks. */
void occupy_cores(void);

/* Leaves the time so far out of the figure. */
void restart_clocks(void);

/* Records a latency for the metrics p50 and p99. Any thread may call this function. */
void sample(int64_t nanoseconds);

/* Each prints its figure, or else the metric that the workload's name asks for, and exits. The wall time and the CPU
 * time are divided by count. */
__attribute__((noreturn)) void report_wall(int64_t count);
__attribute__((noreturn)) void report_cpu(int64_t count);
__attribute__((noreturn)) void report_figure(double figure, const char *unit, int64_t count);

#endif
