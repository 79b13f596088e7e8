/* Timers, bursts and blocking calls. */
#include "parts.h"

#include <stdatomic.h>
#include <unistd.h>

enum { LIMITED_PAIRS = 16, BURST_POOL_SIZE = 8, HEARTBEAT_POOL_SIZE = 4 };

static int64_t get_with_limit(int_chan from)
{
    int64_t value = 0;
    ssize_t status;
    do
        status = cml_sync_for(cml_on_recv(from, &value), CML_US(given.param[0]));
    while (status == CML_TIMEOUT);
    must(status);
    return value;
}

static int answer_with_limit(void *arg)
{
    const struct part *part = arg;
    for (int64_t i = 0; i < given.n; i++)
        put(part->out, get_with_limit(part->in) + 1);
    return CML_OK;
}

static void ask_with_limit(int64_t index)
{
    (void)index;
    const struct part partner = {.in = int_chan_new(0), .out = int_chan_new(0)};
    start(answer_with_limit, partner);
    must(cml_yield()); /* the partner waits first; otherwise only the sends block, and no timer is armed */
    int64_t value = 0;
    for (int64_t i = 0; i < given.n; i++) {
        put(partner.in, value);
        value = get_with_limit(partner.out);
    }
    check(value, given.n);
}

/* timercancel-US */
static void timer_cancel(void)
{
    run_all(LIMITED_PAIRS, ask_with_limit);
    report_wall(LIMITED_PAIRS * given.n);
}

static void sleep_repeatedly(int64_t index)
{
    const cml_time shortest = CML_US(given.param[1]);
    const cml_time span = shortest + shortest * index / given.param[0];
    for (int64_t i = 0; i < given.n; i++) {
        const cml_time due = cml_now() + span;
        must(cml_sleep(span));
        const cml_time lateness = cml_now() - due;
        check(lateness >= 0, true);
        sample(lateness);
    }
}

/* sleep-T-US */
static void sleeps(void)
{
    run_all(given.param[0], sleep_repeatedly);
    report_cpu(given.param[0] * given.n);
}

/* Returns the part of a pool's thread, for a workload whose parameters are a capacity and microseconds of work. */
static struct part pool_part(void)
{
    const size_t capacity = (size_t)given.param[0];
    return (struct part){
        .in = int_chan_new(capacity), .out = int_chan_new(capacity), .cost = given.param[1] * NS_PER_US};
}

/* bursty-J-U */
static void bursty(void)
{
    const int64_t jobs = given.param[0];
    const struct part pool = pool_part();
    start_stages(BURST_POOL_SIZE, pool);
    int64_t all = 0;
    for (int64_t burst = 0; burst < given.n; burst++) {
        must(cml_sleep(CML_MS(2)));
        const cml_time began = cml_now();
        for (int64_t job = 1; job <= jobs; job++)
            put(pool.in, burst * jobs + job);
        all ^= drain(pool.out, jobs);
        sample(cml_now() - began);
    }
    check(all, work(xor_up_to(given.n * jobs), pool.cost));
    report_cpu(given.n);
}

static _Atomic cml_time last_beat, longest_gap;

static void beat(void)
{
    const cml_time now = cml_now();
    const cml_time gap = now - atomic_exchange(&last_beat, now);
    if (gap > longest_gap)
        longest_gap = gap;
}

static int beat_every_millisecond(void *arg)
{
    (void)arg;
    while (cml_sleep(CML_MS(1)) == CML_OK)
        beat();
    return CML_OK;
}

/* heartbeat-C-U */
static void heartbeat(void)
{
    const struct part pool = pool_part();
    last_beat = cml_now();
    must(cml_spawn(beat_every_millisecond, NULL));
    start(source, (struct part){.out = pool.in});
    start_stages(HEARTBEAT_POOL_SIZE, pool);
    const int64_t all = drain(pool.out, given.n);
    beat();
    check(all, work(xor_up_to(given.n), pool.cost));
    report_figure((double)longest_gap, "max-ns", given.n);
}

/* Returns whether the call succeeded. */
static int make_system_call(void *arg)
{
    (void)arg;
    if (given.param[1] > 0)
        return nanosleep(&(struct timespec){.tv_nsec = given.param[1] * NS_PER_US}, NULL) == 0;
    return getppid() >= 0;
}

static void block_repeatedly(int64_t index)
{
    (void)index;
    for (int64_t i = 0; i < given.n; i++)
        check(cml_blocking(make_system_call, NULL), true);
}

/* blocking-T-US */
static void blocking(void)
{
    run_all(given.param[0], block_repeatedly);
    report_wall(given.param[0] * given.n);
}

const struct family timer_families[] = {
    {"timercancel", 1, timer_cancel}, {"sleep", 2, sleeps},      {"bursty", 2, bursty},
    {"heartbeat", 2, heartbeat},      {"blocking", 2, blocking}, {0},
};
