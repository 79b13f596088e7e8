/* The workloads of ../README.md on libcml. As in the peers, the process exits once the result is known, so threads
 * and channels that last to the end of a workload are left as they are. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "../common/must.h"

/* Each runs on the main thread of a run, and gives its figure. */
double pingpong(int64_t n);
double ring(int64_t n);
double mpmc(int64_t n);
double green_queue(int pairs, int64_t n);
double sieve(int64_t n);
double pool(int64_t n);
double select4(int64_t n);
double branch4(int64_t n);
double select_both(int64_t n);
double timeout(int64_t n);
double spawn(int64_t n);
double skynet(int64_t n);
double sleepers(int64_t n);
double parked(int64_t n);
double echo(int64_t n);
double mutex1(int64_t n);
double semaphore(int64_t n);
double condition(int64_t n);
double ticker(int64_t n);
double mvar(int64_t n);
double priority(int64_t n);
double mpmc_batched(int64_t n);
double join(int64_t n);
double join_under(int64_t n);
double cancel(int64_t n);
double whole_call(int64_t n);
double race(int64_t n);
double any4(int64_t n);
double deferred(int64_t n);
double scoped_value(int64_t n);
double cut_off(int64_t n);

/* Runs single-KIND or batch-KIND, and exits. Else returns. */
void run_refill(struct args args);

/* Runs a queue workload on plain pthreads, outside any run, and exits. Else gives EXIT_NO_WORKLOAD. */
int run_on_pthreads(struct args args);

/* The two channels of a ping-pong of n round trips. */
struct rally {
    int_chan ping, pong;
    int64_t n;
};

/* One thread's part of n messages: first, first+step, ... below n. */
struct share {
    int64_t first, step, n;
    int_chan values; /* where they travel */
    int_chan sums;   /* where a receiver sends their sum */
};

/* A thread that sends a struct share. */
int send_share(void *arg);

/* The sum of the next count values. */
int64_t recv_sum(int_chan values, int64_t count);

#endif
