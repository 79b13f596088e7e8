/* R4: what cml_fail ends, what it cleans up, and who hears of it. */
#include <signal.h>
#include <string.h>

#include "support/channels.h"
#include "support/process.h"

/* Gives what the run, which must fail, wrote to standard error. */
static const char *run_to_failure(cml_fn *fn, void *arg)
{
    stderr_capture_begin();
    const int status = test_run(fn, arg);
    const char *written = stderr_capture_end();
    EXPECT_EQ(status, CML_FAILED);
    return written;
}

/* Runs fn as a thread that must fail, and waits for its end. */
static void outlive(cml_fn *fn, void *arg)
{
    cml_group *group = cml_group_new(CML_INDEPENDENT);
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.name = "victim", .group = group}, fn, arg));
    EXPECT_EQ(cml_group_wait(group), CML_FAILED);
    cml_release(group);
}

static int outlive_and_trace(void *fn)
{
    outlive(*(cml_fn **)fn, NULL);
    trace("ended");
    return 3;
}

static const char *run_victim(cml_fn *fn)
{
    return run_to_failure(outlive_and_trace, &fn);
}

static int talk_after_a_failure(void *unused)
{
    (void)unused;
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    EXPECT_OK(cml_spawn(send_one, channel));
    outlive(fail_with, "broken");
    EXPECT_OK(cml_recv(channel, NULL));
    trace("talked");
    return CML_OK;
}

TEST(r4_ends_the_calling_thread_alone)
{
    run_to_failure(talk_after_a_failure, NULL);
    EXPECT_TRACE("talked");
}

static int fail_formatted(void *unused)
{
    (void)unused;
    cml_fail("disk %d is %s", 3, "full");
}

TEST(r4_one_line_goes_to_standard_error)
{
    const char *written = run_victim(fail_formatted);
    EXPECT_CONTAINS(written, "disk 3 is full");
    EXPECT_CONTAINS(written, "victim");
    EXPECT_EQ(count_occurrences(written, "\n"), 1);
    EXPECT_CONTAINS(cml_run_error(), "disk 3 is full");
}

TEST(r4_long_message_is_still_one_line)
{
    static char words[20000];
    memset(words, 'x', sizeof words - 1);
    const char *written = run_to_failure(fail_with, words);
    EXPECT_CONTAINS(written, "xxxxxxxxxxxxxxxx\n");
    EXPECT_EQ(count_occurrences(written, "\n"), 1);
}

enum { FAILURES = 200 };

static int spawn_many_failures(void *unused)
{
    (void)unused;
    for (int i = 0; i < FAILURES; i++)
        EXPECT_OK(cml_spawn(fail_with, "one of many"));
    return CML_OK;
}

TEST(r4_failures_at_once_each_get_their_line)
{
    const char *written = run_to_failure(spawn_many_failures, NULL);
    EXPECT_EQ(count_occurrences(written, "one of many\n"), FAILURES);
    EXPECT_EQ(count_occurrences(written, "\n"), FAILURES);
}

static void hear_failure(const char *line, void *count)
{
    EXPECT_OK(cml_sleep(CML_US(10))); /* though the thread may be canceled, and others fail meanwhile */
    EXPECT_CONTAINS(line, "one of many");
    ++*(atomic_int *)count;
}

TEST(r4_callback_replaces_standard_error_and_runs_shielded)
{
    atomic_int heard = 0;
    const cml_options options = {.workers = test_workers(), .on_failure = hear_failure, .on_failure_arg = &heard};
    stderr_capture_begin();
    const int status = cml_run(spawn_many_failures, NULL, &options);
    EXPECT_EQ(strlen(stderr_capture_end()), 0);
    EXPECT_EQ(status, CML_FAILED);
    EXPECT_EQ(heard, FAILURES);
    EXPECT_CONTAINS(cml_run_error(), "one of many");
}

static uintptr_t failing_frame;

static void expect_on_failing_stack(const char *line, void *unused)
{
    (void)line;
    (void)unused;
    EXPECT(failing_frame - (uintptr_t)__builtin_frame_address(0) < (uintptr_t)KIB(32));
    trace("heard");
}

static int note_frame_and_fail(void *words)
{
    failing_frame = (uintptr_t)__builtin_frame_address(0);
    return fail_with(words);
}

TEST(r4_callback_runs_on_the_thread_that_fails)
{
    const cml_options options = {.workers = test_workers(), .on_failure = expect_on_failing_stack};
    EXPECT_EQ(cml_run(note_frame_and_fail, "here", &options), CML_FAILED);
    EXPECT_TRACE("heard");
}

static int fail_twice(void *unused)
{
    (void)unused;
    outlive(fail_with, "earlier");
    outlive(fail_with, "later");
    return -EIO;
}

TEST(r4_run_gives_the_first_failure_ahead_of_mains_result)
{
    EXPECT_CONTAINS(run_to_failure(fail_twice, NULL), "later");
    EXPECT_CONTAINS(cml_run_error(), "earlier");
    EXPECT_EQ(count_occurrences(cml_run_error(), "later"), 0);
    EXPECT_OK(test_run(set_flag, NULL));
    EXPECT_EQ(strlen(cml_run_error()), 0);
}

static int deadlock_after_a_failure(void *unused)
{
    outlive(fail_with, "the cause");
    return await_cancellation(unused);
}

static int fail_once_canceled(void *words)
{
    await_cancellation(NULL);
    return fail_with(words);
}

TEST(r4_failure_goes_ahead_of_a_deadlock_before_or_after_it)
{
    run_to_failure(deadlock_after_a_failure, NULL);
    EXPECT_CONTAINS(cml_run_error(), "the cause");
    run_to_failure(fail_once_canceled, "the effect");
    EXPECT_CONTAINS(cml_run_error(), "the effect");
}

static int sleep_long(void *step)
{
    EXPECT_EQ(cml_sleep(AN_HOUR), CML_CANCELED);
    let_others_run();
    trace(step);
    return CML_CANCELED;
}

static int fail_as_main(void *words)
{
    EXPECT_OK(cml_at_shutdown(trace, "root"));
    EXPECT_OK(cml_spawn(sleep_long, "sleeper"));
    return fail_with(words);
}

TEST(r4_mains_failure_ends_the_run)
{
    run_to_failure(fail_as_main, "main gave up");
    EXPECT_CONTAINS(cml_run_error(), "main gave up");
    EXPECT_TRACE("sleeper root");
}

GREEN_TEST(r4_failure_in_a_nested_run_stays_there)
{
    run_to_failure(fail_with, "inner");
    if (test_workers() > 1)
        change_worker(); /* the words follow the thread */
    EXPECT_CONTAINS(cml_run_error(), "inner");
}

static void fail_outside(void)
{
    fail_with("no run here");
}

SINGLE_TEST(r4_outside_thread_prints_and_aborts)
{
    EXPECT_CONTAINS(stderr_of_crash(fail_outside, SIGABRT), "no run here");
}

static cml_nack *sibling_nack, *own_nack;

static void expect_ready_and_release(cml_nack *nack)
{
    EXPECT_EQ(cml_try_choose(cml_on_nack(nack)).index, 0);
    cml_release(nack);
}

static int offer_with_nack(void *step)
{
    sibling_nack = cml_nack_new();
    return sleep_long(step);
}

static int fail_in_guard(void *words)
{
    own_nack = cml_nack_new();
    return fail_with(words);
}

static int choose_failing_guard(void *unused)
{
    (void)unused;
    const cml_choice choice = cml_choose(cml_branch(sleep_long, "inner"), cml_branch(fail_in_guard, "bad guard"));
    trace("inner-returned");
    return (int)choice.result;
}

static int choose_around_failing_guard(void *unused)
{
    const cml_choice choice = cml_choose(cml_branch(offer_with_nack, "outer"), cml_branch(choose_failing_guard, unused),
                                         cml_branch(sleep_long, "never-started"));
    trace("outer-returned");
    return (int)choice.result;
}

TEST(r4_nacks_of_open_choices_become_ready)
{
    run_victim(choose_around_failing_guard);
    expect_ready_and_release(sibling_nack);
    expect_ready_and_release(own_nack);
}

static int choose_sleeper_or(void *fn)
{
    const cml_choice choice = cml_choose(cml_branch(sleep_long, "unwound"), cml_branch(*(cml_fn **)fn, "bad branch"));
    trace("returned");
    return (int)choice.result;
}

static int fail_two_choices_deep(void *unused)
{
    (void)unused;
    static cml_fn *innermost = fail_with;
    const cml_choice choice = cml_choose(cml_branch(sleep_long, "unwound"), cml_branch(choose_sleeper_or, &innermost));
    trace("returned");
    return (int)choice.result;
}

TEST(r4_other_branches_are_unwound)
{
    run_victim(fail_two_choices_deep);
    EXPECT_TRACE("unwound unwound ended");
}

static int win_then_fail(void *words)
{
    own_nack = cml_nack_new();
    EXPECT_OK(cml_sync(cml_always()));
    return fail_with(words);
}

TEST(r4_winner_that_fails_keeps_its_nack_silent)
{
    run_to_failure(choose_sleeper_or, &(cml_fn *){win_then_fail});
    EXPECT_TRACE("unwound");
    EXPECT_EQ(cml_try_choose(cml_on_nack(own_nack)).result, CML_AGAIN);
    cml_release(own_nack);
}

static int receive_then_see_cancellation(void *channel)
{
    int value = 0;
    EXPECT_OK(cml_recv((cml_chan(int))channel, &value));
    EXPECT_EQ(value, 1);
    EXPECT_EQ(cml_sync(cml_always()), CML_CANCELED);
    trace("winner");
    return CML_OK;
}

static int choose_with_failing_loser(void *unused)
{
    (void)unused;
    cml_chan(int) channel = cml_own(cml_chan_new(int, 1));
    EXPECT_OK(send_one(channel));
    return (int)cml_choose(cml_branch(fail_once_canceled, "bad loser"), cml_branch(sleep_long, "loser"),
                           cml_branch(receive_then_see_cancellation, channel))
        .result;
}

TEST(r4_winner_gets_its_result_and_runs_canceled_when_a_loser_fails)
{
    EXPECT_CONTAINS(run_victim(choose_with_failing_loser), "bad loser");
    EXPECT_TRACE("loser winner ended");
}

static int fill_frame(void *slot)
{
    await_cancellation(NULL);
    let_others_run();
    *(int *)slot = 1;
    trace("member");
    return CML_OK;
}

static int spawn_and_fail(cml_group *group, void *slot)
{
    EXPECT_OK(cml_group_spawn(group, fill_frame, slot));
    return fail_with("in a group");
}

static int fail_in_group(void *unused)
{
    (void)unused;
    int slot = 0; /* must last until the member has ended */
    const int status = cml_with_group(CML_INDEPENDENT, spawn_and_fail, &slot);
    trace("returned");
    return status;
}

TEST(r4_groups_are_canceled_and_joined)
{
    run_victim(fail_in_group);
    EXPECT_TRACE("member ended");
}

static int own_and_fail_in_group(void *unused)
{
    EXPECT(cml_own_with("inner-release", trace) != NULL);
    EXPECT_OK(cml_at_shutdown(trace, "inner-hook"));
    return fail_in_group(unused);
}

static int contain_inner(void *unused)
{
    return cml_contained(own_and_fail_in_group, unused);
}

static int branch_into_inner(void *unused)
{
    EXPECT_OK(cml_at_shutdown(trace, "outer-hook"));
    return (int)cml_sync(cml_branch(contain_inner, unused));
}

static int contain_outer(void *unused)
{
    return cml_contained(branch_into_inner, unused);
}

TEST(r4_contained_custodians_are_shut_down_innermost_first)
{
    run_victim(contain_outer);
    EXPECT_TRACE("member inner-hook inner-release outer-hook ended");
}
