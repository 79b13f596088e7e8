/* Channels by the size of their values, their capacity, their backlog and the crowd around them. */
#include "crew.h"

#include <stdatomic.h>

/* Defines stream_BYTES, which sends values of that size to a partner and gives the time for each. Channels are
 * typed, so each size needs its own code. */
#define DEFINE_VALUE_STREAM(BYTES)                                                            \
    struct value_##BYTES {                                                                    \
        unsigned char bytes[BYTES];                                                           \
    };                                                                                        \
    static int recv_##BYTES(void *arg)                                                        \
    {                                                                                         \
        cml_chan(struct value_##BYTES) values = arg;                                          \
        struct value_##BYTES value;                                                           \
        for (unsigned char want = 0; cml_recv(values, &value) == CML_OK; want++)              \
            check(value.bytes[(BYTES)-1], want);                                              \
        return CML_OK;                                                                        \
    }                                                                                         \
    static double stream_##BYTES(const struct trial *trial, size_t capacity)                  \
    {                                                                                         \
        cml_chan(struct value_##BYTES) values = cml_chan_new(struct value_##BYTES, capacity); \
        struct value_##BYTES value = {{0}};                                                   \
        struct crew crew = crew_new(trial->green);                                            \
        crew_start(&crew, recv_##BYTES, allocated(values));                                   \
        double start = wall_ns();                                                             \
        for (int64_t round = 0; round < trial->rounds; round++, value.bytes[(BYTES)-1]++)     \
            must(cml_send(values, value));                                                    \
        must(cml_close(values));                                                              \
        crew_join(&crew);                                                                     \
        cml_release(values);                                                                  \
        return ns_per(start, trial->rounds);                                                  \
    }

#define EACH_VALUE_SIZE(apply) apply(1) apply(10) apply(64) apply(640) apply(1024) apply(10240)

EACH_VALUE_SIZE(DEFINE_VALUE_STREAM)

static double stream_values(const struct trial *trial, size_t capacity)
{
#define CASE(BYTES) \
    case BYTES:     \
        return stream_##BYTES(trial, capacity);
    switch (trial->size) {
        EACH_VALUE_SIZE(CASE)
    default:
        die("values come in sizes of 1, 64 and 1024 bytes, and ten times those");
    }
#undef CASE
}

static double rendezvous_values(const struct trial *trial)
{
    return stream_values(trial, 0);
}

static double bounded_values(const struct trial *trial)
{
    return stream_values(trial, 64);
}

static double unbounded_values(const struct trial *trial)
{
    return stream_values(trial, CML_UNBOUNDED);
}

/* Each round moves as many values as the channel holds. */
static double stream_through(const struct trial *trial)
{
    struct stream stream = {int_chan_new((size_t)trial->size), trial->rounds * trial->size};
    struct crew crew = crew_new(trial->green);
    double start = wall_ns();
    crew_start(&crew, stream_send, &stream);
    stream_recv(&stream);
    double figure = ns_per(start, stream.count);
    crew_join(&crew);
    cml_release(stream.values);
    return figure;
}

static double fill_and_drain(const struct trial *trial, size_t capacity)
{
    struct stream stream = {int_chan_new(capacity), trial->size};
    double start = wall_ns();
    for (int64_t round = 0; round < trial->rounds; round++) {
        stream_send(&stream);
        stream_recv(&stream);
    }
    double figure = ns_per(start, trial->rounds * trial->size);
    cml_release(stream.values);
    return figure;
}

static double fill_bounded(const struct trial *trial)
{
    return fill_and_drain(trial, (size_t)trial->size);
}

static double fill_unbounded(const struct trial *trial)
{
    return fill_and_drain(trial, CML_UNBOUNDED);
}

TIMED_LOOP(make_bounded, cml_release(int_chan_new((size_t)trial->size)))

/* A release calls drop_value without waiting, so the sum stays on one OS thread. */
static _Thread_local int64_t dropped_sum;

static void drop_value(void *value)
{
    dropped_sum += *(int64_t *)value;
}

static void abandon_backlog(int64_t count)
{
    struct stream stream = {allocated(cml_chan_new_drop(int64_t, CML_UNBOUNDED, drop_value)), count};
    stream_send(&stream);
    dropped_sum = 0;
    cml_release(stream.values);
    check(dropped_sum, sum_below(count));
}

TIMED_LOOP(drop_backlog, abandon_backlog(trial->size))

static double many_senders(const struct trial *trial, size_t capacity)
{
    struct stream stream = {int_chan_new(capacity), trial->rounds};
    struct crew crew = crew_new(trial->green);
    for (int64_t i = 0; i < trial->size; i++)
        crew_start(&crew, stream_send, &stream);
    double start = wall_ns();
    int64_t sum = 0;
    for (int64_t i = 0; i < trial->size * trial->rounds; i++) {
        int64_t value;
        must(cml_recv(stream.values, &value));
        sum += value;
    }
    double figure = ns_per(start, trial->size * trial->rounds);
    check(sum, trial->size * sum_below(trial->rounds));
    crew_join(&crew);
    cml_release(stream.values);
    return figure;
}

static double rendezvous_senders(const struct trial *trial)
{
    return many_senders(trial, 0);
}

static double bounded_senders(const struct trial *trial)
{
    return many_senders(trial, 7);
}

/* A crowd waits at one gate in each round. The last to arrive opens it for all. */
struct gate {
    int_chan channel; /* opened by closing it; or NULL, and then */
    cml_ivar(int64_t) ivar;
    _Atomic int64_t arrived;
};

struct course {
    struct gate *gates;
    int64_t length, runners;
};

static void pass_gate(struct gate *gate, int64_t runners)
{
    bool last = ++gate->arrived == runners;
    if (gate->channel && last)
        must(cml_close(gate->channel));
    else if (gate->channel)
        check(cml_recv(gate->channel, NULL), CML_CLOSED);
    else if (last)
        cml_ivar_put(gate->ivar, 1);
    else
        must(cml_ivar_read(gate->ivar, NULL));
}

static int run_course(void *arg)
{
    const struct course *course = arg;
    for (int64_t i = 0; i < course->length; i++)
        pass_gate(&course->gates[i], course->runners);
    return CML_OK;
}

static double wake_crowd(const struct trial *trial, bool by_close)
{
    struct gate *gates = allocated(calloc((size_t)trial->rounds, sizeof *gates));
    for (int64_t i = 0; i < trial->rounds; i++) {
        if (by_close)
            gates[i].channel = int_chan_new(0);
        else
            gates[i].ivar = allocated(cml_ivar_new(int64_t));
    }
    struct course course = {gates, trial->rounds, trial->size};
    struct crew crew = crew_new(trial->green);
    double start = wall_ns();
    for (int64_t i = 0; i < trial->size; i++)
        crew_start(&crew, run_course, &course);
    crew_join(&crew);
    double figure = ns_per(start, trial->rounds * trial->size);
    for (int64_t i = 0; i < trial->rounds; i++) {
        cml_release(gates[i].channel);
        cml_release(gates[i].ivar);
    }
    free(gates);
    return figure;
}

static double wake_by_close(const struct trial *trial)
{
    return wake_crowd(trial, true);
}

static double wake_by_ivar(const struct trial *trial)
{
    return wake_crowd(trial, false);
}

/* Sends and receives batches of the trial's size, and gives the time for each value. */
static double pass_batches(const struct trial *trial, size_t capacity)
{
    int_chan channel = int_chan_new(capacity);
    const size_t count = (size_t)trial->size;
    int64_t *values = allocated(calloc(count, sizeof *values));
    double start = wall_ns();
    for (int64_t round = 0; round < trial->rounds; round++) {
        check(cml_send_n(channel, values, count), trial->size);
        check(cml_recv_n(channel, values, count), trial->size);
    }
    double figure = ns_per(start, trial->rounds * trial->size);
    free(values);
    cml_release(channel);
    return figure;
}

static double bounded_batches(const struct trial *trial)
{
    return pass_batches(trial, 1024);
}

static double unbounded_batches(const struct trial *trial)
{
    return pass_batches(trial, CML_UNBOUNDED);
}

const struct shape channel_shapes[] = {
    {"bytes/rendezvous", "message", rendezvous_values, ANYWHERE, {1, 64, 1024}, .linear = true},
    {"bytes/bounded", "message", bounded_values, ANYWHERE, {1, 64, 1024}, .linear = true},
    {"bytes/unbounded", "message", unbounded_values, ANYWHERE, {1, 64, 1024}, .linear = true},
    {"capacity/stream", "message", stream_through, ANYWHERE, .sizes = {1, 7, 100000}},
    {"capacity/fill-drain", "message", fill_bounded, ANYWHERE, .sizes = {1, 7, 100000}},
    {"capacity/make-free", "channel", make_bounded, ANYWHERE, {1, 7, 100000}, .linear = true},
    {"batch/bounded", "message", bounded_batches, ANYWHERE, .sizes = {64}},
    {"batch/unbounded", "message", unbounded_batches, ANYWHERE, .sizes = {64}},
    {"backlog/fill-drain", "message", fill_unbounded, ANYWHERE, .sizes = {100000}},
    {"backlog/fill-drop", "channel", drop_backlog, ANYWHERE, {10000}, .linear = true},
    {"crowd/rendezvous-senders", "message", rendezvous_senders, ANYWHERE, {10}, .settles = true},
    {"crowd/bounded-senders", "message", bounded_senders, ANYWHERE, {10}, .settles = true},
    {"crowd/close", "waiter", wake_by_close, ANYWHERE, {10}, .settles = true},
    {"crowd/ivar", "waiter", wake_by_ivar, ANYWHERE, {10}, .settles = true},
    {0},
};
