/* A run with virtual_time. None of these tests could end in time on the real clock. */
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/harness.h"
#include "support/process.h"

#define HOUR CML_SECONDS(3600)

static void run_virtually(cml_fn *fn, void *arg)
{
    EXPECT_OK(cml_run(fn, arg, &(cml_options){.workers = test_workers(), .virtual_time = true}));
}

static int sleep_each_duration(void *unused)
{
    (void)unused;
    for (cml_time duration = 1; duration < CML_FOREVER / 8; duration *= 3) {
        const cml_time began = cml_now();
        EXPECT_OK(cml_sleep(duration));
        EXPECT_EQ(cml_now() - began, duration);
    }
    return CML_OK;
}

TEST(a_sleep_takes_exactly_its_duration)
{
    run_virtually(sleep_each_duration, NULL);
}

static int sleep_an_hour(void *unused)
{
    (void)unused;
    return cml_sleep(HOUR);
}

static int limit_a_sleep(void *unused)
{
    return cml_within(HOUR / 2, sleep_an_hour, unused);
}

static int use_every_timer(void *unused)
{
    cml_chan(int) silent = cml_own(cml_chan_new(int, 0));
    const cml_time began = cml_now();
    EXPECT_OK(cml_sync(cml_at(began + HOUR)));
    EXPECT_EQ(cml_now(), began + HOUR);
    EXPECT_EQ(cml_sync_for(cml_on_recv(silent, NULL), HOUR), CML_TIMEOUT);
    EXPECT_EQ(cml_now(), began + 2 * HOUR);
    EXPECT_EQ(cml_within(HOUR, receive_one, silent), CML_TIMEOUT);
    EXPECT_EQ(cml_now(), began + 3 * HOUR);
    EXPECT_EQ(cml_choose(cml_after(HOUR + 1), cml_branch(sleep_an_hour, unused)).index, 1);
    EXPECT_EQ(cml_now(), began + 4 * HOUR);
    EXPECT_EQ(cml_choose(cml_after(HOUR), cml_branch(limit_a_sleep, unused)).result, CML_TIMEOUT);
    EXPECT_EQ(cml_now(), began + 4 * HOUR + HOUR / 2);
    EXPECT_OK(cml_within(HOUR + 1, sleep_an_hour, unused));
    return CML_OK;
}

TEST(instants_limits_and_branches_follow_the_clock)
{
    run_virtually(use_every_timer, NULL);
}

static int tick(void *arg)
{
    const cml_time period = *(const cml_time *)arg;
    const cml_time began = cml_now();
    for (int i = 1; i <= 20; i++) {
        EXPECT_OK(cml_sleep(period));
        EXPECT_OK(cml_yield());
        EXPECT_EQ(cml_now(), began + i * period);
    }
    return CML_OK;
}

static int start_tickers(cml_group *group, void *unused)
{
    (void)unused;
    for (int i = 1; i <= 40; i++) {
        const cml_time period = CML_SECONDS(i % 10 + 1) + i % 3;
        CML_TRY(cml_spawn_with(&(cml_spawn_options){.group = group, .copy = sizeof period, .pinned = i % 4 == 0}, tick,
                               &period));
        usleep(100); /* holds the worker, so that other workers take some */
    }
    return CML_OK;
}

static int tick_together(void *unused)
{
    return cml_with_group(CML_TOGETHER, start_tickers, unused);
}

TEST(the_clock_stands_while_any_thread_can_go_on)
{
    run_virtually(tick_together, NULL);
}

static int dawdle(void *unused)
{
    (void)unused;
    const cml_time began = cml_now();
    EXPECT_OK(cml_sleep(CML_MS(10)));
    EXPECT(cml_now() - began >= CML_MS(10) && cml_now() - began < HOUR);
    return CML_OK;
}

static int work_elsewhere(void *unused)
{
    const cml_time began = cml_now();
    CML_TRY(cml_spawn(sleep_an_hour, unused));
    EXPECT_OK(cml_blocking(dawdle, unused));
    EXPECT_OK(cml_run(dawdle, unused, &(cml_options){.workers = 1}));
    EXPECT_EQ(cml_now(), began);
    return cml_sleep(2 * HOUR);
}

TEST(a_blocking_call_and_a_nested_run_hold_the_clock)
{
    run_virtually(work_elsewhere, NULL);
}

static atomic_bool has_dawdled;

static void *run_really(void *unused)
{
    EXPECT_OK(test_run(dawdle, unused));
    atomic_store(&has_dawdled, true);
    return NULL;
}

static int outlast_a_real_run(void *unused)
{
    pthread_t thread;
    EXPECT_OK(pthread_create(&thread, NULL, run_really, unused));
    while (!atomic_load(&has_dawdled))
        EXPECT_OK(cml_sleep(HOUR));
    return pthread_join(thread, NULL);
}

TEST(a_run_beside_it_and_its_caller_afterwards_keep_real_time)
{
    const cml_time began = cml_now();
    run_virtually(outlast_a_real_run, NULL);
    EXPECT(cml_now() - began >= CML_MS(10) && cml_now() - began < HOUR);
}

enum { BYTES = 50 };

static int write_hourly(void *fd)
{
    for (int i = 0; i < BYTES; i++) {
        EXPECT_OK(cml_sleep(HOUR));
        EXPECT_EQ(write(*(const int *)fd, "x", 1), 1);
    }
    return CML_OK;
}

static int read_with_limits(void *arg)
{
    int *fds = arg;
    const cml_time began = cml_now();
    CML_TRY(cml_spawn(write_hourly, &fds[1]));
    for (int i = 1; i <= BYTES; i++) {
        EXPECT_OK(cml_sync_for(cml_on_readable(fds[0]), HOUR + 1));
        EXPECT_EQ(cml_now(), began + i * HOUR);
        EXPECT_EQ(read(fds[0], &(char){0}, 1), 1);
    }
    EXPECT_EQ(cml_sync_for(cml_on_readable(fds[0]), HOUR), CML_TIMEOUT);
    return CML_OK;
}

TEST(a_ready_descriptor_comes_before_a_jump)
{
    int fds[2];
    EXPECT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    run_virtually(read_with_limits, fds);
}

static int sleep_and_get_stuck(void *unused)
{
    CML_TRY(sleep_an_hour(unused));
    return wait_for_ever(unused);
}

TEST(a_deadlock_is_still_found)
{
    const cml_options options = {.workers = test_workers(), .virtual_time = true};
    EXPECT_EQ(cml_run(sleep_and_get_stuck, NULL, &options), CML_DEADLOCK);
}
