/* K4: when a limit is noticed, and how limits nest with each other, with choices and with cancellation. */
#include "support/channels.h"
#include "support/process.h"

static int sleep_then_give_seven(void *duration)
{
    CML_TRY(cml_sleep(*(const cml_time *)duration));
    return 7;
}

GREEN_TEST(k4_limit_is_never_early_and_ends_with_its_call)
{
    for (cml_time limit = CML_US(10); limit < CML_MS(20); limit *= 3) {
        const cml_time start = cml_now();
        EXPECT_EQ(cml_within(limit, wait_for_ever, NULL), CML_TIMEOUT);
        EXPECT(cml_now() - start >= limit);
        EXPECT_OK(cml_sleep(CML_US(100)));
    }
}

GREEN_TEST(k4_distant_limits_give_the_functions_result)
{
    const cml_time limits[] = {AN_HOUR, CML_FOREVER - 1, CML_FOREVER};
    for (int i = 0; i < COUNT_OF(limits); i++)
        EXPECT_EQ(cml_within(limits[i], sleep_then_give_seven, &(cml_time){CML_MS(1)}), 7);
}

GREEN_TEST(k4_limit_of_zero_or_less_has_passed)
{
    const cml_time limits[] = {0, -1, INT64_MIN};
    for (int i = 0; i < COUNT_OF(limits); i++) {
        atomic_bool called = false;
        EXPECT_EQ(cml_within(limits[i], wait_for_ever, NULL), CML_TIMEOUT);
        EXPECT_OK(cml_within(limits[i], set_flag, &called));
        EXPECT(called);
    }
}

static void receive_within(cml_time limit)
{
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    EXPECT_OK(cml_spawn(send_one, channel));
    const int status = cml_within(limit, receive_one, channel);
    EXPECT(status == CML_OK || status == CML_TIMEOUT);
}

GREEN_TEST(k4_limit_that_was_met_leaves_nothing_armed)
{
    receive_within(CML_MS(2));
    const cml_time start = cml_now();
    EXPECT_EQ(cml_within(CML_MS(10), wait_for_ever, NULL), CML_TIMEOUT);
    EXPECT(cml_now() - start >= CML_MS(10));
    receive_within(AN_HOUR);
    EXPECT_EQ(cml_within(CML_MS(1), wait_for_ever, NULL), CML_TIMEOUT);
}

static int notice_without_blocking(void *unused)
{
    (void)unused;
    spin_for(CML_MS(2));
    for (int calls = 1; cml_sync(cml_always()) == CML_OK; calls++)
        EXPECT(calls <= 256);
    for (int calls = 0; calls < 1000; calls++)
        EXPECT_EQ(cml_sync(cml_always()), CML_TIMEOUT);
    return CML_OK;
}

GREEN_TEST(k4_limit_is_noticed_within_256_calls_and_stays_noticed)
{
    EXPECT_OK(cml_within(CML_MS(1), notice_without_blocking, NULL));
}

SINGLE_TEST(k4_limit_is_noticed_on_an_outside_thread_too)
{
    EXPECT_OK(cml_within(CML_MS(1), notice_without_blocking, NULL));
    EXPECT_EQ(cml_within(CML_MS(1), wait_for_ever, NULL), CML_TIMEOUT);
}

static int send_for_ever(void *channel)
{
    for (;;)
        CML_TRY(send_one(channel));
}

static int receive_for_ever(void *channel)
{
    for (;;)
        CML_TRY(receive_one(channel));
}

GREEN_TEST(k4_limit_is_noticed_amid_hand_offs_and_yields)
{
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    EXPECT_OK(cml_spawn(send_for_ever, channel));
    EXPECT_EQ(cml_within(CML_MS(3), receive_for_ever, channel), CML_TIMEOUT);
    EXPECT_EQ(cml_within(CML_MS(3), yield_for_ever, NULL), CML_TIMEOUT);
}

static int wait_within(void *limit)
{
    return cml_within(*(const cml_time *)limit, wait_for_ever, NULL);
}

static int outlast_inner_limit(void *unused)
{
    (void)unused;
    EXPECT_EQ(wait_within(&(cml_time){CML_MS(1)}), CML_TIMEOUT);
    return cml_sleep(CML_MS(1));
}

static int run_out_during_inner_limit(void *unused)
{
    (void)unused;
    EXPECT_EQ(wait_within(&(cml_time){AN_HOUR}), CML_TIMEOUT);
    return (int)cml_sync(cml_always());
}

GREEN_TEST(k4_nested_limits_take_the_earlier)
{
    EXPECT_OK(cml_within(AN_HOUR, outlast_inner_limit, NULL));
    EXPECT_EQ(cml_within(CML_MS(1), run_out_during_inner_limit, NULL), CML_TIMEOUT);
}

static int sync_for_ever_within(void *limit)
{
    return (int)cml_sync_for(cml_never(), *(const cml_time *)limit);
}

static void expect_branch_wins_by_timing_out(cml_fn *limited_wait)
{
    atomic_bool loser_ended = false;
    const cml_time start = cml_now();
    const cml_choice choice =
        cml_choose(cml_branch(limited_wait, &(cml_time){AN_HOUR}), cml_branch(await_cancellation, &loser_ended),
                   cml_branch(limited_wait, &(cml_time){CML_MS(5)}));
    EXPECT_EQ(choice.index, 2);
    EXPECT_EQ(choice.result, CML_TIMEOUT);
    EXPECT(cml_now() - start >= CML_MS(5));
    EXPECT(loser_ended);
    EXPECT_OK(cml_sync(cml_always()));
}

GREEN_TEST(k4_limit_inside_a_branch_makes_its_offer_ready)
{
    expect_branch_wins_by_timing_out(wait_within);
}

GREEN_TEST(k4_limit_of_sync_for_inside_a_branch_is_the_branchs_own)
{
    expect_branch_wins_by_timing_out(sync_for_ever_within);
}

static atomic_bool branch_ran;

static int choose_canceled_branch(void *unused)
{
    (void)unused;
    const cml_choice choice = cml_choose(cml_never(), cml_branch(await_cancellation, &branch_ran));
    EXPECT_EQ(choice.index, -1);
    return (int)choice.result;
}

GREEN_TEST(k4_limit_outside_a_choice_cancels_its_branches)
{
    EXPECT_EQ(call_with_short_limit(choose_canceled_branch, NULL, &branch_ran), CML_TIMEOUT);
}

static int choose_within_short_limit(void *unused)
{
    return call_with_short_limit(choose_canceled_branch, unused, &branch_ran);
}

GREEN_TEST(k4_limit_between_two_choices_cancels_the_inner_and_wins_the_outer)
{
    const cml_choice choice = cml_choose(cml_never(), cml_branch(choose_within_short_limit, NULL));
    EXPECT_EQ(choice.index, 1);
    EXPECT_EQ(choice.result, CML_TIMEOUT);
}

static int win_then_time_out(void *unused)
{
    CML_TRY(cml_sync(cml_always()));
    branch_ran = true;
    EXPECT_EQ(wait_for_ever(unused), CML_TIMEOUT);
    return 7;
}

static int sync_on_winner(void *unused)
{
    return (int)cml_sync(cml_branch(win_then_time_out, unused));
}

GREEN_TEST(k4_winner_is_under_the_limit_around_its_choice)
{
    EXPECT_EQ(call_with_short_limit(sync_on_winner, NULL, &branch_ran), 7);
}

static int cancel_own_group(void *group)
{
    cml_group_cancel(group);
    EXPECT_EQ(cml_yield(), CML_CANCELED);
    EXPECT_EQ(cml_sync_for(cml_never(), 0), CML_CANCELED);
    return wait_for_ever(NULL);
}

static int time_out_then_cancel(cml_group *group, void *unused)
{
    (void)unused;
    EXPECT_EQ(call_interrupted(CML_TIMEOUT, cancel_own_group, group), CML_CANCELED);
    EXPECT_EQ(wait_within(&(cml_time){0}), CML_CANCELED);
    return CML_OK;
}

GREEN_TEST(k4_cancellation_outranks_a_limit_that_passed_before_or_after_it)
{
    EXPECT_OK(cml_with_group(CML_TOGETHER, time_out_then_cancel, NULL));
}

static int commit_then_sleep(void *duration)
{
    EXPECT_OK(cml_sync(cml_always()));
    return sleep_then_give_seven(duration);
}

GREEN_TEST(k4_limit_of_sync_for_covers_the_commit_alone)
{
    EXPECT_EQ(cml_sync_for(cml_branch(commit_then_sleep, &(cml_time){CML_MS(10)}), CML_MS(2)), 7);
    EXPECT_EQ(cml_sync_for(cml_branch(await_cancellation, &branch_ran), CML_MS(2)), CML_TIMEOUT);
    EXPECT(branch_ran);
    EXPECT_OK(cml_sync_for(cml_always(), 0));
}

static int outlast_limit_then_yield(void *unused)
{
    spin_for(CML_MS(2));
    CML_TRY(cml_yield());
    return wait_for_ever(unused);
}

static int outlast_limit_then_wait(void *unused)
{
    spin_for(CML_MS(2));
    (void)!cml_yield();
    return wait_for_ever(unused);
}

typedef struct {
    int depth;
    cml_fn *guard;
} Nest;

static int nest_guard(void *arg)
{
    const Nest *nest = arg;
    if (nest->depth == 0)
        return nest->guard(NULL);
    return (int)cml_sync(cml_branch(nest_guard, &(Nest){nest->depth - 1, nest->guard}));
}

static int limit_nest(void *nest)
{
    return cml_within(CML_MS(1), nest_guard, nest);
}

ANYWHERE_TEST(k4_limit_that_passes_in_a_nested_guard_gives_timeout)
{
    for (int i = 0; i < 6; i++) {
        Nest nest = {1 + i / 2, i % 2 ? outlast_limit_then_yield : outlast_limit_then_wait};
        EXPECT_EQ(limit_nest(&nest), CML_TIMEOUT);
        EXPECT_CHOICE(cml_choose(cml_never(), cml_branch(limit_nest, &nest)), 1, CML_TIMEOUT);
        EXPECT_CHOICE(cml_try_choose(cml_never(), cml_branch(limit_nest, &nest)), 1, CML_TIMEOUT);
    }
}
