/* U1 and U2: which custodian is current, and what its shutdown does. */
#include "support/channels.h"
#include "support/process.h"

static cml_custodian *new_custodian(void)
{
    cml_custodian *custodian = cml_own(cml_custodian_new());
    EXPECT(custodian != NULL);
    return custodian;
}

static cml_custodian *new_shut_custodian(void)
{
    cml_custodian *custodian = new_custodian();
    cml_custodian_shutdown(custodian);
    return custodian;
}

static void count_call(void *calls)
{
    ++*(atomic_int *)calls;
}

/* Tells a custodian that is shut down from any other: it alone calls a new hook at once. */
static bool current_is_shut(void)
{
    static atomic_int calls[64];
    static atomic_size_t used;
    const size_t index = used++;
    EXPECT(index < sizeof calls / sizeof *calls);
    EXPECT_OK(cml_at_shutdown(count_call, &calls[index]));
    return calls[index] == 1;
}

static int give_whether_shut(void *unused)
{
    (void)unused;
    return current_is_shut();
}

static int add_hook(void *step)
{
    return cml_at_shutdown(trace, step);
}

static int spawn_hook_adder(void *step)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    EXPECT_OK(cml_group_spawn(group, add_hook, step));
    EXPECT_OK(cml_group_wait(group));
    trace("main");
    return CML_OK;
}

TEST(u1_threads_start_under_the_root)
{
    EXPECT_OK(test_run(spawn_hook_adder, "hook"));
    EXPECT_TRACE("main hook");
}

static int enter_another(void *other)
{
    EXPECT(current_is_shut());
    EXPECT_EQ(cml_with_custodian(other, give_whether_shut, NULL), false);
    EXPECT(current_is_shut());
    return -EIO;
}

GREEN_TEST(u1_with_custodian_holds_for_that_call_alone)
{
    EXPECT_EQ(cml_with_custodian(new_shut_custodian(), enter_another, new_custodian()), -EIO);
    EXPECT(!current_is_shut());
}

static int add_hook_and_err(void *step)
{
    EXPECT_OK(add_hook(step));
    EXPECT_TRACE("");
    return -EIO;
}

GREEN_TEST(u1_contained_holds_for_that_call_alone)
{
    EXPECT_OK(add_hook("root"));
    EXPECT_EQ(cml_contained(add_hook_and_err, "contained"), -EIO);
    EXPECT_TRACE("contained");
    EXPECT(!current_is_shut());
}

static atomic_bool entered, looked;

static int look_from_another_thread(void *unused)
{
    (void)unused;
    sleep_until(&entered);
    EXPECT(!current_is_shut());
    return set_flag(&looked);
}

static int wait_and_move(void *unused)
{
    (void)unused;
    entered = true;
    sleep_until(&looked);
    EXPECT(current_is_shut());
    if (test_workers() > 1)
        change_worker();
    return current_is_shut();
}

GREEN_TEST(u1_custodian_follows_its_thread_alone_across_waits_and_workers)
{
    EXPECT_OK(cml_spawn(look_from_another_thread, NULL));
    EXPECT_EQ(cml_with_custodian(new_shut_custodian(), wait_and_move, NULL), true);
    EXPECT(!current_is_shut());
}

static int lose_under_shut_custodian(void *unused)
{
    await_cancellation(unused);
    EXPECT(current_is_shut());
    return CML_OK;
}

static int enter_and_lose(void *custodian)
{
    EXPECT_OK(cml_with_custodian(custodian, lose_under_shut_custodian, NULL));
    EXPECT(!current_is_shut());
    trace("loser");
    return CML_OK;
}

static int win_under_choosers_custodian(void *unused)
{
    const bool was_shut = current_is_shut();
    EXPECT_OK(cml_sync(cml_always()));
    EXPECT_EQ(give_whether_shut(unused), was_shut);
    return was_shut;
}

static int sync_on_branch(void *unused)
{
    return (int)cml_sync(cml_branch(win_under_choosers_custodian, unused));
}

GREEN_TEST(u1_branch_starts_with_its_choosers_custodian_and_changes_only_its_own)
{
    cml_custodian *shut = new_shut_custodian();
    EXPECT_EQ(cml_with_custodian(shut, sync_on_branch, NULL), true);
    const cml_choice choice = cml_choose(cml_branch(enter_and_lose, shut), cml_branch(sync_on_branch, NULL));
    EXPECT_EQ(choice.index, 1);
    EXPECT_EQ(choice.result, false);
    EXPECT_TRACE("loser");
    EXPECT(!current_is_shut());
}

static int add_hook_and_lose(void *step)
{
    EXPECT_OK(add_hook(step));
    return await_cancellation(NULL);
}

static int contain_loser(void *step)
{
    return cml_contained(add_hook_and_lose, step);
}

GREEN_TEST(u1_contained_is_shut_down_when_its_branch_loses_or_its_thread_is_canceled)
{
    EXPECT_EQ(cml_choose(cml_branch(contain_loser, "lost"), cml_always()).index, 1);
    EXPECT_EQ(call_interrupted(CML_CANCELED, contain_loser, "canceled"), CML_CANCELED);
    EXPECT_TRACE("lost canceled");
}

static int make_child(void *slot)
{
    *(cml_custodian **)slot = cml_custodian_new();
    EXPECT(*(cml_custodian **)slot != NULL);
    return CML_OK;
}

/* The caller releases it. */
static cml_custodian *child_of(cml_custodian *parent)
{
    cml_custodian *child = NULL;
    EXPECT_OK(cml_with_custodian(parent, make_child, &child));
    return child;
}

static void add_hook_to(cml_custodian *custodian, char *step)
{
    EXPECT_OK(cml_with_custodian(custodian, add_hook, step));
}

GREEN_TEST(u2_shutdown_takes_hooks_and_children_newest_first_each_once)
{
    cml_custodian *parent = new_custodian();
    add_hook_to(parent, "1");
    cml_custodian *child = cml_own(child_of(parent));
    add_hook_to(parent, "3");
    add_hook_to(child, "2a");
    cml_custodian *grandchild = cml_own(child_of(child));
    add_hook_to(child, "2c");
    add_hook_to(grandchild, "2b");
    cml_custodian_shutdown(parent);
    EXPECT_TRACE("3 2c 2b 2a 1");
    cml_custodian_shutdown(parent);
    cml_custodian_shutdown(child);
    EXPECT_TRACE("3 2c 2b 2a 1");
}

GREEN_TEST(u2_childs_shutdown_spares_its_parent_and_siblings)
{
    cml_custodian *parent = new_custodian();
    cml_custodian *sibling = cml_own(child_of(parent));
    cml_custodian *child = cml_own(child_of(parent));
    add_hook_to(parent, "parent");
    add_hook_to(sibling, "sibling");
    add_hook_to(child, "child");
    cml_custodian_shutdown(child);
    EXPECT_TRACE("child");
    cml_custodian_shutdown(parent);
    EXPECT_TRACE("child parent sibling");
}

GREEN_TEST(u2_hook_or_child_given_afterwards_gets_the_same_at_once)
{
    cml_custodian *shut = new_shut_custodian();
    EXPECT_EQ(cml_with_custodian(shut, give_whether_shut, NULL), true);
    EXPECT_EQ(cml_with_custodian(cml_own(child_of(shut)), give_whether_shut, NULL), true);
}

static void reenter(void *custodian)
{
    cml_custodian_shutdown(custodian);
    add_hook_to(custodian, "late");
    trace("reentered");
}

static int add_reentering_hook(void *custodian)
{
    return cml_at_shutdown(reenter, custodian);
}

GREEN_TEST(u2_hook_may_shut_down_and_add_to_its_own_custodian)
{
    cml_custodian *custodian = new_custodian();
    add_hook_to(custodian, "oldest");
    EXPECT_OK(cml_with_custodian(custodian, add_reentering_hook, custodian));
    cml_custodian_shutdown(custodian);
    EXPECT_TRACE("late reentered oldest");
}

static int shut_down(void *custodian)
{
    cml_custodian_shutdown(custodian);
    return CML_OK;
}

static void wait_for_second_shutdown(void *returned)
{
    entered = true;
    sleep_until(returned);
}

static int add_slow_hook(void *returned)
{
    return cml_at_shutdown(wait_for_second_shutdown, returned);
}

GREEN_TEST(u2_second_shutdown_returns_while_the_first_goes_on)
{
    static atomic_bool second_returned;
    cml_custodian *custodian = new_custodian();
    add_hook_to(custodian, "oldest");
    EXPECT_OK(cml_with_custodian(custodian, add_slow_hook, &second_returned));
    EXPECT_OK(cml_spawn(shut_down, custodian));
    sleep_until(&entered);
    cml_custodian_shutdown(custodian);
    EXPECT_TRACE("");
    second_returned = true;
}

GREEN_TEST(u2_releasing_a_custodian_leaves_its_shutdown_to_its_parent)
{
    cml_custodian *parent = new_custodian();
    cml_custodian *child = child_of(parent);
    add_hook_to(child, "child");
    cml_release(child);
    EXPECT_TRACE("");
    cml_custodian_shutdown(parent);
    EXPECT_TRACE("child");
}

GREEN_TEST(u2_outside_thread_may_shut_down)
{
    cml_custodian *custodian = new_custodian();
    add_hook_to(custodian, "hook");
    EXPECT_OK(cml_blocking(shut_down, custodian));
    EXPECT_TRACE("hook");
}

ONE_WORKER_TEST(u2_shutdown_reaches_the_end_of_a_long_chain)
{
    cml_custodian *top = new_custodian();
    cml_custodian *bottom = cml_retain(top);
    for (int depth = 0; depth < (UNDER_SANITIZER ? 1000 : 10000); depth++) {
        cml_custodian *child = child_of(bottom);
        cml_release(bottom);
        bottom = child;
    }
    add_hook_to(bottom, "bottom");
    cml_release(bottom);
    cml_custodian_shutdown(top);
    EXPECT_TRACE("bottom");
}

enum { GIVERS = 4, GIFTS = 20 };

typedef struct {
    cml_custodian *custodian;
    atomic_int hooks, releases;
} Race;

static int give_hook_and_thing(void *arg)
{
    Race *race = arg;
    EXPECT(cml_own_with(&race->releases, count_call) != NULL);
    EXPECT_OK(cml_at_shutdown(count_call, &race->hooks));
    return cml_yield();
}

static int give_many(void *race)
{
    for (int i = 0; i < GIFTS; i++)
        EXPECT_OK(i % 2 ? give_hook_and_thing(race) : cml_contained(give_hook_and_thing, race));
    return CML_OK;
}

static int enter_and_give(void *arg)
{
    const Race *race = arg;
    return cml_with_custodian(race->custodian, give_many, arg);
}

static int give_while_shutting_down(cml_group *group, void *arg)
{
    const Race *race = arg;
    for (int i = 0; i < GIVERS; i++)
        EXPECT_OK(cml_group_spawn(group, enter_and_give, arg));
    EXPECT_OK(cml_yield());
    EXPECT_OK(cml_group_spawn(group, shut_down, race->custodian));
    return shut_down(race->custodian);
}

GREEN_TEST(u2_each_gift_that_races_with_shutdowns_is_handled_once)
{
    for (int round = 0; round < 500; round++) {
        Race race = {.custodian = cml_custodian_new()};
        EXPECT_OK(cml_with_group(CML_TOGETHER, give_while_shutting_down, &race));
        EXPECT_EQ(race.hooks, GIVERS * GIFTS);
        EXPECT_EQ(race.releases, GIVERS * GIFTS);
        cml_release(race.custodian);
    }
}

GREEN_TEST(u2_parent_keeps_nothing_of_children_that_were_shut_down)
{
    Race counts = {0};
    const int64_t before = process_heap_bytes();
    for (int i = 0; i < 50000; i++)
        EXPECT_OK(cml_contained(give_hook_and_thing, &counts));
    EXPECT(process_heap_bytes() - before < MIB(1)); /* workers that start late allocate too */
}
