/* Workloads built on choice and time limits. */
#include "workloads.h"

enum { WAYS = 4 };

struct four {
    int_chan at[WAYS];
};

static struct four four_new(void)
{
    return (struct four){{int_chan_new(0), int_chan_new(0), int_chan_new(0), int_chan_new(0)}};
}

static int64_t recv_any(const struct four *four)
{
    int64_t value = 0;
    cml_choice choice = cml_choose(cml_on_recv(four->at[0], &value), cml_on_recv(four->at[1], &value),
                                   cml_on_recv(four->at[2], &value), cml_on_recv(four->at[3], &value));
    must(choice.result);
    return value;
}

static void send_any(const struct four *four, int64_t value)
{
    cml_choice choice = cml_choose(cml_on_send(four->at[0], &value), cml_on_send(four->at[1], &value),
                                   cml_on_send(four->at[2], &value), cml_on_send(four->at[3], &value));
    must(choice.result);
}

/* Four channels, each with a sender of its own. */
static struct four start_senders(int64_t n)
{
    struct four four = four_new();
    for (int k = 0; k < WAYS; k++)
        must(cml_spawn_copy(send_share, &(struct share){.first = k, .step = WAYS, .n = n, .values = four.at[k]}));
    return four;
}

double select4(int64_t n)
{
    double start = wall_ns();
    struct four four = start_senders(n);
    int64_t sum = 0;
    for (int64_t i = 0; i < n; i++)
        sum += recv_any(&four);
    check(sum, sum_below(n));
    return ns_per(start, n);
}

struct addition {
    int_chan from;
    int64_t *sum;
};

static int recv_and_add(void *arg)
{
    const struct addition *addition = arg;
    int64_t value;
    CML_TRY(cml_recv(addition->from, &value));
    *addition->sum += value;
    return CML_OK;
}

double branch4(int64_t n)
{
    double start = wall_ns();
    struct four four = start_senders(n);
    int64_t sum = 0;
    struct addition ways[WAYS] = {{four.at[0], &sum}, {four.at[1], &sum}, {four.at[2], &sum}, {four.at[3], &sum}};
    for (int64_t i = 0; i < n; i++) {
        cml_choice choice = cml_choose(cml_branch(recv_and_add, &ways[0]), cml_branch(recv_and_add, &ways[1]),
                                       cml_branch(recv_and_add, &ways[2]), cml_branch(recv_and_add, &ways[3]));
        must(choice.result);
    }
    check(sum, sum_below(n));
    return ns_per(start, n);
}

struct chooser {
    struct four four;
    int64_t first, n;
    int_chan sums;
};

static int send_by_choice(void *arg)
{
    const struct chooser *chooser = arg;
    for (int64_t value = chooser->first; value < chooser->n; value += WAYS)
        send_any(&chooser->four, value);
    return CML_OK;
}

static int recv_by_choice(void *arg)
{
    const struct chooser *chooser = arg;
    int64_t sum = 0;
    for (int64_t i = chooser->first; i < chooser->n; i += WAYS)
        sum += recv_any(&chooser->four);
    return (int)must(cml_send(chooser->sums, sum));
}

double select_both(int64_t n)
{
    double start = wall_ns();
    struct chooser chooser = {.four = four_new(), .n = n, .sums = int_chan_new(WAYS)};
    for (chooser.first = 0; chooser.first < WAYS; chooser.first++) {
        must(cml_spawn_copy(send_by_choice, &chooser));
        must(cml_spawn_copy(recv_by_choice, &chooser));
    }
    check(recv_sum(chooser.sums, WAYS), sum_below(n));
    return ns_per(start, n);
}

static inline int64_t recv_in_time(int_chan from)
{
    int64_t value = 0;
    must(cml_sync_for(cml_on_recv(from, &value), CML_SECONDS(10)));
    return value;
}

static int reply_in_time(void *arg)
{
    const struct rally *rally = arg;
    for (int64_t i = 0; i < rally->n; i++)
        must(cml_send(rally->pong, recv_in_time(rally->ping) + 1));
    return CML_OK;
}

double timeout(int64_t n)
{
    double start = wall_ns();
    struct rally rally = {int_chan_new(0), int_chan_new(0), n};
    must(cml_spawn_copy(reply_in_time, &rally));
    must(cml_yield()); /* the partner waits first; otherwise only the sends block, and no timer is armed */
    int64_t value = 0;
    for (int64_t i = 0; i < n; i++) {
        must(cml_send(rally.ping, value));
        value = recv_in_time(rally.pong);
    }
    check(value, n);
    return ns_per(start, n);
}
