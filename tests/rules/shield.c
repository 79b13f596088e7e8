/* K2: shields, and the callbacks that run under one. */
#include <pthread.h>

#include "support/harness.h"
#include "support/process.h"

static int sleep_and_trace(void *step)
{
    EXPECT_OK(cml_sleep(CML_MS(2)));
    trace(step);
    return 7;
}

static int sleep_in_group(cml_group *group, void *step)
{
    return cml_group_spawn(group, sleep_and_trace, step);
}

static int wait_in_every_way(void *unused)
{
    (void)unused;
    EXPECT_OK(cml_yield());
    EXPECT_EQ(cml_choose(cml_never(), cml_branch(sleep_and_trace, "branch")).result, 7);
    EXPECT_OK(cml_with_group(CML_TOGETHER, sleep_in_group, "member"));
    EXPECT_EQ(cml_blocking(sleep_and_trace, "call"), 7);
    EXPECT_EQ(test_run(sleep_and_trace, "run"), 7);
    EXPECT_EQ(cml_shielded(sleep_and_trace, "inner"), 7);
    return sleep_and_trace("outer");
}

static int shield_for_a_while(void *reason)
{
    EXPECT_EQ(cml_shielded(wait_in_every_way, NULL), 7);
    EXPECT_TRACE("branch member call run inner outer");
    EXPECT_EQ(cml_sync(cml_always()), *(const int *)reason);
    return CML_OK;
}

GREEN_TEST(k2_waits_of_a_canceled_thread_work_inside_the_shield_alone)
{
    EXPECT_OK(call_interrupted(CML_CANCELED, shield_for_a_while, &(int){CML_CANCELED}));
}

GREEN_TEST(k2_waits_past_a_limit_work_inside_the_shield_alone)
{
    EXPECT_OK(call_interrupted(CML_TIMEOUT, shield_for_a_while, &(int){CML_TIMEOUT}));
}

static int receive_shielded(void *channel)
{
    EXPECT_OK(cml_shielded(receive_one, channel));
    trace("received");
    return (int)cml_sync(cml_never());
}

GREEN_TEST(k2_cancellation_during_a_shielded_wait_is_kept_for_later)
{
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK(cml_group_spawn(group, receive_shielded, channel));
    let_others_run();
    cml_group_cancel(group);
    let_others_run();
    EXPECT_OK(cml_send(channel, 1));
    EXPECT_OK(cml_group_wait(group));
}

static int send_late(void *channel)
{
    EXPECT_OK(cml_sleep(CML_MS(10)));
    return cml_send((cml_chan(int))channel, 1);
}

GREEN_TEST(k2_limit_that_passes_during_a_shielded_wait_is_kept_for_later)
{
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    EXPECT_OK(cml_spawn(send_late, channel));
    EXPECT_EQ(cml_within(CML_MS(1), receive_shielded, channel), CML_TIMEOUT);
}

static int interrupt_from_inside(void *unused)
{
    const cml_time start = cml_now();
    EXPECT_EQ(cml_within(CML_MS(3), wait_for_ever, unused), CML_TIMEOUT);
    EXPECT(cml_now() - start >= CML_MS(3));
    EXPECT_EQ(call_interrupted(CML_CANCELED, wait_for_ever, unused), CML_CANCELED);
    return (int)cml_sync(cml_always());
}

static int call_shielded(void *fn)
{
    return cml_shielded(*(cml_fn **)fn, NULL);
}

GREEN_TEST(k2_limits_and_groups_inside_a_shield_still_interrupt)
{
    EXPECT_OK(call_interrupted(CML_CANCELED, call_shielded, &(cml_fn *){interrupt_from_inside}));
    EXPECT_OK(call_interrupted(CML_TIMEOUT, call_shielded, &(cml_fn *){interrupt_from_inside}));
}

static int lose_then_sleep(void *unused)
{
    EXPECT_EQ(wait_for_ever(unused), CML_CANCELED);
    return cml_shielded(sleep_and_trace, "loser");
}

static int win_at_once(void *unused)
{
    (void)unused;
    EXPECT_OK(cml_sync(cml_always()));
    trace("winner");
    return CML_OK;
}

GREEN_TEST(k2_shielded_offer_still_loses)
{
    EXPECT_EQ(cml_choose(cml_branch(call_shielded, &(cml_fn *){lose_then_sleep}), cml_always()).index, 1);
    EXPECT_TRACE("loser");
}

GREEN_TEST(k2_losers_shielded_waits_delay_the_winner)
{
    EXPECT_EQ(cml_choose(cml_branch(win_at_once, NULL), cml_branch(lose_then_sleep, NULL)).index, 0);
    EXPECT_TRACE("loser winner");
}

static int get_stuck_twice(void *unused)
{
    EXPECT_EQ(wait_for_ever(unused), CML_CANCELED);
    EXPECT_EQ(cml_shielded(wait_for_ever, unused), CML_CANCELED);
    trace("freed");
    return CML_OK;
}

static int leave_stuck_shielded_threads(void *unused)
{
    (void)unused;
    static cml_fn *stuck = get_stuck_twice;
    for (int i = 0; i < 2; i++)
        EXPECT_OK(cml_spawn(call_shielded, &stuck));
    return 5;
}

TEST(k2_stuck_shielded_threads_of_an_ending_run_are_canceled_after_all)
{
    EXPECT_EQ(test_run(leave_stuck_shielded_threads, NULL), 5);
    EXPECT_TRACE("freed freed");
}

TEST(k2_deadlock_inside_a_shield_ends_the_run)
{
    EXPECT_EQ(test_run(call_shielded, &(cml_fn *){get_stuck_twice}), CML_DEADLOCK);
    EXPECT_TRACE("freed");
}

static int send_late_shielded(void *channel)
{
    return cml_shielded(send_late, channel);
}

static int leave_shielded_receiver(void *channel)
{
    return cml_spawn(receive_shielded, channel);
}

static int leave_shielded_pair(void *unused)
{
    (void)unused;
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    EXPECT_OK(cml_spawn(send_late_shielded, channel));
    return leave_shielded_receiver(channel);
}

TEST(k2_ending_run_lets_shielded_threads_wait_for_a_timer)
{
    EXPECT_OK(test_run(leave_shielded_pair, NULL));
    EXPECT_TRACE("received");
}

static void *send_late_from_outside(void *channel)
{
    EXPECT_OK(send_late(channel));
    return NULL;
}

TEST(k2_ending_run_lets_shielded_threads_wait_for_an_outside_thread)
{
    cml_chan(int) channel = cml_chan_new(int, 0);
    pthread_t outsider;
    EXPECT_EQ(pthread_create(&outsider, NULL, send_late_from_outside, channel), 0);
    EXPECT_OK(test_run(leave_shielded_receiver, channel));
    EXPECT_TRACE("received");
    EXPECT_EQ(pthread_join(outsider, NULL), 0);
    cml_release(channel);
}

static void wait_in_callback(void *step)
{
    sleep_and_trace(step);
}

static void wait_in_drop(void *value)
{
    sleep_and_trace(*(char **)value);
}

static int add_waiting_callbacks(void *unused)
{
    (void)unused;
    EXPECT(cml_own_with("release", wait_in_callback) != NULL);
    return cml_at_shutdown(wait_in_callback, "hook");
}

static int set_off_every_callback(void *unused)
{
    cml_chan(char *) channel = cml_chan_new_drop(char *, 2, wait_in_drop);
    EXPECT_OK(cml_try_send(channel, "discard"));
    EXPECT_OK(cml_try_send(channel, "leftover"));
    EXPECT_OK(cml_try_recv(channel, NULL));
    cml_release(channel);
    EXPECT_OK(cml_contained(add_waiting_callbacks, unused));
    EXPECT_TRACE("discard leftover hook release");
    return 7;
}

GREEN_TEST(k2_callbacks_of_a_canceled_thread_run_shielded)
{
    EXPECT_EQ(call_interrupted(CML_CANCELED, set_off_every_callback, NULL), 7);
}

GREEN_TEST(k2_callbacks_past_a_limit_run_shielded)
{
    EXPECT_EQ(call_interrupted(CML_TIMEOUT, set_off_every_callback, NULL), 7);
}

/* As an offer, a callback's sleep would lose to the ready event. */
GREEN_TEST(k2_callbacks_in_a_guard_never_become_offers)
{
    const cml_choice choice = cml_choose(cml_branch(set_off_every_callback, NULL), cml_always());
    EXPECT_EQ(choice.index, 0);
    EXPECT_EQ(choice.result, 7);
}

TEST(k2_callbacks_of_the_root_custodian_can_wait)
{
    EXPECT_OK(test_run(add_waiting_callbacks, NULL));
    EXPECT_TRACE("hook release");
}
