/* Workloads on thread handles, whole calls, scopes and the events that are made of others. */
#include "workloads.h"

enum { SENDERS = 4, SUBSCRIBERS = 8, MOST_UNREAD = 1024, BURST = 64 };

static int give_one(void *unused)
{
    (void)unused;
    return 1;
}

static int await_cancellation(void *unused)
{
    (void)unused;
    return (int)cml_sync(cml_never());
}

static int start_and_join(const cml_spawn_options *options, cml_fn *fn, bool cancels)
{
    cml_thread *thread = NULL;
    CML_DEFER_RELEASE(thread);
    must(cml_thread_start(&thread, options, fn, NULL));
    if (cancels)
        cml_cancel(thread);
    int result = 0;
    must(cml_join(thread, &result));
    return result;
}

double join(int64_t n)
{
    double start = wall_ns();
    int64_t sum = 0;
    for (int64_t i = 0; i < n; i++)
        sum += start_and_join(NULL, give_one, false);
    check(sum, n);
    return ns_per(start, n);
}

double join_under(int64_t n)
{
    double start = wall_ns();
    const cml_spawn_options options = {.custodian = allocated(cml_custodian_new())};
    int64_t sum = 0;
    for (int64_t i = 0; i < n; i++)
        sum += start_and_join(&options, give_one, false);
    check(sum, n);
    return ns_per(start, n);
}

double cancel(int64_t n)
{
    double start = wall_ns();
    int64_t canceled = 0;
    for (int64_t i = 0; i < n; i++)
        canceled += start_and_join(NULL, await_cancellation, true) == CML_CANCELED;
    check(canceled, n);
    return ns_per(start, n);
}

double whole_call(int64_t n)
{
    double start = wall_ns();
    int_chan stop = int_chan_new(0);
    int64_t sum = 0;
    for (int64_t i = 0, value = 0; i < n; i++)
        sum += must(cml_choose(cml_on_return(give_one, NULL), cml_on_recv(stop, &value)).result);
    check(sum, n);
    return ns_per(start, n);
}

double race(int64_t n)
{
    double start = wall_ns();
    int64_t sum = 0;
    for (int64_t i = 0; i < n; i++) {
        cml_racer racers[] = {{.fn = await_cancellation}, {.fn = give_one}};
        sum += racers[must(cml_race(racers, 2))].result;
    }
    check(sum, n);
    return ns_per(start, n);
}

double any4(int64_t n)
{
    double start = wall_ns();
    int_chan stop = int_chan_new(0);
    int64_t value = 0;
    cml_event events[SENDERS];
    for (int i = 0; i < SENDERS; i++) {
        const struct share share = {.first = i, .step = SENDERS, .n = n, .values = int_chan_new(0)};
        events[i] = cml_on_recv(share.values, &value);
        must(cml_spawn_copy(send_share, &share));
    }
    int64_t sum = 0;
    for (int64_t i = 0; i < n; i++) {
        must(cml_choose(cml_on_any(events, SENDERS, NULL), cml_on_recv(stop, &value)).result);
        sum += value;
    }
    check(sum, sum_below(n));
    return ns_per(start, n);
}

static int64_t count_with_deferred_unlock(cml_mutex *mutex, int64_t *counter)
{
    must(cml_mutex_lock_shielded(mutex));
    CML_DEFER_UNLOCK(mutex);
    return (*counter)++;
}

double deferred(int64_t n)
{
    double start = wall_ns();
    cml_mutex *mutex = allocated(cml_mutex_new());
    int64_t counter = 0;
    int64_t sum = 0;
    for (int64_t i = 0; i < n; i++)
        sum += count_with_deferred_unlock(mutex, &counter);
    check(sum, sum_below(n));
    return ns_per(start, n);
}

static const char key;

static int add_value(void *sum)
{
    *(int64_t *)sum += *(const int64_t *)cml_value(&key);
    return CML_OK;
}

double scoped_value(int64_t n)
{
    double start = wall_ns();
    int64_t sum = 0;
    for (int64_t i = 0; i < n; i++)
        must(cml_with_value(&key, &i, add_value, &sum));
    check(sum, sum_below(n));
    return ns_per(start, n);
}

double cut_off(int64_t n)
{
    double start = wall_ns();
    int_chan news = allocated(cml_broadcast_new(int64_t, CML_CUT_OFF_AT(MOST_UNREAD)));
    int_chan stalled = allocated(cml_subscribe(news));
    int_chan readers[SUBSCRIBERS];
    for (int i = 0; i < SUBSCRIBERS; i++)
        readers[i] = allocated(cml_subscribe(news));
    int64_t sum = 0;
    for (int64_t base = 0; base < n; base += BURST) {
        for (int i = 0; i < BURST; i++)
            must(cml_send(news, base + i));
        for (int i = 0; i < SUBSCRIBERS; i++)
            sum += recv_sum(readers[i], BURST);
    }
    check(sum, SUBSCRIBERS * sum_below(n));
    check(cml_chan_is_closed(stalled), n > MOST_UNREAD);
    return ns_per(start, n);
}
