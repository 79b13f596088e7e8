/* R3: a deadlock is reported, in words that lead to its cause, and never falsely. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/channels.h"
#include "support/process.h"

/* Keeps the "file:line" of the call in a variable. The whole use must stand on one line. */
#define AT(site, call) ((site) = CML_HERE_, (call))

static int run_isolated(cml_fn *fn, void *arg)
{
    return cml_run(fn, arg, &(cml_options){.workers = test_workers(), .isolated = true});
}

static int read_ivar(void *ivar)
{
    return cml_ivar_read((cml_ivar(long))ivar, NULL);
}

static int wait_for_group(void *group)
{
    return cml_group_wait(group);
}

TEST(r3_main_alone_deadlocks_on_any_channel)
{
    const size_t capacities[] = {0, 1, CML_UNBOUNDED};
    for (int i = 0; i < COUNT_OF(capacities); i++) {
        const char *site = NULL;
        cml_chan(int) channel = AT(site, cml_chan_new(int, capacities[i]));
        EXPECT_EQ(test_run(receive_one, channel), CML_DEADLOCK);
        EXPECT_CONTAINS(cml_run_error(), "main");
        EXPECT_CONTAINS(cml_run_error(), site);
        cml_release(channel);
    }
}

static atomic_bool plain_ended, pinned_ended, branch_ended;

static int deadlock_and_give_ok(void *unused)
{
    (void)unused;
    EXPECT_OK(cml_at_shutdown(trace, "root"));
    EXPECT_OK(cml_spawn(await_cancellation, &plain_ended));
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.pinned = true}, await_cancellation, &pinned_ended));
    EXPECT_EQ(cml_choose(cml_never(), cml_branch(await_cancellation, &branch_ended)).result, CML_CANCELED);
    return CML_OK;
}

TEST(r3_threads_are_canceled_and_the_deadlock_outranks_mains_result)
{
    EXPECT_EQ(test_run(deadlock_and_give_ok, NULL), CML_DEADLOCK);
    EXPECT(plain_ended && pinned_ended && branch_ended);
    EXPECT_TRACE("root");
}

static struct {
    const char *requests, *replies, *answer, *quit;
    const char *receiver, *sender, *unnamed, *chooser, *brancher;
} sites;

static cml_chan(int) requests, replies;
static cml_chan(char) quit;
static cml_ivar(long) answer;

static int choose_quit_or_answer(void *unused)
{
    (void)unused;
    return (int)cml_choose(cml_on_recv(quit, NULL), cml_on_ivar(answer, NULL)).result;
}

static int receive_in_branch(void *channel)
{
    return (int)cml_sync(cml_branch(receive_one, channel));
}

static int tangle(void *unused)
{
    (void)unused;
    requests = cml_own(AT(sites.requests, cml_chan_new(int, 0)));
    replies = cml_own(AT(sites.replies, cml_chan_new(int, 0)));
    quit = cml_own(AT(sites.quit, cml_chan_new(char, CML_UNBOUNDED)));
    answer = cml_own(AT(sites.answer, cml_ivar_new(long)));
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.name = "finished"}, set_flag, NULL));
    EXPECT_OK(AT(sites.receiver, cml_spawn_with(&(cml_spawn_options){.name = "receiver"}, receive_one, requests)));
    EXPECT_OK(AT(sites.sender, cml_spawn_with(&(cml_spawn_options){.name = "sender"}, send_one, replies)));
    EXPECT_OK(AT(sites.unnamed, cml_group_spawn(group, read_ivar, answer)));
    EXPECT_OK(AT(sites.chooser, cml_spawn(choose_quit_or_answer, NULL)));
    EXPECT_OK(AT(sites.brancher, cml_spawn(receive_in_branch, requests)));
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.name = "joiner"}, wait_for_group, group));
    return await_cancellation(NULL);
}

/* The text lasts until the next call. */
static const char *report_line_with(const char *part)
{
    static char line[1024];
    const char *report = cml_run_error();
    EXPECT_CONTAINS(report, part);
    const char *start = strstr(report, part);
    while (start > report && start[-1] != '\n')
        start--;
    const size_t length = strcspn(start, "\n");
    EXPECT(length < sizeof line);
    memcpy(line, start, length);
    line[length] = '\0';
    return line;
}

TEST(r3_report_names_each_thread)
{
    EXPECT_EQ(run_isolated(tangle, NULL), CML_DEADLOCK);
    EXPECT_CONTAINS(cml_run_error(), "main");
    EXPECT_CONTAINS(report_line_with("\"receiver\""), sites.receiver);
    EXPECT_CONTAINS(report_line_with("\"sender\""), sites.sender);
    EXPECT_EQ(count_occurrences(report_line_with(sites.unnamed), "\""), 0);
    EXPECT_EQ(count_occurrences(cml_run_error(), "finished"), 0);
}

TEST(r3_report_says_what_each_thread_waits_on)
{
    EXPECT_EQ(run_isolated(tangle, NULL), CML_DEADLOCK);
    EXPECT_CONTAINS(report_line_with(sites.receiver), "the channel of int made at " __FILE__);
    EXPECT_CONTAINS(report_line_with(sites.receiver), sites.requests);
    EXPECT_CONTAINS(report_line_with(sites.sender), sites.replies);
    EXPECT_CONTAINS(report_line_with(sites.unnamed), "the ivar of long made at " __FILE__);
    EXPECT_CONTAINS(report_line_with(sites.unnamed), sites.answer);
    EXPECT_CONTAINS(report_line_with(sites.chooser), sites.quit);
    EXPECT_CONTAINS(report_line_with(sites.chooser), sites.answer);
    EXPECT_CONTAINS(report_line_with(sites.brancher), sites.requests);
    EXPECT_CONTAINS(report_line_with("\"joiner\""), "group");
}

static int hide_one_among_many(void *unused)
{
    (void)unused;
    requests = cml_own(AT(sites.requests, cml_chan_new(int, 0)));
    replies = cml_own(AT(sites.replies, cml_chan_new(int, 0)));
    for (int i = 0; i < 1000; i++) {
        char name[8];
        snprintf(name, sizeof name, "%s", i == 300 ? "odd" : "like");
        EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.name = name}, receive_one, i == 600 ? replies : requests));
        memset(name, 0, sizeof name); /* the thread has a copy */
    }
    return await_cancellation(NULL);
}

TEST(r3_report_folds_no_thread_that_differs)
{
    EXPECT_EQ(run_isolated(hide_one_among_many, NULL), CML_DEADLOCK);
    EXPECT_CONTAINS(report_line_with("\"odd\""), sites.requests);
    EXPECT_CONTAINS(report_line_with(sites.replies), "\"like\"");
    EXPECT(count_occurrences(cml_run_error(), "\"like\"") >= 2);
}

static void *run_cleanly(void *unused)
{
    EXPECT_EQ(strlen(cml_run_error()), 0);
    EXPECT_OK(test_run(set_flag, NULL));
    return unused;
}

TEST(r3_report_is_the_callers_own_until_its_next_run)
{
    EXPECT_EQ(run_isolated(await_cancellation, NULL), CML_DEADLOCK);
    const char *report = cml_run_error();
    pthread_t other;
    EXPECT_EQ(pthread_create(&other, NULL, run_cleanly, NULL), 0);
    EXPECT_EQ(pthread_join(other, NULL), 0);
    EXPECT_CONTAINS(report, "main");
    EXPECT_OK(test_run(set_flag, NULL));
    EXPECT_EQ(strlen(cml_run_error()), 0);
}

static int sleep_then_send(void *channel)
{
    EXPECT_OK(cml_sleep(CML_MS(20)));
    return send_one(channel);
}

static int nap(void *unused)
{
    (void)unused;
    return usleep(20000);
}

static int block_then_send(void *channel)
{
    EXPECT_OK(cml_blocking(nap, NULL));
    return send_one(channel);
}

static int time_out_then_send(void *channel)
{
    EXPECT_EQ(cml_within(CML_MS(20), wait_for_ever, NULL), CML_TIMEOUT);
    EXPECT_EQ(cml_sync_for(cml_never(), CML_MS(20)), CML_TIMEOUT);
    return send_one(channel);
}

static int work_then_send(void *channel)
{
    spin_for(CML_MS(20));
    return send_one(channel);
}

static int nest_then_send(void *channel)
{
    EXPECT_OK(run_isolated(nap, NULL));
    return send_one(channel);
}

static int hear_each_slow_sender(void *unused)
{
    (void)unused;
    cml_fn *const senders[] = {sleep_then_send, block_then_send, time_out_then_send, work_then_send, nest_then_send};
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    for (int i = 0; i < COUNT_OF(senders); i++) {
        EXPECT_OK(cml_spawn(senders[i], channel));
        EXPECT_OK(receive_one(channel));
    }
    trace("all-heard");
    return await_cancellation(NULL);
}

/* The deadlock at the end shows that spent timers, pool threads and nested runs do not hide one. */
TEST(r3_timers_blocking_calls_and_work_put_a_deadlock_off_while_they_last)
{
    EXPECT_EQ(test_run(hear_each_slow_sender, NULL), CML_DEADLOCK);
    EXPECT_TRACE("all-heard");
}

static int wake_by_every_path(void *unused)
{
    (void)unused;
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    for (int i = 0; i < 1000; i++) {
        EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.pinned = i % 2}, send_one, channel));
        EXPECT_OK(i % 3 ? cml_sleep(CML_US(i % 20)) : cml_blocking(set_flag, NULL));
        EXPECT_OK(receive_one(channel));
    }
    return CML_OK;
}

TEST(r3_wake_up_in_flight_is_no_deadlock)
{
    EXPECT_OK(run_isolated(wake_by_every_path, NULL));
}

static pthread_t start_outsider(void *(*body)(void *), void *arg)
{
    pthread_t outsider;
    EXPECT_EQ(pthread_create(&outsider, NULL, body, arg), 0);
    return outsider;
}

static void *send_late(void *channel)
{
    /* Once is enough to outlast the run's second look. */
    usleep(test_workers() == 2 ? 1200000 : 50000);
    EXPECT_OK(send_one(channel));
    return NULL;
}

static void expect_run_hears_outsider(cml_fn *receiver, void *(*sender)(void *))
{
    cml_chan(int) channel = cml_chan_new(int, 0);
    const pthread_t outsider = start_outsider(sender, channel);
    EXPECT_OK(test_run(receiver, channel));
    EXPECT_EQ(pthread_join(outsider, NULL), 0);
    cml_release(channel);
}

TEST(r3_stuck_run_waits_for_an_outside_thread)
{
    expect_run_hears_outsider(receive_one, send_late);
}

static void *end_soon(void *ending)
{
    nap(NULL);
    set_flag(ending);
    return NULL;
}

SINGLE_TEST(r3_stuck_run_looks_again_after_the_outside_thread_has_ended)
{
    atomic_bool ending = false;
    const pthread_t outsider = start_outsider(end_soon, &ending);
    EXPECT_EQ(cml_run(await_cancellation, NULL, &(cml_options){.workers = 2}), CML_DEADLOCK);
    EXPECT(ending);
    EXPECT_EQ(pthread_join(outsider, NULL), 0);
}

static void *stay_until(void *dismissed)
{
    sleep_until(dismissed);
    return NULL;
}

TEST(r3_isolated_run_does_not_wait_for_outside_threads)
{
    atomic_bool dismissed = false;
    const pthread_t outsider = start_outsider(stay_until, &dismissed);
    EXPECT_EQ(run_isolated(await_cancellation, NULL), CML_DEADLOCK);
    dismissed = true;
    EXPECT_EQ(pthread_join(outsider, NULL), 0);
}

static void *run_slow_sender(void *channel)
{
    EXPECT_OK(test_run(block_then_send, channel));
    EXPECT_OK(test_run(sleep_then_send, channel));
    EXPECT_OK(test_run(work_then_send, channel));
    return NULL;
}

static int receive_thrice(void *channel)
{
    for (int i = 0; i < 3; i++)
        CML_TRY(receive_one(channel));
    return CML_OK;
}

TEST(r3_run_that_is_not_stuck_counts_as_an_outside_thread)
{
    expect_run_hears_outsider(receive_thrice, run_slow_sender);
}

static void *send_after_many_runs(void *channel)
{
    for (const cml_time end = cml_now() + CML_MS(3); cml_now() < end;)
        EXPECT_OK(cml_run(set_flag, NULL, &(cml_options){.workers = 1}));
    EXPECT_OK(send_one(channel));
    return NULL;
}

TEST(r3_run_that_is_just_ending_is_not_stuck)
{
    for (int round = 0; round < 100; round++)
        expect_run_hears_outsider(receive_one, send_after_many_runs);
}

static void *run_into_deadlock(void *unused)
{
    EXPECT_EQ(test_run(await_cancellation, NULL), CML_DEADLOCK);
    EXPECT_CONTAINS(cml_run_error(), "main");
    return unused;
}

/* A run reported alone would leave its caller in pthread_join, an outside thread for the other for ever. */
TEST(r3_runs_that_are_all_stuck_are_reported_together)
{
    const pthread_t first = start_outsider(run_into_deadlock, NULL);
    const pthread_t second = start_outsider(run_into_deadlock, NULL);
    run_into_deadlock(NULL);
    EXPECT_EQ(pthread_join(first, NULL), 0);
    EXPECT_EQ(pthread_join(second, NULL), 0);
}

GREEN_TEST(r3_run_that_waits_on_a_stuck_nested_run_is_not_reported)
{
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    EXPECT_OK(cml_spawn(receive_one, channel));
    run_into_deadlock(NULL);
    EXPECT_OK(send_one(channel));
}

GREEN_TEST(r3_nested_run_waits_for_a_thread_of_its_parent)
{
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    EXPECT_OK(cml_spawn(sleep_then_send, channel));
    EXPECT_OK(test_run(receive_one, channel));
}
