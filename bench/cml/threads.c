/* Workloads that make many threads. */
#include "workloads.h"

#include <stdatomic.h>

enum { WAVE = 1000, FAN_OUT = 10, SLEEPS = 10 };

struct delivery {
    int64_t *slot;
    int64_t value;
};

static int deliver(void *arg)
{
    const struct delivery *delivery = arg;
    *delivery->slot = delivery->value;
    return CML_OK;
}

double spawn(int64_t n)
{
    double start = wall_ns();
    cml_group *group = allocated(cml_group_new(CML_TOGETHER));
    int64_t slots[WAVE] = {0};
    int64_t sum = 0;
    for (int64_t base = 0; base < n; base += WAVE) {
        for (int i = 0; i < WAVE; i++)
            must(cml_group_spawn_copy(group, deliver, &(struct delivery){&slots[i], base + i}));
        must(cml_group_wait(group));
        for (int i = 0; i < WAVE; i++)
            sum += slots[i];
    }
    check(sum, sum_below(n));
    return ns_per(start, n);
}

struct subtree {
    int_chan parent;
    int64_t first, leaves;
};

static int sum_subtree(void *arg)
{
    const struct subtree *tree = arg;
    int64_t sum = tree->first;
    if (tree->leaves > 1) {
        int_chan sums = int_chan_new(FAN_OUT);
        int64_t leaves = tree->leaves / FAN_OUT;
        for (int i = 0; i < FAN_OUT; i++)
            must(cml_spawn_copy(sum_subtree, &(struct subtree){sums, tree->first + i * leaves, leaves}));
        sum = recv_sum(sums, FAN_OUT);
        cml_release(sums);
    }
    return (int)must(cml_send(tree->parent, sum));
}

double skynet(int64_t n)
{
    double start = wall_ns();
    int_chan root = int_chan_new(FAN_OUT);
    must(cml_spawn_copy(sum_subtree, &(struct subtree){root, 0, n}));
    check(recv_sum(root, 1), sum_below(n));
    return ns_per(start, (FAN_OUT * n - 1) / (FAN_OUT - 1));
}

struct sleeper {
    int64_t index;
    _Atomic int64_t *total_ms;
};

static int sleep_often(void *arg)
{
    const struct sleeper *sleeper = arg;
    int64_t slept = 0;
    for (int j = 0; j < SLEEPS; j++) {
        int64_t ms = 1 + (sleeper->index + j) % SLEEPS;
        must(cml_sleep(CML_MS(ms)));
        slept += ms;
    }
    *sleeper->total_ms += slept;
    return CML_OK;
}

double sleepers(int64_t n)
{
    double start = cpu_ns();
    cml_group *group = allocated(cml_group_new(CML_TOGETHER));
    _Atomic int64_t total_ms = 0;
    for (int64_t i = 0; i < n; i++)
        must(cml_group_spawn_copy(group, sleep_often, &(struct sleeper){i, &total_ms}));
    must(cml_group_wait(group));
    check(total_ms, sum_below(SLEEPS + 1) * n);
    return (cpu_ns() - start) / (double)(SLEEPS * n);
}

static _Atomic int64_t waiting;

static int park(void *arg)
{
    int_chan silent = arg;
    waiting++;
    int status = cml_recv(silent, NULL);
    waiting--;
    return status;
}

double parked(int64_t n)
{
    double before = memory_bytes();
    int_chan silent = int_chan_new(0);
    for (int64_t i = 0; i < n; i++)
        must(cml_spawn(park, silent));
    while (waiting < n)
        must(cml_sleep(CML_MS(1)));
    must(cml_sleep(CML_MS(100)));
    check(waiting, n);
    return (memory_bytes() - before) / (double)n;
}
