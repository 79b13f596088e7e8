/* E9 and R8 inside a libuv loop, which must go on serving its own handles while it waits for channels. */
#include <uv.h>

#include "support/harness.h"

enum { JOBS = 500, JOBS_PER_TICK = 50 };

typedef struct {
    cml_runtime *runtime;
    cml_chan(int) results;
    cml_notifier *notifier;
    uv_timer_t timer;
    uv_poll_t poll;
    int result, started, finished;
    bool is_done[JOBS];
} Host;

typedef struct {
    cml_chan(int) results;
    int number;
} Job;

static int do_job(void *arg)
{
    const Job *job = arg;
    CML_TRY(cml_sleep(CML_US(job->number)));
    return cml_send(job->results, job->number);
}

static void start_jobs(uv_timer_t *timer)
{
    Host *host = timer->data;
    for (int i = 0; i < JOBS_PER_TICK; i++) {
        const Job job = {host->results, host->started++};
        EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.runtime = host->runtime, .copy = sizeof job}, do_job, &job));
    }
    if (host->started == JOBS)
        uv_close((uv_handle_t *)timer, NULL);
}

/* It takes one value at a time, and relies on being called again. */
static void take_result(uv_poll_t *poll, int status, int events)
{
    Host *host = poll->data;
    EXPECT(status == 0 && events == UV_READABLE);
    const ssize_t result = cml_notifier_try(host->notifier).result;
    if (result == CML_CLOSED) {
        uv_close((uv_handle_t *)poll, NULL);
    } else if (result != CML_AGAIN) {
        EXPECT_OK(result);
        EXPECT(!host->is_done[host->result]);
        host->is_done[host->result] = true;
        if (++host->finished == JOBS)
            EXPECT_OK(cml_close(host->results));
    }
}

static void serve_in_a_loop(size_t capacity)
{
    Host host = {.results = cml_chan_new(int, capacity)};
    host.timer.data = host.poll.data = &host;
    const cml_event event = cml_on_recv(host.results, &host.result);
    EXPECT_OK(cml_runtime_start(&host.runtime, &(cml_options){.workers = test_workers()}));
    EXPECT_OK(cml_notifier_new(&host.notifier, &event, 1));

    uv_loop_t loop;
    EXPECT_EQ(uv_loop_init(&loop), 0);
    EXPECT_EQ(uv_timer_init(&loop, &host.timer), 0);
    EXPECT_EQ(uv_timer_start(&host.timer, start_jobs, 1, 1), 0);
    EXPECT_EQ(uv_poll_init(&loop, &host.poll, cml_notifier_fd(host.notifier)), 0);
    EXPECT_EQ(uv_poll_start(&host.poll, UV_READABLE, take_result), 0);
    EXPECT_EQ(uv_run(&loop, UV_RUN_DEFAULT), 0);
    EXPECT_EQ(uv_loop_close(&loop), 0);

    EXPECT_EQ(host.finished, JOBS);
    EXPECT_OK(cml_runtime_stop(host.runtime));
    cml_release(host.notifier);
    cml_release(host.results);
}

TEST(e9_a_libuv_loop_gets_each_value_once)
{
    serve_in_a_loop(0);
    serve_in_a_loop(4);
    serve_in_a_loop(CML_UNBOUNDED);
}
