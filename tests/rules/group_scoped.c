/* G2: cml_with_group, whose function is one more member. */
#include "support/channels.h"
#include "support/process.h"

static atomic_bool fn_began, member_ended;

static int leave_sleeper_and_give(cml_group *group, void *result)
{
    EXPECT_OK(cml_group_spawn(group, sleep_undisturbed, &member_ended));
    return give_result(result);
}

GREEN_TEST(g2_waits_for_the_members_and_gives_fns_result)
{
    EXPECT_EQ(cml_with_group(CML_TOGETHER, leave_sleeper_and_give, &(int){7}), 7);
    EXPECT(member_ended);
}

static int wait_inside(cml_group *group, void *unused)
{
    (void)unused;
    EXPECT_EQ(cml_try_choose(cml_on_group(group)).result, CML_OK);
    EXPECT_OK(cml_group_spawn(group, sleep_undisturbed, &member_ended));
    EXPECT_OK(cml_group_wait(group));
    EXPECT(member_ended);
    EXPECT_OK(cml_group_spawn(group, sleep_undisturbed, NULL));
    return (int)cml_sync(cml_on_group(group));
}

GREEN_TEST(g2_wait_and_on_group_do_not_count_fn)
{
    EXPECT_OK(cml_with_group(CML_TOGETHER, wait_inside, NULL));
}

static int expect_just_below(cml_group *group, void *callers_frame)
{
    (void)group;
    EXPECT((uintptr_t)callers_frame - (uintptr_t)__builtin_frame_address(0) < (uintptr_t)KIB(16));
    return CML_OK;
}

GREEN_TEST(g2_fn_runs_on_the_calling_thread)
{
    EXPECT_OK(cml_with_group(CML_TOGETHER, expect_just_below, __builtin_frame_address(0)));
}

static int cancel_group(void *group)
{
    let_others_run();
    cml_group_cancel(group);
    return CML_OK;
}

static int be_canceled_by_member(cml_group *group, void *result)
{
    EXPECT_OK(cml_group_spawn(group, cancel_group, group));
    await_cancellation(NULL);
    return give_result(result);
}

GREEN_TEST(g2_groups_cancellation_reaches_fn_and_no_further)
{
    EXPECT_EQ(cml_with_group(CML_TOGETHER, be_canceled_by_member, &(int){7}), 7);
    EXPECT_OK(sleep_undisturbed(NULL));
}

GREEN_TEST(g2_groups_own_cancellation_counts_as_ok)
{
    EXPECT_OK(cml_with_group(CML_INDEPENDENT, be_canceled_by_member, &(int){CML_CANCELED}));
}

static int leave_waiter_and_give(cml_group *group, void *result)
{
    EXPECT_OK(cml_group_spawn(group, await_cancellation, &member_ended));
    return give_result(result);
}

GREEN_TEST(g2_negative_status_of_fn_cancels_the_members)
{
    int statuses[] = {-EIO, CML_TIMEOUT, CML_CLOSED};
    for (cml_group_mode mode = CML_TOGETHER; mode <= CML_INDEPENDENT; mode++) {
        for (int i = 0; i < COUNT_OF(statuses); i++) {
            member_ended = false;
            EXPECT_EQ(cml_with_group(mode, leave_waiter_and_give, &statuses[i]), statuses[i]);
            EXPECT(member_ended);
        }
    }
}

static int give_error_once_canceled(void *ended)
{
    await_cancellation(ended);
    return -EPIPE;
}

static int err_after_member(cml_group *group, void *unused)
{
    EXPECT_OK(cml_group_spawn_copy(group, give_result, &(int){-EIO}));
    return give_error_once_canceled(unused);
}

static int err_before_member(cml_group *group, void *unused)
{
    EXPECT_OK(cml_group_spawn(group, give_error_once_canceled, unused));
    return -EIO;
}

GREEN_TEST(g2_first_error_is_the_result_whether_fns_or_a_members)
{
    EXPECT_EQ(cml_with_group(CML_TOGETHER, err_after_member, NULL), -EIO);
    EXPECT_EQ(cml_with_group(CML_TOGETHER, err_before_member, NULL), -EIO);
}

static int outlast_erring_member(cml_group *group, void *unused)
{
    EXPECT_OK(cml_group_spawn_copy(group, give_result, &(int){-EIO}));
    EXPECT_EQ(cml_sync(cml_on_group(group)), -EIO);
    EXPECT_OK(sleep_undisturbed(unused));
    return 7;
}

GREEN_TEST(g2_independent_members_error_spares_fn_and_outranks_its_result)
{
    EXPECT_EQ(cml_with_group(CML_INDEPENDENT, outlast_erring_member, NULL), -EIO);
}

typedef struct {
    cml_fn *member;
    bool fn_waits;
} Scene;

static int begin_scene(cml_group *group, void *arg)
{
    const Scene *scene = arg;
    EXPECT_OK(cml_group_spawn(group, scene->member, &member_ended));
    fn_began = true;
    if (scene->fn_waits)
        EXPECT(cml_sync(cml_never()) < 0);
    return 7;
}

static int play_scene(void *scene)
{
    return cml_with_group(CML_TOGETHER, begin_scene, scene);
}

static int result_when_out_of_time(Scene scene)
{
    fn_began = false;
    member_ended = false;
    const int result = call_with_short_limit(play_scene, &scene, &fn_began);
    EXPECT(member_ended);
    return result;
}

static int cancel_once_begun(void *group)
{
    sleep_until(&fn_began);
    return cancel_group(group);
}

static int inner_result;

static int play_scene_until_canceled(cml_group *outer, void *scene)
{
    EXPECT_OK(cml_group_spawn(outer, cancel_once_begun, outer));
    inner_result = play_scene(scene);
    EXPECT(member_ended);
    return CML_OK;
}

static int result_when_canceled(Scene scene)
{
    fn_began = false;
    member_ended = false;
    EXPECT_OK(cml_with_group(CML_TOGETHER, play_scene_until_canceled, &scene));
    return inner_result;
}

GREEN_TEST(g2_callers_interruption_cancels_the_members_and_outranks_fns_result)
{
    for (int fn_waits = 0; fn_waits <= 1; fn_waits++) {
        EXPECT_EQ(result_when_out_of_time((Scene){await_cancellation, fn_waits}), CML_TIMEOUT);
        EXPECT_EQ(result_when_canceled((Scene){await_cancellation, fn_waits}), CML_CANCELED);
    }
}

GREEN_TEST(g2_error_outranks_the_callers_interruption)
{
    for (int fn_waits = 0; fn_waits <= 1; fn_waits++) {
        EXPECT_EQ(result_when_out_of_time((Scene){give_error_once_canceled, fn_waits}), -EPIPE);
        EXPECT_EQ(result_when_canceled((Scene){give_error_once_canceled, fn_waits}), -EPIPE);
    }
}

typedef struct {
    int depth;
    int leaves;
} Subtree;

static int count_leaves(void *subtree);

static int count_both_halves(cml_group *group, void *arg)
{
    Subtree *halves = arg;
    EXPECT_OK(cml_group_spawn(group, count_leaves, &halves[0]));
    return cml_group_spawn(group, count_leaves, &halves[1]);
}

static int count_leaves(void *subtree)
{
    Subtree *tree = subtree;
    tree->leaves = 1;
    if (tree->depth > 0) {
        Subtree halves[] = {{.depth = tree->depth - 1}, {.depth = tree->depth - 1}};
        EXPECT_OK(cml_with_group(CML_TOGETHER, count_both_halves, halves));
        tree->leaves = halves[0].leaves + halves[1].leaves;
    }
    return CML_OK;
}

GREEN_TEST(g2_members_may_point_into_the_callers_frames)
{
    Subtree tree = {.depth = 10};
    EXPECT_OK(count_leaves(&tree));
    EXPECT_EQ(tree.leaves, 1 << 10);
}
