/* Custodians that several workers use at once: U2 and U3. */
#include "support/channels.h"
#include "support/process.h"

enum { GIVERS = 4, MOVES = 10, TURNS = 2000, CHURN = 3000 };

static void spawn_givers(cml_group *group, cml_fn *fn, void *arg)
{
    for (int i = 0; i < GIVERS; i++)
        EXPECT_OK(cml_group_spawn(group, fn, arg));
}

static int numbers[TURNS];
static atomic_int turn;
static atomic_flag has_turn = ATOMIC_FLAG_INIT;
static int next_closed, next_released;

static void expect_closed_in_order(void *number)
{
    EXPECT_EQ((int *)number - numbers, --next_closed);
}

static void expect_released_in_order(void *number)
{
    EXPECT_EQ(next_closed, 0);
    EXPECT_EQ((int *)number - numbers, --next_released);
}

static int give_hook(void *number)
{
    return cml_at_shutdown(expect_closed_in_order, number);
}

/* Every third hook goes to a child custodian. */
static void give_number(int number)
{
    EXPECT(cml_own_with(&numbers[number], expect_released_in_order) != NULL);
    cml_custodian *child = number % 3 == 0 ? cml_custodian_new() : NULL;
    EXPECT_OK(child ? cml_with_custodian(child, give_hook, &numbers[number]) : give_hook(&numbers[number]));
    cml_release(child);
}

static int do_nothing(void *unused)
{
    (void)unused;
    return CML_OK;
}

/* The givers take turns by a lock that the library knows nothing of, and between turns contend for the custodian. */
static int give_in_turns(void *unused)
{
    while (turn < TURNS - MOVES) {
        EXPECT_OK(cml_contained(do_nothing, unused));
        if (atomic_flag_test_and_set(&has_turn)) {
            EXPECT_OK(cml_yield());
            continue;
        }
        give_number(turn++);
        atomic_flag_clear(&has_turn);
    }
    return CML_OK;
}

static int give_from_all_workers(void *unused)
{
    next_closed = next_released = TURNS;
    cml_group *group = cml_group_new(CML_TOGETHER);
    spawn_givers(group, give_in_turns, unused);
    EXPECT_OK(cml_group_wait(group));
    cml_release(group);
    while (turn < TURNS) { /* the givers may all have stayed on one worker */
        if (test_workers() > 1)
            change_worker();
        give_number(turn++);
    }
    return CML_OK;
}

TEST(u2_the_root_goes_newest_first_whichever_workers_gave_its_things)
{
    EXPECT_OK(test_run(give_from_all_workers, NULL));
    EXPECT_EQ(next_released, 0);
}

GREEN_TEST(u2_a_contended_custodian_goes_newest_first)
{
    EXPECT_OK(cml_contained(give_from_all_workers, NULL));
    EXPECT_EQ(next_released, 0);
}

static int give_and_forget_custodian(void *unused)
{
    cml_custodian *custodian = cml_custodian_new();
    EXPECT_OK(cml_with_custodian(custodian, give_from_all_workers, unused));
    cml_release(custodian);
    EXPECT_EQ(next_closed, TURNS);
    return CML_OK;
}

GREEN_TEST(u2_a_contended_custodian_that_was_released_is_shut_down_with_its_parent)
{
    EXPECT_OK(cml_contained(give_and_forget_custodian, NULL));
    EXPECT_EQ(next_released, 0);
}

static atomic_int given, released, users, rounds;

static void count_release(void *unused)
{
    (void)unused;
    released++;
}

static void expect_no_users(void *unused)
{
    EXPECT_EQ(users, 0);
    count_release(unused);
}

static int own_one(void *unused)
{
    (void)unused;
    given++;
    return cml_own_with(&given, count_release) ? CML_OK : -ENOMEM;
}

static int own_in_a_child(void *unused)
{
    cml_custodian *child = cml_custodian_new();
    EXPECT_OK(cml_with_custodian(child, own_one, unused));
    if (rounds % 2 == 0)
        cml_custodian_shutdown(child);
    cml_release(child);
    return cml_contained(own_one, unused);
}

static int churn(void *shared)
{
    while (++rounds < CHURN) {
        EXPECT_OK(cml_contained(own_in_a_child, NULL));
        EXPECT_OK(cml_with_custodian(shared, own_in_a_child, NULL));
        EXPECT_OK(own_in_a_child(NULL));
    }
    users--;
    return CML_OK;
}

static int start_churning(void *group)
{
    given++;
    EXPECT(cml_own_with(&given, expect_no_users) != NULL);
    users = GIVERS;
    spawn_givers(group, churn, cml_own(cml_custodian_new()));
    return CML_OK;
}

GREEN_TEST(u3_a_shutdown_amid_busy_users_releases_each_thing_once_after_the_last)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    for (int i = 0; i < 5; i++) {
        rounds = 0;
        cml_custodian *custodian = cml_custodian_new();
        EXPECT_OK(cml_with_custodian(custodian, start_churning, group));
        while (rounds < i * CHURN / 5)
            EXPECT_OK(cml_yield());
        cml_custodian_shutdown(custodian);
        cml_release(custodian);
        EXPECT_OK(cml_group_wait(group));
        EXPECT_EQ(released, given);
    }
}
