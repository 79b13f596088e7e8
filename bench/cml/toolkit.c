/* Workloads on locks, tickers, batches and the rest of the toolkit. */
#include "workloads.h"

enum { CAPACITY = 1024, BATCH = 64, CONTENDERS = 4, PARTIES = 8, PERMITS = 2, TICKERS = 1000 };

/* What the threads of a workload share. Each does so many rounds, and then sends its sum. */
struct crew {
    int64_t rounds, number;
    int_chan sums, values;
    cml_mutex *mutex;
    cml_condition *condition;
    cml_semaphore *semaphore;
    int64_t *counter; /* under the mutex */
};

static int64_t sum_of_crew(struct crew crew, int size, cml_fn *member)
{
    crew.sums = int_chan_new((size_t)size);
    for (crew.number = 0; crew.number < size; crew.number++)
        must(cml_spawn_copy(member, &crew));
    return recv_sum(crew.sums, size);
}

static int hand_in(const struct crew *crew, int64_t sum)
{
    return (int)must(cml_send(crew->sums, sum));
}

static int count_under_mutex(void *arg)
{
    const struct crew crew = *(struct crew *)arg;
    int64_t sum = 0;
    for (int64_t i = 0; i < crew.rounds; i++) {
        must(cml_mutex_lock(crew.mutex));
        sum += (*crew.counter)++;
        cml_mutex_unlock(crew.mutex);
    }
    return hand_in(&crew, sum);
}

double mutex1(int64_t n)
{
    double start = wall_ns();
    int64_t counter = 0;
    const struct crew crew = {.rounds = n, .mutex = allocated(cml_mutex_new()), .counter = &counter};
    check(sum_of_crew(crew, 1, count_under_mutex), sum_below(n));
    return ns_per(start, n);
}

static int count_with_permit(void *arg)
{
    const struct crew crew = *(struct crew *)arg;
    int64_t sum = 0;
    for (int64_t i = 0; i < crew.rounds; i++) {
        must(cml_semaphore_wait(crew.semaphore));
        sum += i;
        must(cml_semaphore_post(crew.semaphore));
    }
    return hand_in(&crew, sum);
}

double semaphore(int64_t n)
{
    double start = wall_ns();
    const struct crew crew = {.rounds = n / PARTIES, .semaphore = allocated(cml_semaphore_new(PERMITS))};
    check(sum_of_crew(crew, PARTIES, count_with_permit), PARTIES * sum_below(crew.rounds));
    return ns_per(start, n);
}

static int take_turns(void *arg)
{
    const struct crew crew = *(struct crew *)arg;
    int64_t sum = 0;
    for (int64_t i = 0; i < crew.rounds; i++) {
        must(cml_mutex_lock(crew.mutex));
        while (*crew.counter % 2 != crew.number)
            must(cml_condition_wait(crew.condition));
        sum += (*crew.counter)++;
        cml_condition_signal(crew.condition);
        cml_mutex_unlock(crew.mutex);
    }
    return hand_in(&crew, sum);
}

double condition(int64_t n)
{
    double start = wall_ns();
    int64_t counter = 0;
    struct crew crew = {.rounds = n, .mutex = allocated(cml_mutex_new()), .counter = &counter};
    crew.condition = allocated(cml_condition_new(crew.mutex));
    check(sum_of_crew(crew, 2, take_turns), sum_below(2 * n));
    return ns_per(start, n);
}

static int count_ticks(void *arg)
{
    const struct crew *crew = arg;
    cml_ticker *own = allocated(cml_ticker_new(CML_MS(5)));
    int64_t waits = 0;
    for (; waits < crew->rounds; waits++)
        must(cml_ticker_wait(own));
    return hand_in(crew, waits);
}

double ticker(int64_t n)
{
    double start = cpu_ns();
    const struct crew crew = {.rounds = n / TICKERS};
    check(sum_of_crew(crew, TICKERS, count_ticks), crew.rounds * TICKERS);
    return (cpu_ns() - start) / (double)n;
}

struct volley {
    cml_mvar(int64_t) ping, pong;
    int64_t n;
};

static int return_volley(void *arg)
{
    const struct volley *volley = arg;
    for (int64_t i = 0; i < volley->n; i++) {
        int64_t value;
        must(cml_mvar_take(volley->ping, &value));
        must(cml_mvar_put(volley->pong, value + 1));
    }
    return CML_OK;
}

double mvar(int64_t n)
{
    double start = wall_ns();
    struct volley volley = {allocated(cml_mvar_new(int64_t)), allocated(cml_mvar_new(int64_t)), n};
    must(cml_spawn_copy(return_volley, &volley));
    int64_t value = 0;
    for (int64_t i = 0; i < n; i++) {
        must(cml_mvar_put(volley.ping, value));
        must(cml_mvar_take(volley.pong, &value));
    }
    check(value, n);
    return ns_per(start, n);
}

double priority(int64_t n)
{
    double start = wall_ns();
    struct share high = {.first = 0, .step = 2, .n = n, .values = int_chan_new(CAPACITY)};
    struct share low = {.first = 1, .step = 2, .n = n, .values = int_chan_new(CAPACITY)};
    must(cml_spawn_copy(send_share, &high));
    must(cml_spawn_copy(send_share, &low));
    int64_t sum = 0;
    for (int64_t i = 0; i < n; i++) {
        int64_t value;
        must(cml_choose_first(cml_on_recv(high.values, &value), cml_on_recv(low.values, &value)).result);
        sum += value;
    }
    check(sum, sum_below(n));
    return ns_per(start, n);
}

static int send_batches(void *arg)
{
    const struct share *share = arg;
    for (int64_t value = share->first; value < share->n;) {
        int64_t batch[BATCH];
        size_t count = 0;
        for (; count < BATCH && value < share->n; value += share->step)
            batch[count++] = value;
        must(cml_send_all(share->values, batch, count, NULL));
    }
    return CML_OK;
}

static int sum_batches(void *arg)
{
    const struct crew *crew = arg;
    int64_t sum = 0;
    for (int64_t left = crew->rounds; left > 0;) {
        int64_t batch[BATCH];
        const ssize_t count = must(cml_recv_n(crew->values, batch, left < BATCH ? (size_t)left : BATCH));
        for (ssize_t i = 0; i < count; i++)
            sum += batch[i];
        left -= count;
    }
    return hand_in(crew, sum);
}

double mpmc_batched(int64_t n)
{
    double start = wall_ns();
    const struct crew crew = {.rounds = n / CONTENDERS, .values = int_chan_new(CAPACITY)};
    struct share share = {.step = CONTENDERS, .n = crew.rounds * CONTENDERS, .values = crew.values};
    for (share.first = 0; share.first < CONTENDERS; share.first++)
        must(cml_spawn_copy(send_batches, &share));
    check(sum_of_crew(crew, CONTENDERS, sum_batches), sum_below(share.n));
    return ns_per(start, n);
}

/* One thread sends 64 values and receives them again, n times. */
static double refill(int_chan in, int_chan out, bool in_batches, int64_t n)
{
    int64_t values[BATCH];
    for (int i = 0; i < BATCH; i++)
        values[i] = i;
    double start = wall_ns();
    for (int64_t round = 0; round < n; round++) {
        values[round % BATCH]++;
        if (in_batches) {
            must(cml_send_all(in, values, BATCH, NULL));
            check(cml_recv_n(out, values, BATCH), BATCH);
            continue;
        }
        for (int i = 0; i < BATCH; i++)
            must(cml_send(in, values[i]));
        for (int i = 0; i < BATCH; i++)
            must(cml_recv(out, &values[i]));
    }
    int64_t sum = 0;
    for (int i = 0; i < BATCH; i++)
        sum += values[i];
    check(sum, sum_below(BATCH) + n);
    return ns_per(start, n);
}

void run_refill(struct args args)
{
    const bool in_batches = strncmp(args.workload, "batch-", strlen("batch-")) == 0;
    if (!in_batches && strncmp(args.workload, "single-", strlen("single-")) != 0)
        return;
    const char *kind = strchr(args.workload, '-') + 1;
    const bool is_broadcast = strcmp(kind, "broadcast") == 0;
    const bool is_bounded = strcmp(kind, "bounded") == 0;
    if (!is_broadcast && !is_bounded && strcmp(kind, "unbounded") != 0)
        return;
    int_chan in = int_chan_new(is_broadcast ? CML_BROADCAST : is_bounded ? CAPACITY : CML_UNBOUNDED);
    int_chan out = is_broadcast ? allocated(cml_subscribe(in)) : in;
    report(args.workload, refill(in, out, in_batches, args.n), "ns/64");
}
