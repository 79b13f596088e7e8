/* W1: cml_on_return. W2: cml_race. */
#include "support/channels.h"
#include "support/process.h"

/* A call that waits several times, and notes what has become of it. */
typedef struct {
    cml_time duration;
    int result;
    atomic_int starts, ends;
    int last_wait;
    cml_time started_at;
} Work;

static int work(void *arg)
{
    Work *self = arg;
    self->started_at = cml_now();
    self->starts++;
    self->last_wait = (int)cml_sync(cml_always());
    if (self->last_wait == CML_OK)
        self->last_wait = cml_sleep(self->duration);
    if (self->last_wait != CML_OK)
        let_others_run();
    self->ends++;
    return self->last_wait == CML_OK ? self->result : self->last_wait;
}

static void expect_canceled(const Work *call)
{
    EXPECT_EQ(call->starts, 1);
    EXPECT_EQ(call->ends, 1);
    EXPECT_EQ(call->last_wait, CML_CANCELED);
}

/* The main thread of a run in virtual time, whose schedule is shuffled or not. */
#define VIRTUAL_TEST(name)                        \
    static void name##_steps(void);               \
    TEST(name)                                    \
    {                                             \
        for (uint64_t seed = 0; seed < 4; seed++) \
            run_virtually(name##_steps, seed);    \
    }                                             \
    static void name##_steps(void)

static int take_steps(void *steps)
{
    (*(void (**)(void))steps)();
    return CML_OK;
}

static void run_virtually(void (*steps)(void), uint64_t seed)
{
    const cml_options options = {
        .workers = seed > 0 ? 1 : test_workers(), .virtual_time = true, .shuffled = seed > 0, .seed = seed};
    EXPECT_OK(cml_run(take_steps, &steps, &options));
}

GREEN_TEST(w1_event_has_the_functions_result)
{
    int results[] = {0, 9, -EIO, CML_CANCELED, CML_CLOSED, CML_AGAIN, CML_TIMEOUT};
    for (int i = 0; i < COUNT_OF(results); i++)
        EXPECT_CHOICE(cml_choose(cml_never(), cml_on_return(give_result, &results[i])), 1, results[i]);
}

VIRTUAL_TEST(w1_call_competes_until_it_returns_and_a_loser_has_ended)
{
    Work slow = {.duration = AN_HOUR};
    Work quick = {.duration = CML_SECONDS(2), .result = 4};
    EXPECT_CHOICE(cml_choose(cml_on_return(work, &slow), cml_on_return(work, &quick)), 1, 4);
    expect_canceled(&slow);

    slow = (Work){.duration = AN_HOUR};
    EXPECT_CHOICE(cml_choose(cml_on_return(work, &slow), cml_after(CML_SECONDS(1))), 1, CML_OK);
    expect_canceled(&slow);
}

static int choose_call(void *call)
{
    return (int)cml_choose(cml_on_return(work, call)).result;
}

static int choose_call_within(void *call)
{
    return cml_within(CML_SECONDS(1), choose_call, call);
}

VIRTUAL_TEST(w1_every_way_of_losing_cancels_and_joins)
{
    Work calls[6] = {0};
    for (int i = 0; i < COUNT_OF(calls); i++)
        calls[i].duration = AN_HOUR;
    EXPECT_CHOICE(cml_choose(cml_on_return(work, &calls[0]), cml_always()), 1, CML_OK);
    EXPECT_CHOICE(cml_choose(cml_on_return(work, &calls[1]), cml_branch(give_result, &(int){3})), 1, 3);
    EXPECT_CHOICE(cml_choose(cml_branch(choose_call, &calls[2]), cml_after(CML_MS(1))), 1, CML_OK);
    EXPECT_EQ(cml_sync_for(cml_on_return(work, &calls[3]), CML_MS(1)), CML_TIMEOUT);
    EXPECT_EQ(choose_call_within(&calls[4]), CML_TIMEOUT);
    EXPECT_CHOICE(cml_choose(cml_branch(choose_call_within, &calls[5]), cml_never()), 0, CML_TIMEOUT);
    for (int i = 0; i < COUNT_OF(calls); i++)
        expect_canceled(&calls[i]);
}

GREEN_TEST(w1_callers_cancellation_reaches_the_call)
{
    Work call = {.duration = AN_HOUR};
    cml_thread *chooser = NULL;
    EXPECT_OK(cml_thread_start(&chooser, NULL, choose_call, &call));
    while (call.starts == 0)
        let_others_run();
    cml_cancel(chooser);
    int result = 0;
    EXPECT_OK(cml_join(chooser, &result));
    EXPECT_EQ(result, CML_CANCELED);
    expect_canceled(&call);
    cml_release(chooser);
}

static int try_call(void *call)
{
    return (int)cml_try_choose(cml_on_return(work, call)).result;
}

GREEN_TEST(w1_try_and_interrupted_choice_do_not_call)
{
    Work call = {0};
    EXPECT_EQ(try_call(&call), CML_AGAIN);
    EXPECT_EQ(call_interrupted(CML_CANCELED, try_call, &call), CML_AGAIN);
    EXPECT_CHOICE(cml_try_choose(cml_branch(choose_call, &call), cml_always()), 1, CML_OK);
    EXPECT_EQ(call_interrupted(CML_CANCELED, choose_call, &call), CML_CANCELED);
    EXPECT_EQ(call_interrupted(CML_TIMEOUT, choose_call, &call), CML_TIMEOUT);
    EXPECT_EQ(call.starts, 0);
}

static int meet_after_cancellation(void *transfer)
{
    EXPECT_EQ(wait_for_ever(NULL), CML_CANCELED);
    return cml_shielded(transfer_complete, transfer);
}

GREEN_TEST(w1_all_losers_are_canceled_before_any_is_joined)
{
    IntChan chan = cml_own(int_chan(0));
    Transfer send = sending(chan, 1, 0);
    Transfer receive = receiving(chan, 0);
    EXPECT_CHOICE(cml_choose(cml_on_return(meet_after_cancellation, &send),
                             cml_on_return(meet_after_cancellation, &receive), cml_always()),
                  2, CML_OK);
}

static int clean_up_by_calls(void *call)
{
    EXPECT_EQ(choose_call(call), 6);
    cml_racer racer = {.fn = work, .arg = call};
    EXPECT_EQ(cml_race(&racer, 1), 0);
    return CML_OK;
}

static int clean_up_at_the_end(void *call)
{
    EXPECT_EQ(wait_for_ever(NULL), CML_CANCELED);
    return cml_shielded(clean_up_by_calls, call);
}

static int leave_calls_behind(void *arg)
{
    Work *calls = arg;
    CML_TRY(cml_spawn(clean_up_at_the_end, &calls[0]));
    CML_TRY(cml_spawn(choose_call, &calls[1]));
    while (calls[1].starts == 0)
        let_others_run();
    return CML_OK;
}

TEST(w1_ending_run_cancels_a_call_unless_its_caller_is_shielded)
{
    Work calls[] = {{.duration = CML_MS(1), .result = 6}, {.duration = AN_HOUR}};
    EXPECT_OK(test_run(leave_calls_behind, calls));
    EXPECT_EQ(calls[0].ends, 2);
    expect_canceled(&calls[1]);
}

static int choose_stuck_call(void *unused)
{
    (void)unused;
    return (int)cml_sync(cml_on_return(wait_for_ever, NULL));
}

static int choose_stuck_call_shielded(void *unused)
{
    return cml_shielded(choose_stuck_call, unused);
}

TEST(w1_stuck_call_is_reported_and_ends)
{
    const cml_options options = {.workers = test_workers(), .isolated = true};
    EXPECT_EQ(cml_run(choose_stuck_call_shielded, NULL, &options), CML_DEADLOCK);
    EXPECT_CONTAINS(cml_run_error(), "a call of cml_on_return");
    EXPECT_CONTAINS(cml_run_error(), "whole_call.c:");
}

static int fail_beside_call(void *call)
{
    return (int)cml_choose(cml_on_return(work, call), cml_branch(fail_with, "in a guard")).result;
}

static int meet_failures(void *has_finished)
{
    EXPECT_CHOICE(cml_choose(cml_on_return(fail_with, "in a call")), 0, CML_FAILED);

    Work call = {.duration = AN_HOUR};
    EXPECT_EQ(cml_sync(cml_on_return(fail_beside_call, &call)), CML_FAILED);
    expect_canceled(&call);

    cml_racer racers[] = {{.fn = fail_with, .arg = "in a racer"}, {give_result, &(int){2}, CML_FOREVER, 0}};
    EXPECT_EQ(cml_race(racers, 2), 1);
    EXPECT_EQ(racers[0].result, CML_FAILED);
    EXPECT_EQ(cml_race(racers, 1), CML_FAILED);
    return set_flag(has_finished);
}

TEST(w1_w2_failure_ends_only_the_call)
{
    atomic_bool has_finished = false;
    stderr_capture_begin();
    const int status = test_run(meet_failures, &has_finished);
    EXPECT_CONTAINS(stderr_capture_end(), "in a racer");
    EXPECT_EQ(status, CML_FAILED);
    EXPECT(has_finished);
}

static int use_large_stack(void *unused)
{
    (void)unused;
    volatile char room[KIB(600)];
    room[0] = 1;
    return room[0];
}

static int call_with_large_stack(void *unused)
{
    return (int)cml_sync(cml_on_return(use_large_stack, unused));
}

GREEN_TEST(w1_call_has_its_callers_stack_size)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK(cml_spawn_with(&(cml_spawn_options){.group = group, .stack_size = MIB(1)}, call_with_large_stack, NULL));
    EXPECT_OK(cml_group_wait(group));
}

SINGLE_TEST(w1_w2_bad_input_gets_a_status)
{
    Work call = {0};
    EXPECT_CHOICE(cml_choose(cml_never(), cml_on_return(work, &call)), 1, CML_NO_RUN);
    EXPECT_EQ(cml_sync(cml_on_return(NULL, NULL)), -EINVAL);
    cml_racer racers[] = {{.fn = work, .arg = &call}, {.fn = NULL}};
    EXPECT_EQ(cml_race(racers, 1), CML_NO_RUN);
    EXPECT_EQ(racers[0].result, CML_CANCELED);
    EXPECT_EQ(cml_race(racers, 2), -EINVAL);
    EXPECT_EQ(cml_race(racers, 0), -EINVAL);
    EXPECT_EQ(cml_race(NULL, 1), -EINVAL);
    EXPECT_EQ(call.starts, 0);
}

/* Races */

enum { NEVER = -1 };

/* Times are in seconds. */
typedef struct {
    int delay, duration, result;
    int expected_start, expected_result;
} Plan;

#define EXPECT_RACE(expected, ...) \
    expect_race((expected), (const Plan[]){__VA_ARGS__}, COUNT_OF(((const Plan[]){__VA_ARGS__})))

static void expect_race(int expected, const Plan *plans, int count)
{
    Work calls[4] = {0};
    cml_racer racers[COUNT_OF(calls)];
    for (int i = 0; i < count; i++) {
        calls[i] = (Work){.duration = CML_SECONDS(plans[i].duration), .result = plans[i].result};
        racers[i] = (cml_racer){work, &calls[i], CML_SECONDS(plans[i].delay), UNTOUCHED};
    }
    const cml_time began = cml_now();
    EXPECT_EQ(cml_race(racers, (size_t)count), expected);
    for (int i = 0; i < count; i++) {
        EXPECT_EQ(racers[i].result, plans[i].expected_result);
        EXPECT_EQ(calls[i].starts, plans[i].expected_start != NEVER);
        EXPECT_EQ(calls[i].ends, calls[i].starts);
        if (calls[i].starts > 0)
            EXPECT_EQ(calls[i].started_at - began, CML_SECONDS(plans[i].expected_start));
    }
}

VIRTUAL_TEST(w2_first_success_wins_and_delays_count_from_the_call)
{
    EXPECT_RACE(2, {0, 99, 1, 0, CML_CANCELED}, {10, 99, 2, 10, CML_CANCELED}, {20, 5, 3, 20, 3},
                {30, 0, 4, NEVER, CML_CANCELED});
    EXPECT_RACE(1, {0, 1, -EIO, 0, -EIO}, {0, 2, 0, 0, 0}, {0, 3, 7, 0, CML_CANCELED});
    EXPECT_RACE(2, {50, 99, 1, 0, CML_CANCELED}, {30, 0, 2, NEVER, CML_CANCELED}, {10, 1, 3, 10, 3});
}

VIRTUAL_TEST(w2_racer_starts_early_once_all_before_it_have_failed)
{
    EXPECT_RACE(2, {0, 7, -EIO, 0, -EIO}, {2, 1, -EPIPE, 2, -EPIPE}, {50, 1, 3, 7, 3}, {60, 0, 4, NEVER, CML_CANCELED});
    EXPECT_RACE(1, {0, 3, -EIO, 0, -EIO}, {50, 1, 2, 3, 2}, {1, 99, 3, 1, CML_CANCELED});
}

VIRTUAL_TEST(w2_race_without_a_success_returns_the_earliest_error)
{
    EXPECT_RACE(-EPIPE, {0, 5, -EIO, 0, -EIO}, {1, 1, -EPIPE, 1, -EPIPE}, {70, 1, CML_CLOSED, 5, CML_CLOSED});
}

static int succeed_once_canceled(void *unused)
{
    EXPECT_EQ(wait_for_ever(unused), CML_CANCELED);
    return 8;
}

static int race_three(void *racers)
{
    return cml_race(racers, 3);
}

GREEN_TEST(w2_second_success_is_stored)
{
    cml_racer racers[] = {{.fn = succeed_once_canceled}, {.fn = give_result, .arg = &(int){5}}, {.fn = wait_for_ever}};
    EXPECT_EQ(race_three(racers), 1);
    EXPECT(racers[0].result == 8 && racers[1].result == 5 && racers[2].result == CML_CANCELED);
}

VIRTUAL_TEST(w2_interrupted_race_returns_the_reason_unless_a_racer_succeeded)
{
    Work unstarted = {0};
    cml_racer racers[] = {
        {.fn = give_result, .arg = &(int){-EIO}}, {.fn = wait_for_ever}, {work, &unstarted, AN_HOUR, 0}};
    EXPECT_EQ(cml_within(CML_SECONDS(1), race_three, racers), CML_TIMEOUT);
    EXPECT(racers[0].result == -EIO && racers[1].result == CML_CANCELED && racers[2].result == CML_CANCELED);
    EXPECT_CHOICE(cml_choose(cml_on_return(race_three, racers), cml_after(CML_SECONDS(1))), 1, CML_OK);
    EXPECT_EQ(call_interrupted(CML_CANCELED, race_three, racers), CML_CANCELED);
    EXPECT_EQ(racers[0].result, CML_CANCELED);

    racers[1].fn = succeed_once_canceled;
    EXPECT_EQ(cml_within(CML_SECONDS(1), race_three, racers), 1);
    EXPECT_EQ(unstarted.starts, 0);
}

GREEN_TEST(w2_long_chain_of_failures_reaches_the_last_racer)
{
    static cml_racer racers[5000];
    int error = -EIO;
    for (int i = 0; i < COUNT_OF(racers); i++)
        racers[i] = (cml_racer){give_result, &error, i % 3 == 0 ? CML_FOREVER : CML_US(i % 1000), 0};
    racers[COUNT_OF(racers) - 1] = (cml_racer){give_result, &(int){1}, CML_FOREVER, 0};
    EXPECT_EQ(cml_race(racers, COUNT_OF(racers)), COUNT_OF(racers) - 1);
    for (int i = 0; i < COUNT_OF(racers) - 1; i++)
        EXPECT_EQ(racers[i].result, -EIO);
}
