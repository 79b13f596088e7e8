/* cml_blocking: the call leaves the worker free (R6), and once started runs to its end (K1). */
#include <unistd.h>

#include "support/channels.h"
#include "support/process.h"

static atomic_bool call_began, call_released, call_ended;

GREEN_TEST(r6_blocking_gives_the_functions_result)
{
    EXPECT_EQ(cml_blocking(give_result, &(int){42}), 42);
    EXPECT_EQ(cml_blocking(give_result, &(int){-EIO}), -EIO);
}

static int block_until_released(void *unused)
{
    (void)unused;
    call_began = true;
    while (!call_released)
        usleep(100);
    call_ended = true;
    return 42;
}

static int release_call(void *unused)
{
    (void)unused;
    sleep_until(&call_began);
    return set_flag(&call_released);
}

GREEN_TEST(r6_blocking_leaves_the_worker_free)
{
    EXPECT_OK(cml_spawn(release_call, NULL));
    EXPECT_EQ(cml_blocking(block_until_released, NULL), 42);
}

enum { SIMULTANEOUS_CALLS = 32 };

static int meet_the_other_calls(void *arrivals)
{
    if (++*(atomic_int *)arrivals == SIMULTANEOUS_CALLS)
        call_released = true;
    return block_until_released(NULL);
}

static int call_to_meet(void *arrivals)
{
    EXPECT_EQ(cml_blocking(meet_the_other_calls, arrivals), 42);
    return CML_OK;
}

GREEN_TEST(r6_blocking_calls_do_not_wait_behind_each_other)
{
    atomic_int arrivals = 0;
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    for (int i = 0; i < SIMULTANEOUS_CALLS; i++)
        EXPECT_OK(cml_group_spawn(group, call_to_meet, &arrivals));
    EXPECT_OK(cml_group_wait(group));
}

static int increment(void *counter)
{
    return ++*(int *)counter;
}

static int count_by_blocking_calls(void *unused)
{
    (void)unused;
    int counter = 0; /* not atomic: each call is ordered with its caller */
    while (counter < 5) {
        const int result = cml_blocking(increment, &counter);
        EXPECT_EQ(result, counter);
    }
    return CML_OK;
}

GREEN_TEST(r6_burst_of_blocking_calls_each_get_their_own_result)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    for (int i = 0; i < 1000; i++)
        EXPECT_OK(cml_group_spawn(group, count_by_blocking_calls, NULL));
    EXPECT_OK(cml_group_wait(group));
}

GREEN_TEST(r6_blocking_calls_in_a_row_pile_up_no_os_threads)
{
    const int before = process_thread_count();
    for (int i = 0; i < 40; i++)
        EXPECT_OK(count_by_blocking_calls(NULL));
    EXPECT(process_thread_count() - before < 20);
}

static int give_os_thread(void *unused)
{
    (void)unused;
    return os_thread_id();
}

static int act_as_outside_thread(void *channel)
{
    EXPECT_EQ(cml_spawn(set_flag, NULL), CML_NO_RUN);
    EXPECT_EQ(cml_blocking(give_os_thread, NULL), os_thread_id());
    return cml_send((cml_chan(int))channel, 1);
}

GREEN_TEST(r7_blocking_function_runs_on_an_outside_thread)
{
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    EXPECT_OK(cml_spawn(receive_one, channel));
    EXPECT_OK(cml_blocking(act_as_outside_thread, channel));
}

static int call_and_be_canceled(void *unused)
{
    EXPECT_EQ(cml_blocking(block_until_released, unused), 42);
    EXPECT(call_ended);
    EXPECT_EQ(cml_sync(cml_always()), CML_CANCELED);
    return CML_OK;
}

GREEN_TEST(k1_started_blocking_call_outlasts_a_cancellation)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK(cml_group_spawn(group, call_and_be_canceled, NULL));
    sleep_until(&call_began);
    cml_group_cancel(group);
    EXPECT_EQ(cml_sync_for(cml_on_group(group), CML_MS(5)), CML_TIMEOUT);
    call_released = true;
    EXPECT_OK(cml_group_wait(group));
}

static int block_a_while(void *unused)
{
    (void)unused;
    call_began = true;
    usleep(30000);
    call_ended = true;
    return 42;
}

static int call_slow_function(void *unused)
{
    return cml_blocking(block_a_while, unused);
}

GREEN_TEST(k1_started_blocking_call_outlasts_a_limit)
{
    EXPECT_EQ(call_with_short_limit(call_slow_function, NULL, &call_began), 42);
    EXPECT(call_ended);
}

static int leave_a_call_behind(void *unused)
{
    EXPECT_OK(cml_spawn(call_slow_function, unused));
    sleep_until(&call_began);
    return CML_OK;
}

TEST(k1_started_blocking_call_ends_before_its_run)
{
    EXPECT_OK(test_run(leave_a_call_behind, NULL));
    EXPECT(call_ended);
}
