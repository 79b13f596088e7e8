/* G1: errors, cancellation and waiting in groups. */
#include "support/channels.h"
#include "support/process.h"

static atomic_bool member_ended;

static cml_group *new_group(cml_group_mode mode)
{
    cml_group *group = cml_own(cml_group_new(mode));
    EXPECT(group != NULL);
    return group;
}

static void add_member_giving(cml_group *group, int result)
{
    EXPECT_OK(cml_group_spawn_copy(group, give_result, &result));
}

static int give_error_once_canceled(void *ended)
{
    await_cancellation(ended);
    return -EPIPE;
}

static int wait_for_group(void *group)
{
    return cml_group_wait(group);
}

GREEN_TEST(g1_wait_returns_once_every_member_has_ended)
{
    atomic_bool ended[50] = {false};
    cml_group *group = new_group(CML_TOGETHER);
    EXPECT_OK(cml_group_wait(group));
    for (int i = 0; i < COUNT_OF(ended); i++)
        EXPECT_OK(cml_group_spawn(group, sleep_undisturbed, &ended[i]));
    EXPECT_OK(cml_group_wait(group));
    for (int i = 0; i < COUNT_OF(ended); i++)
        EXPECT(ended[i]);
}

GREEN_TEST(g1_success_canceled_and_closed_are_not_errors)
{
    cml_group *group = new_group(CML_TOGETHER);
    add_member_giving(group, 5);
    add_member_giving(group, CML_CANCELED);
    add_member_giving(group, CML_CLOSED);
    EXPECT_OK(cml_group_spawn(group, sleep_undisturbed, NULL));
    EXPECT_OK(cml_group_wait(group));
}

GREEN_TEST(g1_first_error_cancels_a_together_group_and_is_the_result)
{
    const int errors[] = {-1, -EIO, CML_TIMEOUT, CML_AGAIN, CML_DEADLOCK};
    for (int i = 0; i < COUNT_OF(errors); i++) {
        atomic_bool ended = false;
        cml_group *group = new_group(CML_TOGETHER);
        EXPECT_OK(cml_group_spawn(group, give_error_once_canceled, &ended));
        add_member_giving(group, errors[i]);
        EXPECT_EQ(cml_group_wait(group), errors[i]);
        EXPECT(ended);
    }
}

static int wait_for_failing_member(void *unused)
{
    (void)unused;
    cml_group *group = new_group(CML_TOGETHER);
    EXPECT_OK(cml_group_spawn(group, give_error_once_canceled, &member_ended));
    EXPECT_OK(cml_group_spawn(group, fail_with, "a member failed"));
    EXPECT_EQ(cml_group_wait(group), CML_FAILED);
    return CML_OK;
}

TEST(g1_failure_is_an_error)
{
    stderr_capture_begin();
    const int status = test_run(wait_for_failing_member, NULL);
    EXPECT_CONTAINS(stderr_capture_end(), "a member failed");
    EXPECT_EQ(status, CML_FAILED);
    EXPECT(member_ended);
}

GREEN_TEST(g1_error_cancels_nobody_in_an_independent_group)
{
    cml_group *group = new_group(CML_INDEPENDENT);
    EXPECT_OK(cml_group_spawn(group, sleep_undisturbed, NULL));
    add_member_giving(group, -EIO);
    EXPECT_EQ(cml_sync(cml_on_group(group)), -EIO);
    add_member_giving(group, -EPIPE);
    EXPECT_OK(cml_group_spawn(group, sleep_undisturbed, NULL));
    EXPECT_EQ(cml_group_wait(group), -EIO);
}

static int expect_canceled_from_the_start(void *ended)
{
    EXPECT_EQ(cml_sync(cml_always()), CML_CANCELED);
    return set_flag(ended);
}

static void expect_stays_canceled(cml_group *group, int result)
{
    for (int i = 0; i < 2; i++) {
        atomic_bool ended = false;
        EXPECT_OK(cml_group_spawn(group, expect_canceled_from_the_start, &ended));
        EXPECT_EQ(cml_group_wait(group), result);
        EXPECT(ended);
    }
}

GREEN_TEST(g1_member_spawned_into_a_canceled_group_starts_canceled)
{
    cml_group *canceled = new_group(CML_INDEPENDENT);
    cml_group_cancel(canceled);
    expect_stays_canceled(canceled, CML_OK);

    cml_group *spoiled = new_group(CML_TOGETHER);
    add_member_giving(spoiled, -EIO);
    EXPECT_EQ(cml_group_wait(spoiled), -EIO);
    expect_stays_canceled(spoiled, -EIO);
}

static int cancel_group(void *group)
{
    cml_group_cancel(group);
    return CML_OK;
}

GREEN_TEST(g1_cancellation_that_races_with_spawns_misses_no_member)
{
    for (int round = 0; round < 200; round++) {
        cml_group *group = new_group(CML_TOGETHER);
        for (int i = 0; i < 20; i++)
            EXPECT_OK(i == round % 20 ? cml_spawn(cancel_group, group)
                                      : cml_group_spawn(group, await_cancellation, NULL));
        EXPECT_OK(cml_group_wait(group));
    }
}

static cml_group *group_with_slow_member(void)
{
    member_ended = false;
    cml_group *group = new_group(CML_INDEPENDENT);
    EXPECT_OK(cml_group_spawn(group, give_error_once_canceled, &member_ended));
    return group;
}

static int wait_and_be_canceled(void *group)
{
    EXPECT_EQ(cml_group_wait(group), CML_CANCELED);
    EXPECT(member_ended);
    return CML_OK;
}

GREEN_TEST(g1_waiter_canceled_meanwhile_cancels_the_members_and_waits_for_them)
{
    cml_group *waiters = new_group(CML_TOGETHER);
    EXPECT_OK(cml_group_spawn(waiters, wait_and_be_canceled, group_with_slow_member()));
    let_others_run();
    cml_group_cancel(waiters);
    EXPECT_OK(cml_group_wait(waiters));
}

GREEN_TEST(g1_waiter_that_runs_out_of_time_cancels_the_members_and_waits_for_them)
{
    EXPECT_EQ(cml_within(CML_MS(2), wait_for_group, group_with_slow_member()), CML_TIMEOUT);
    EXPECT(member_ended);
}

GREEN_TEST(g1_waiter_interrupted_beforehand_cancels_the_members_and_waits_for_them)
{
    EXPECT_OK(call_interrupted(CML_CANCELED, wait_and_be_canceled, group_with_slow_member()));
    EXPECT_EQ(call_interrupted(CML_TIMEOUT, wait_for_group, group_with_slow_member()), CML_TIMEOUT);
    EXPECT(member_ended);
}

GREEN_TEST(g1_waiter_in_a_losing_branch_cancels_the_members_and_waits_for_them)
{
    cml_group *group = group_with_slow_member();
    EXPECT_EQ(cml_choose(cml_branch(wait_and_be_canceled, group), cml_branch(set_flag, NULL)).index, 1);
    EXPECT(member_ended);
}

static int give_received(void *channel)
{
    int value = 0;
    EXPECT_OK(cml_recv((cml_chan(int))channel, &value));
    return value;
}

GREEN_TEST(g1_on_group_only_watches_and_gives_the_first_error)
{
    cml_chan(int) result = cml_own(cml_chan_new(int, 0));
    cml_group *group = new_group(CML_TOGETHER);
    EXPECT_EQ(cml_try_choose(cml_on_group(group)).result, CML_OK);
    EXPECT_OK(cml_group_spawn(group, give_received, result));
    EXPECT_EQ(cml_try_choose(cml_on_group(group)).result, CML_AGAIN);
    EXPECT_EQ(cml_choose(cml_on_group(group), cml_after(CML_MS(1))).index, 1);
    EXPECT_EQ(cml_sync_for(cml_on_group(group), CML_MS(1)), CML_TIMEOUT);
    EXPECT_OK(cml_send(result, -EIO));
    const cml_choice choice = cml_choose(cml_never(), cml_on_group(group));
    EXPECT_EQ(choice.index, 1);
    EXPECT_EQ(choice.result, -EIO);
}

static int wait_inside_inner_group(cml_group *inner, void *outer)
{
    (void)inner;
    EXPECT_EQ(cml_group_wait(outer), -EDEADLK);
    return CML_OK;
}

static int wait_for_own_group(void *group)
{
    EXPECT_EQ(cml_group_wait(group), -EDEADLK);
    EXPECT_EQ(cml_sync(cml_branch(wait_for_group, group)), -EDEADLK);
    EXPECT_EQ(cml_shielded(wait_for_group, group), -EDEADLK);
    EXPECT_OK(cml_with_group(CML_TOGETHER, wait_inside_inner_group, group));
    return sleep_undisturbed(&member_ended);
}

GREEN_TEST(g1_member_that_waits_on_its_own_group_is_refused)
{
    cml_group *group = new_group(CML_TOGETHER);
    EXPECT_OK(cml_group_spawn(group, wait_for_own_group, group));
    EXPECT_OK(cml_group_wait(group));
    EXPECT(member_ended);
}

GREEN_TEST(g1_group_that_was_not_canceled_may_be_used_again)
{
    cml_group *group = new_group(CML_INDEPENDENT);
    const int results[] = {CML_OK, -EIO, CML_OK, -EPIPE, -EIO};
    for (int i = 0; i < COUNT_OF(results); i++) {
        EXPECT_OK(cml_group_spawn(group, sleep_undisturbed, NULL));
        add_member_giving(group, results[i]);
        EXPECT_EQ(cml_group_wait(group), results[i]);
        EXPECT_EQ(cml_group_wait(group), results[i]);
    }
}

static int expect_io_error(void *group)
{
    EXPECT_EQ(cml_group_wait(group), -EIO);
    return CML_OK;
}

GREEN_TEST(g1_every_waiter_gets_the_result)
{
    cml_chan(int) result = cml_own(cml_chan_new(int, 0));
    cml_group *group = new_group(CML_TOGETHER);
    cml_group *waiters = new_group(CML_TOGETHER);
    EXPECT_OK(cml_group_spawn(group, give_received, result));
    for (int i = 0; i < 10; i++)
        EXPECT_OK(cml_group_spawn(waiters, expect_io_error, group));
    let_others_run();
    EXPECT_OK(cml_send(result, -EIO));
    EXPECT_OK(cml_group_wait(waiters));
}

static int cancel_and_wait(void *group)
{
    cml_group_cancel(group);
    return cml_group_wait(group);
}

GREEN_TEST(g1_outside_thread_may_cancel_and_wait)
{
    EXPECT_EQ(cml_blocking(cancel_and_wait, group_with_slow_member()), -EPIPE);
    EXPECT(member_ended);
}

GREEN_TEST(g1_releasing_a_group_cancels_nobody)
{
    cml_group *group = cml_group_new(CML_TOGETHER);
    EXPECT_OK(cml_group_spawn(group, sleep_undisturbed, &member_ended));
    cml_release(group);
    sleep_until(&member_ended);
}
