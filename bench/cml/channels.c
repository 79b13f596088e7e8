/* Workloads made of plain sends and receives. */
#include "workloads.h"

enum { RING_SIZE = 503, POOL_WORKERS = 8, POOL_CAPACITY = 64 };

int send_share(void *arg)
{
    const struct share *share = arg;
    for (int64_t value = share->first; value < share->n; value += share->step)
        must(cml_send(share->values, value));
    return CML_OK;
}

int64_t recv_sum(int_chan values, int64_t count)
{
    int64_t sum = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t value;
        must(cml_recv(values, &value));
        sum += value;
    }
    return sum;
}

static int reply(void *arg)
{
    const struct rally *rally = arg;
    for (int64_t i = 0; i < rally->n; i++) {
        int64_t value;
        must(cml_recv(rally->ping, &value));
        must(cml_send(rally->pong, value + 1));
    }
    return CML_OK;
}

double pingpong(int64_t n)
{
    double start = wall_ns();
    struct rally rally = {int_chan_new(0), int_chan_new(0), n};
    must(cml_spawn_copy(reply, &rally));
    int64_t value = 0;
    for (int64_t i = 0; i < n; i++) {
        must(cml_send(rally.ping, value));
        must(cml_recv(rally.pong, &value));
    }
    check(value, n);
    return ns_per(start, n);
}

struct station {
    int64_t id;
    int_chan in, out, last;
};

static int pass_token(void *arg)
{
    const struct station *station = arg;
    for (;;) {
        int64_t token;
        must(cml_recv(station->in, &token));
        if (token == 0)
            return (int)must(cml_send(station->last, station->id));
        must(cml_send(station->out, token - 1));
    }
}

double ring(int64_t n)
{
    double start = wall_ns();
    int_chan links[RING_SIZE];
    for (int i = 0; i < RING_SIZE; i++)
        links[i] = int_chan_new(0);
    int_chan last = int_chan_new(0);
    for (int i = 0; i < RING_SIZE; i++)
        must(cml_spawn_copy(pass_token, &(struct station){i, links[i], links[(i + 1) % RING_SIZE], last}));
    must(cml_send(links[0], n));
    check(recv_sum(last, 1), n % RING_SIZE);
    return ns_per(start, n);
}

static int recv_share(void *arg)
{
    const struct share *share = arg;
    int64_t count = (share->n - share->first + share->step - 1) / share->step;
    return (int)must(cml_send(share->sums, recv_sum(share->values, count)));
}

static double transfer(int pairs, size_t capacity, int64_t n)
{
    double start = wall_ns();
    struct share share = {.step = pairs, .n = n, .values = int_chan_new(capacity), .sums = int_chan_new((size_t)pairs)};
    for (share.first = 0; share.first < pairs; share.first++) {
        must(cml_spawn_copy(send_share, &share));
        must(cml_spawn_copy(recv_share, &share));
    }
    check(recv_sum(share.sums, pairs), sum_below(n));
    return ns_per(start, n);
}

double mpmc(int64_t n)
{
    return transfer(4, 1024, n);
}

double green_queue(int pairs, int64_t n)
{
    return transfer(pairs, CML_UNBOUNDED, n);
}

struct filter {
    int64_t prime;
    int_chan in, out;
};

static int drop_multiples(void *arg)
{
    const struct filter *filter = arg;
    while (true) {
        int64_t value;
        CML_TRY(cml_recv(filter->in, &value));
        if (value % filter->prime != 0)
            CML_TRY(cml_send(filter->out, value));
    }
}

double sieve(int64_t n)
{
    int64_t want = nth_prime(n);
    double start = wall_ns();
    int_chan end = int_chan_new(0);
    must(cml_spawn_copy(send_share, &(struct share){.first = 2, .step = 1, .n = INT64_MAX, .values = end}));
    int64_t prime = 0;
    for (int64_t i = 0; i < n; i++) {
        must(cml_recv(end, &prime));
        struct filter filter = {prime, end, int_chan_new(0)};
        must(cml_spawn_copy(drop_multiples, &filter));
        end = filter.out;
    }
    check(prime, want);
    return (wall_ns() - start) / 1e6;
}

struct pool {
    int_chan jobs, results;
    int64_t n;
};

static int post_jobs(void *arg)
{
    const struct pool *shared = arg;
    for (int64_t job = 1; job <= shared->n; job++)
        must(cml_send(shared->jobs, job));
    return cml_close(shared->jobs);
}

static int do_jobs(void *arg)
{
    const struct pool *shared = arg;
    int64_t job;
    while (cml_recv(shared->jobs, &job) == CML_OK)
        must(cml_send(shared->results, pool_work(job)));
    return CML_OK;
}

double pool(int64_t n)
{
    int64_t want = pool_checksum(n);
    double start = wall_ns();
    struct pool shared = {int_chan_new(POOL_CAPACITY), int_chan_new(POOL_CAPACITY), n};
    must(cml_spawn_copy(post_jobs, &shared));
    for (int i = 0; i < POOL_WORKERS; i++)
        must(cml_spawn_copy(do_jobs, &shared));
    int64_t all = 0;
    for (int64_t i = 0; i < n; i++) {
        int64_t result;
        must(cml_recv(shared.results, &result));
        all ^= result;
    }
    check(all, want);
    return ns_per(start, n);
}
