/* Pipelines, pools, fork-join, broadcasts and crowds. */
#include "parts.h"

enum { STAGES = 4, POOL_SIZE = 8, MAX_LEAVES = 64, SUBSCRIBERS = 1000, BIG_FRAME_BYTES = 65536 };

/* pair-W-C */
static void pair(void)
{
    const int64_t cost = given.param[0];
    int_chan link = int_chan_new((size_t)given.param[1]);
    start(source, (struct part){.out = link, .cost = cost});
    int64_t all = 0;
    for (int64_t i = 0; i < given.n; i++)
        all ^= work(get(link), cost);
    check(all, work(work(xor_up_to(given.n), cost), cost));
    report_wall(given.n);
}

/* pipeline-W-C */
static void pipeline(void)
{
    const size_t capacity = (size_t)given.param[1];
    struct part last = {.out = int_chan_new(capacity)};
    start(source, last);
    int64_t want = xor_up_to(given.n);
    for (int i = 0; i < STAGES; i++) {
        last = (struct part){.in = last.out, .out = int_chan_new(capacity), .cost = given.param[0]};
        start_stages(1, last);
        want = work(want, last.cost);
    }
    check(drain(last.out, given.n), want);
    report_wall(given.n);
}

/* Starts a source of jobs, and returns the part of a thread that serves them. */
static struct part start_jobs(int64_t capacity, int64_t cost)
{
    struct part part = {.in = int_chan_new((size_t)capacity), .out = int_chan_new((size_t)capacity), .cost = cost};
    start(source, (struct part){.out = part.in});
    return part;
}

/* pool-W-C */
static void pool(void)
{
    struct part part = start_jobs(given.param[1], given.param[0]);
    start_stages(POOL_SIZE, part);
    check(drain(part.out, given.n), work(xor_up_to(given.n), part.cost));
    report_wall(given.n);
}

static int shifting_stage(void *arg)
{
    enum { FREE_JOBS = 100000, COSTLY_JOBS = 10000 };
    const struct part *part = arg;
    for (int64_t job; cml_recv(part->in, &job) == CML_OK;) {
        work(job, job % (FREE_JOBS + COSTLY_JOBS) < FREE_JOBS ? 0 : part->cost);
        put(part->out, job);
    }
    return CML_OK;
}

/* shifting-C */
static void shifting(void)
{
    struct part part = start_jobs(given.param[0], 2 * NS_PER_US);
    for (int i = 0; i < POOL_SIZE; i++)
        start(shifting_stage, part);
    check(drain(part.out, given.n), xor_up_to(given.n));
    report_wall(given.n);
}

/* overlap-U-S */
static void overlap(void)
{
    const struct part helper = {.in = int_chan_new(1), .out = int_chan_new(1), .cost = given.param[0] * NS_PER_US};
    start_stages(1, helper);
    int64_t all = 0;
    for (int64_t value = 1; value <= given.n; value++) {
        work(value, given.param[1] * NS_PER_US);
        put(helper.in, value);
        work(value, helper.cost);
        all ^= get(helper.out);
    }
    check(all, work(xor_up_to(given.n), helper.cost));
    report_wall(given.n);
}

struct leaf {
    _Alignas(64) int64_t value;
};

static int work_on_leaf(void *arg)
{
    struct leaf *leaf = arg;
    leaf->value = work(leaf->value, given.param[1] * NS_PER_US);
    return CML_OK;
}

static int fork_leaves(cml_group *group, void *arg)
{
    struct leaf *leaves = arg;
    for (int64_t i = 0; i < given.param[0]; i++)
        must(cml_group_spawn(group, work_on_leaf, &leaves[i]));
    return CML_OK;
}

/* forkjoin-T-U-S */
static void fork_join(void)
{
    static struct leaf leaves[MAX_LEAVES];
    const int64_t count = given.param[0];
    if (count > MAX_LEAVES)
        die("too many leaves");
    int64_t all = 0;
    for (int64_t round = 0; round < given.n; round++) {
        work(round, given.param[2] * NS_PER_US);
        for (int64_t i = 0; i < count; i++)
            leaves[i].value = round * count + i + 1;
        must(cml_with_group(CML_TOGETHER, fork_leaves, leaves));
        for (int64_t i = 0; i < count; i++)
            all ^= leaves[i].value;
    }
    check(all, work(xor_up_to(given.n * count), given.param[1] * NS_PER_US));
    report_wall(given.n);
}

/* Works on every value until the channel closes, and then sends the XOR of the results. */
static int sink(void *arg)
{
    const struct part *part = arg;
    int64_t all = 0;
    for (int64_t value; cml_recv(part->in, &value) == CML_OK;)
        all ^= work(value, part->cost);
    return cml_send(part->out, all);
}

/* Expects the result of each sink for the values 1 to N. */
__attribute__((noreturn)) static void report_sinks(int64_t count, struct part part)
{
    const int64_t want = work(xor_up_to(given.n), part.cost);
    for (int64_t i = 0; i < count; i++)
        check(get(part.out), want);
    report_wall(given.n * count);
}

/* broadcast-W-C */
static void broadcast(void)
{
    int_chan news = allocated(cml_broadcast_new(int64_t, (size_t)given.param[1]));
    struct part part = {.out = int_chan_new(SUBSCRIBERS), .cost = given.param[0]};
    for (int i = 0; i < SUBSCRIBERS; i++) {
        part.in = allocated(cml_subscribe(news));
        start(sink, part);
    }
    for (int64_t value = 1; value <= given.n; value++)
        put(news, value);
    must(cml_close(news));
    report_sinks(SUBSCRIBERS, part);
}

/* throughput-T-W */
static void throughput(void)
{
    enum { CAPACITY = 1024 };
    const int64_t count = given.param[0];
    int_chan *mailboxes = allocated(calloc((size_t)count, sizeof *mailboxes));
    struct part part = {.out = int_chan_new((size_t)count), .cost = given.param[1]};
    for (int64_t i = 0; i < count; i++) {
        part.in = mailboxes[i] = int_chan_new(CAPACITY);
        start(sink, part);
    }
    for (int64_t value = 1; value <= given.n; value++)
        for (int64_t i = 0; i < count; i++)
            put(mailboxes[i], value);
    for (int64_t i = 0; i < count; i++)
        must(cml_close(mailboxes[i]));
    free(mailboxes);
    report_sinks(count, part);
}

__attribute__((noinline)) static bool wait_in_big_frame(int_chan gate, int64_t index)
{
    char frame[BIG_FRAME_BYTES] = {0};
    frame[index] = 1;
    __asm__ volatile("" : : "r"(frame) : "memory"); /* keeps the whole frame */
    return cml_recv(gate, NULL) == CML_CLOSED && frame[index];
}

static int wait_in_crowd(void *arg)
{
    const struct part *part = arg;
    put(part->out, 0);
    bool released = given.param[1] ? wait_in_big_frame(part->in, part->index) : cml_recv(part->in, NULL) == CML_CLOSED;
    return cml_send(part->out, released);
}

/* crowd-T-K-G */
static void crowd(void)
{
    const int64_t size = given.param[0];
    const int64_t idle_ms = given.param[2];
    int_chan out = int_chan_new((size_t)size);
    for (int64_t wave = 0; wave < given.n; wave++) {
        int_chan gate = int_chan_new(0);
        for (int64_t i = 0; i < size; i++)
            start(wait_in_crowd, (struct part){.in = gate, .out = out, .index = i % BIG_FRAME_BYTES});
        drain(out, size);
        must(cml_close(gate));
        int64_t released = 0;
        for (int64_t i = 0; i < size; i++)
            released += get(out);
        check(released, size);
        cml_release(gate);
        if (idle_ms > 0)
            must(cml_sleep(CML_MS(idle_ms)));
    }
    if (idle_ms > 0)
        report_cpu(given.n * size);
    report_wall(given.n * size);
}

const struct family flow_families[] = {
    {"pair", 2, pair},           {"pipeline", 2, pipeline},
    {"pool", 2, pool},           {"shifting", 1, shifting},
    {"overlap", 2, overlap},     {"forkjoin", 3, fork_join},
    {"broadcast", 2, broadcast}, {"throughput", 2, throughput},
    {"crowd", 2, crowd},         {0},
};
