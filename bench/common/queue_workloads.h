/* The queue workloads on pthreads, for any blocking queue. The file that includes this one defines the three
 * queue_ functions declared first, which lets the compiler inline them as it would in a real program. */
#ifndef BENCH_QUEUE_WORKLOADS_H
#define BENCH_QUEUE_WORKLOADS_H

#include "bench.h"

#include <pthread.h>
#include <stdatomic.h>

enum { QUEUE_BOUND = 1024 };

/* Makes the program's one queue. Gives false if it cannot be bounded as asked. */
static bool queue_open(bool bounded);
static void queue_put(int64_t value);
static int64_t queue_take(void);

/* A producer and a consumer that each handle as many values as first, first+step, ... below n. */
struct queue_pair {
    int64_t first, step, n;
    atomic_bool *taken; /* a flag for each value, shared by all pairs */
    int64_t sum;
};

static void *queue_produce(void *arg)
{
    const struct queue_pair pair = *(struct queue_pair *)arg;
    for (int64_t value = pair.first; value < pair.n; value += pair.step)
        queue_put(value);
    return NULL;
}

static void *queue_consume(void *arg)
{
    const struct queue_pair pair = *(struct queue_pair *)arg;
    int64_t sum = 0;
    for (int64_t i = pair.first; i < pair.n; i += pair.step)
        sum += queue_take();
    ((struct queue_pair *)arg)->sum = sum;
    return NULL;
}

/* N takes, each of a different value below N, leave none lost. */
static void *queue_audit(void *arg)
{
    struct queue_pair *pair = arg;
    int64_t *least_next = allocated(calloc((size_t)pair->step, sizeof *least_next));
    for (int64_t i = pair->first; i < pair->n; i += pair->step) {
        int64_t value = queue_take();
        if (value < 0 || value >= pair->n)
            die("a value came out that nobody put in");
        if (atomic_exchange(&pair->taken[value], true))
            die("a value came out twice");
        int64_t producer = value % pair->step;
        if (value < least_next[producer])
            die("a producer's values came out in the wrong order");
        least_next[producer] = value + 1;
        pair->sum += value;
    }
    free(least_next);
    return NULL;
}

static pthread_t queue_start(void *(*body)(void *), struct queue_pair *pair)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, pair) != 0)
        die("cannot start a pthread");
    return thread;
}

/* Gives the sum of what the consumers took. */
static int64_t queue_transfer(int count, int64_t n, bool audited)
{
    struct queue_pair *pairs = allocated(calloc((size_t)count, sizeof *pairs));
    atomic_bool *taken = audited ? allocated(calloc((size_t)n, sizeof *taken)) : NULL;
    pthread_t *threads = allocated(calloc(2 * (size_t)count, sizeof *threads));
    size_t started = 0;
    for (int k = 0; k < count; k++) {
        pairs[k] = (struct queue_pair){.first = k, .step = count, .n = n, .taken = taken};
        threads[started++] = queue_start(queue_produce, &pairs[k]);
        threads[started++] = queue_start(audited ? queue_audit : queue_consume, &pairs[k]);
    }
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    int64_t sum = 0;
    for (int k = 0; k < count; k++)
        sum += pairs[k].sum;
    free(threads);
    free(taken);
    free(pairs);
    return sum;
}

static void *queue_produce_then_consume(void *pair)
{
    queue_produce(pair);
    return queue_consume(pair);
}

/* On a second thread: glibc skips atomics while a process has only one. */
static int64_t queue_solo(int64_t n)
{
    struct queue_pair pair = {.step = 1, .n = n};
    pthread_join(queue_start(queue_produce_then_consume, &pair), NULL);
    return pair.sum;
}

/* Runs the workload, reports it and exits. Gives EXIT_NO_WORKLOAD if it is not one for this queue. */
static int queue_main(struct args args)
{
    bool solo = strcmp(args.workload, "queuesolo") == 0;
    bool bounded = strcmp(args.workload, "queuebounded") == 0;
    int timed_pairs = bounded ? 2 : parse_pairs(args.workload, "queue");
    int audited_pairs = parse_pairs(args.workload, "audit");
    int pairs = timed_pairs + audited_pairs;

    double start = wall_ns();
    if ((!solo && pairs <= 0) || !queue_open(bounded))
        return EXIT_NO_WORKLOAD;
    check(solo ? queue_solo(args.n) : queue_transfer(pairs, args.n, audited_pairs > 0), sum_below(args.n));
    report(args.workload, ns_per(start, args.n), "ns/msg");
}

#endif
