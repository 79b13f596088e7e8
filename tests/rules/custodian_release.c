/* U3: what is owned is released once its custodian is shut down and nobody uses it. */
#include "support/harness.h"
#include "support/process.h"

static atomic_bool user_inside, user_dismissed;

static int own_traced(void *step)
{
    EXPECT(cml_own_with(step, trace) == step);
    return CML_OK;
}

static int own_two_around_a_hook(void *unused)
{
    (void)unused;
    own_traced("older");
    EXPECT_OK(cml_at_shutdown(trace, "hook"));
    return own_traced("newer");
}

static cml_custodian *new_stocked_custodian(void)
{
    cml_custodian *custodian = cml_own(cml_custodian_new());
    EXPECT_OK(cml_with_custodian(custodian, own_two_around_a_hook, NULL));
    return custodian;
}

GREEN_TEST(u3_unused_custodian_releases_newest_first_before_the_shutdown_returns)
{
    cml_custodian *custodian = new_stocked_custodian();
    EXPECT_TRACE("");
    cml_custodian_shutdown(custodian);
    EXPECT_TRACE("hook newer older");
}

GREEN_TEST(u3_contained_releases_before_it_returns)
{
    EXPECT_OK(cml_contained(own_two_around_a_hook, NULL));
    EXPECT_TRACE("hook newer older");
}

TEST(u3_root_releases_before_the_run_returns)
{
    EXPECT_OK(test_run(own_two_around_a_hook, NULL));
    EXPECT_TRACE("hook newer older");
}

static int stay_until_dismissed(void *unused)
{
    (void)unused;
    user_inside = true;
    while (!user_dismissed)
        EXPECT_OK(cml_sleep(CML_US(100))); /* unshielded: a shutdown stops no thread */
    trace("left");
    return CML_OK;
}

typedef struct {
    cml_custodian *custodian;
    cml_fn *fn;
    void *arg;
} Visit;

static int visit(void *arg)
{
    const Visit *plan = arg;
    return cml_with_custodian(plan->custodian, plan->fn, plan->arg);
}

static void expect_release_waits_for(cml_custodian *custodian, Visit user)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK(cml_group_spawn(group, visit, &user));
    sleep_until(&user_inside);
    cml_custodian_shutdown(custodian);
    let_others_run();
    EXPECT_TRACE("hook");
    user_dismissed = true;
    EXPECT_OK(cml_group_wait(group));
    EXPECT_TRACE("hook left newer older");
}

GREEN_TEST(u3_release_waits_for_a_thread_that_has_it_current)
{
    cml_custodian *custodian = new_stocked_custodian();
    expect_release_waits_for(custodian, (Visit){custodian, stay_until_dismissed, NULL});
}

GREEN_TEST(u3_release_waits_for_a_thread_that_has_it_as_an_enclosing_one)
{
    cml_custodian *custodian = new_stocked_custodian();
    Visit unrelated = {cml_own(cml_custodian_new()), stay_until_dismissed, NULL};
    expect_release_waits_for(custodian, (Visit){custodian, visit, &unrelated});
}

static int descend(void *slot)
{
    cml_custodian **custodian = slot;
    *custodian = cml_own(cml_custodian_new());
    return CML_OK;
}

GREEN_TEST(u3_release_waits_for_a_thread_that_uses_one_below_it)
{
    cml_custodian *custodian = new_stocked_custodian();
    cml_custodian *below = custodian;
    for (int depth = 0; depth < 3; depth++)
        EXPECT_OK(cml_with_custodian(below, descend, &below));
    expect_release_waits_for(custodian, (Visit){below, stay_until_dismissed, NULL});
}

static int shut_down_and_trace(void *custodian)
{
    cml_custodian_shutdown(custodian);
    trace("shut");
    return CML_OK;
}

static int lose_and_trace(void *unused)
{
    await_cancellation(unused);
    trace("lost");
    return CML_CANCELED;
}

GREEN_TEST(u3_release_waits_for_a_branch)
{
    cml_custodian *custodian = new_stocked_custodian();
    Visit loser = {custodian, lose_and_trace, NULL};
    EXPECT_EQ(cml_choose(cml_branch(visit, &loser), cml_branch(shut_down_and_trace, custodian)).index, 1);
    EXPECT_TRACE("hook shut lost newer older");
}

GREEN_TEST(u3_release_waits_for_the_thread_that_shuts_it_down_from_inside)
{
    cml_custodian *custodian = new_stocked_custodian();
    EXPECT_OK(cml_with_custodian(custodian, shut_down_and_trace, custodian));
    EXPECT_TRACE("hook shut newer older");
}

static int own_late(void *step)
{
    own_traced(step);
    trace("in-use");
    return CML_OK;
}

GREEN_TEST(u3_thing_given_after_the_shutdown_lasts_while_its_giver_uses_the_custodian)
{
    cml_custodian *custodian = new_stocked_custodian();
    cml_custodian_shutdown(custodian);
    EXPECT_OK(cml_with_custodian(custodian, own_late, "late"));
    EXPECT_TRACE("hook newer older in-use late");
}

static int stock_and_spawn_user(void *group)
{
    own_two_around_a_hook(NULL);
    return cml_group_spawn(group, stay_until_dismissed, NULL);
}

GREEN_TEST(u3_thread_spawned_inside_contained_outlives_it_and_keeps_its_things)
{
    cml_group *users = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK(cml_contained(stock_and_spawn_user, users));
    EXPECT_TRACE("hook");
    sleep_until(&user_inside);
    let_others_run();
    EXPECT_TRACE("hook");
    user_dismissed = true;
    EXPECT_OK(cml_group_wait(users));
    EXPECT_TRACE("hook left newer older");
}

static int shut_down_after_failed_user(void *unused)
{
    (void)unused;
    cml_custodian *custodian = new_stocked_custodian();
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK(cml_group_spawn_copy(group, visit, &(Visit){custodian, fail_with, "inside a custodian"}));
    EXPECT_EQ(cml_group_wait(group), CML_FAILED);
    return shut_down_and_trace(custodian);
}

TEST(u3_thread_that_failed_no_longer_uses_it)
{
    stderr_capture_begin();
    const int status = test_run(shut_down_after_failed_user, NULL);
    EXPECT_CONTAINS(stderr_capture_end(), "inside a custodian");
    EXPECT_EQ(status, CML_FAILED);
    EXPECT_TRACE("hook newer older shut");
}

static int own_in_parent_and_child(void *unused)
{
    (void)unused;
    own_traced("1");
    cml_custodian *child = cml_custodian_new();
    EXPECT_OK(cml_with_custodian(child, own_traced, "2"));
    cml_release(child);
    return CML_OK;
}

GREEN_TEST(u3_childs_things_are_released_before_older_ones_of_its_parent)
{
    EXPECT_OK(cml_contained(own_in_parent_and_child, NULL));
    EXPECT_TRACE("2 1");
}

static void trace_dropped(void *value)
{
    trace(*(char **)value);
}

static int own_channel(void *channel)
{
    EXPECT(cml_own((cml_chan(char *))channel) == channel);
    return CML_OK;
}

GREEN_TEST(u3_owned_channel_is_released_and_not_closed)
{
    cml_chan(char *) channel = cml_chan_new_drop(char *, 1, trace_dropped);
    EXPECT_OK(cml_contained(own_channel, cml_retain(channel)));
    EXPECT_OK(cml_send(channel, "dropped"));
    EXPECT_TRACE("");
    cml_release(channel);
    EXPECT_TRACE("dropped");
}
