/* K1 where a cancellation meets a commit, and K3 where it is ignored. */
#include "support/channels.h"
#include "support/process.h"

static int receive_seven(void *channel)
{
    int value = 0;
    EXPECT_OK(cml_recv((cml_chan(int))channel, &value));
    EXPECT_EQ(value, 7);
    return await_cancellation(NULL);
}

static int receive_seven_in_branch(void *channel)
{
    const cml_choice choice = cml_choose(cml_never(), cml_branch(receive_seven, channel));
    EXPECT_EQ(choice.index, 1);
    return (int)choice.result;
}

static int send_seven(void *channel)
{
    EXPECT_OK(cml_send((cml_chan(int))channel, 7));
    return await_cancellation(NULL);
}

/* A try succeeds only against a parked partner, who on one worker cannot run before the cancellation. */
static void cancel_just_after_commit(cml_fn *partner)
{
    cml_chan(int) channel = cml_own(cml_chan_new(int, 0));
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK(cml_group_spawn(group, partner, channel));
    while (cml_try_choose(cml_on_send(channel, &(int){7}), cml_on_recv(channel, NULL)).result != CML_OK)
        let_others_run();
    cml_group_cancel(group);
    EXPECT_OK(cml_group_wait(group));
}

GREEN_TEST(k1_committed_wait_returns_its_result)
{
    cancel_just_after_commit(receive_seven);
    cancel_just_after_commit(receive_seven_in_branch);
    cancel_just_after_commit(send_seven);
}

typedef struct {
    cml_chan(int) channel;
    int round;
    int sent, received, waits_returned; /* each has one writer, and is read once the group has ended */
} Race;

/* The three periods are coprime, so the rounds go through every order of the three parties. */
static cml_time stagger(const Race *race, int period)
{
    return CML_US(race->round % period * 15);
}

static int receive_once(void *arg)
{
    Race *race = arg;
    int value = -1;
    const int status = cml_recv(race->channel, &value);
    race->waits_returned++;
    race->received = status == CML_OK;
    EXPECT(status == CML_OK || status == CML_TIMEOUT || status == CML_CANCELED);
    EXPECT_EQ(value, status == CML_OK ? race->round : -1);
    return CML_OK;
}

static int receive_in_time(void *arg)
{
    EXPECT_OK(cml_within(stagger(arg, 7), receive_once, arg));
    /* A second wake-up, or a timer left on another worker, would cut this short. */
    return await_cancellation(NULL);
}

static int send_after_a_pause(void *arg)
{
    Race *race = arg;
    CML_TRY(cml_sleep(stagger(race, 5)));
    race->sent = cml_send(race->channel, race->round) == CML_OK;
    return CML_OK;
}

static int race_three_ways(cml_group *group, void *arg)
{
    EXPECT_OK(cml_group_spawn(group, receive_in_time, arg));
    EXPECT_OK(cml_group_spawn(group, send_after_a_pause, arg));
    EXPECT_OK(cml_sleep(stagger(arg, 11)));
    cml_group_cancel(group);
    return CML_OK;
}

static int run_races(void *capacity)
{
    cml_chan(int) channel = cml_own(cml_chan_new(int, *(const size_t *)capacity));
    for (int round = 0; round < (UNDER_SANITIZER ? 1 : 3) * 5 * 7 * 11; round++) {
        Race race = {.channel = channel, .round = round};
        EXPECT_OK(cml_with_group(CML_TOGETHER, race_three_ways, &race));
        const int left_inside = cml_try_recv(channel, NULL) == CML_OK;
        EXPECT_EQ(race.waits_returned, 1);
        EXPECT_EQ(race.received + left_inside, race.sent);
    }
    return CML_OK;
}

GREEN_TEST(k1_timeout_send_and_cancel_race_and_each_wait_returns_once)
{
    const size_t capacities[] = {0, 0, 1, CML_UNBOUNDED};
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    for (size_t i = 0; i < 24; i++)
        EXPECT_OK(cml_group_spawn_copy(group, run_races, &capacities[i % 4]));
    EXPECT_OK(cml_group_wait(group));
}

enum { PATIENCE = 100000 };

static int wait_once(void *unused)
{
    (void)unused;
    return (int)cml_sync(cml_always());
}

static int yield_once(void *unused)
{
    (void)unused;
    return cml_yield();
}

static int calls_made;

static int ignore_cancellation(void *call)
{
    await_cancellation(NULL);
    for (calls_made = 1; calls_made < 2 * PATIENCE; calls_made++)
        EXPECT_EQ((*(cml_fn **)call)(NULL), CML_CANCELED);
    return CML_OK;
}

static int leave_deaf_thread(void *call)
{
    return cml_spawn(ignore_cancellation, call);
}

static int choose_with_deaf_loser(void *call)
{
    return (int)cml_choose(cml_branch(ignore_cancellation, call), cml_always()).result;
}

static void expect_fails_for_ignoring(cml_fn *main_fn, cml_fn *call)
{
    stderr_capture_begin();
    const int status = test_run(main_fn, &call);
    EXPECT_CONTAINS(stderr_capture_end(), "ignored its cancellation");
    EXPECT_EQ(status, CML_FAILED);
    EXPECT_CONTAINS(cml_run_error(), "ignored its cancellation");
    /* The wait that brought the news may or may not count. */
    EXPECT(calls_made >= PATIENCE - 1 && calls_made <= PATIENCE + 1);
}

TEST(k3_thread_that_goes_on_waiting_fails)
{
    expect_fails_for_ignoring(leave_deaf_thread, wait_once);
}

TEST(k3_thread_that_goes_on_yielding_fails)
{
    expect_fails_for_ignoring(leave_deaf_thread, yield_once);
}

TEST(k3_loser_that_goes_on_waiting_fails_its_thread)
{
    expect_fails_for_ignoring(choose_with_deaf_loser, wait_once);
}

static int wait_in_fresh_scopes(void *unused)
{
    EXPECT_OK(cml_shielded(wait_once, unused));
    return cml_within(AN_HOUR, wait_once, unused);
}

TEST(k3_shields_and_limits_do_not_reset_the_count)
{
    expect_fails_for_ignoring(leave_deaf_thread, wait_in_fresh_scopes);
}

static int wait_past_patience(void *status)
{
    for (int i = 0; i < PATIENCE + 100; i++)
        EXPECT_EQ(wait_once(NULL), *(const int *)status);
    return CML_OK;
}

static int clean_up_at_length(void *unused)
{
    (void)unused;
    for (int i = 0; i < PATIENCE + 100; i++)
        EXPECT_EQ(cml_try_choose(cml_never()).result, CML_AGAIN);
    return cml_shielded(wait_past_patience, &(int){CML_OK});
}

GREEN_TEST(k3_tries_and_shielded_waits_do_not_count)
{
    EXPECT_OK(call_interrupted(CML_CANCELED, clean_up_at_length, NULL));
}

GREEN_TEST(k3_waits_that_time_out_do_not_count)
{
    EXPECT_OK(call_interrupted(CML_TIMEOUT, wait_past_patience, &(int){CML_TIMEOUT}));
}

static int heed_slowly(void *unused)
{
    await_cancellation(unused);
    for (int i = 0; i < PATIENCE * 2 / 3; i++)
        EXPECT_EQ(wait_once(NULL), CML_CANCELED);
    return CML_OK;
}

GREEN_TEST(k3_each_cancellation_has_its_own_count)
{
    for (int i = 0; i < 2; i++)
        EXPECT_OK(call_interrupted(CML_CANCELED, heed_slowly, NULL));
    EXPECT_EQ(cml_choose(cml_branch(heed_slowly, NULL), cml_branch(heed_slowly, NULL), cml_always()).index, 2);
}
