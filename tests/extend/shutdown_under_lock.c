/* A custodian closes its users' objects even if it is shut down under the lock of such an object. */
#include "support/harness.h"

typedef struct {
    CML_OBJECT_HEADER;
    char letter;
} Valve;

static char steps[16]; /* a valve's letter for its close, and '-' for each release */

static int note_close(void *valve, void *unused)
{
    (void)unused;
    steps[strlen(steps)] = ((const Valve *)valve)->letter;
    return CML_OK;
}

static void close_valve(void *valve)
{
    EXPECT_OK(cml_object_update((Valve *)valve, note_close, NULL));
}

static void note_release(void *unused)
{
    (void)unused;
    steps[strlen(steps)] = '-';
}

static bool is_ready(const void *valve, int64_t request)
{
    (void)valve;
    return request > 0;
}

static int commit_shutdown(void *valve, int64_t request, void *custodian)
{
    (void)valve;
    (void)request;
    cml_custodian_shutdown(custodian);
    return CML_OK;
}

static int shut_down(void *valve, void *custodian)
{
    return commit_shutdown(valve, 0, custodian);
}

static Valve *valve_new(char letter)
{
    Valve *valve = cml_object_new(
        Valve, &(cml_object_type){.close = close_valve, .is_ready = is_ready, .commit = commit_shutdown});
    valve->letter = letter;
    return valve;
}

/* Owns a thing that a close may use, then the given valve twice, and then a new valve. */
static int own_things(void *valve)
{
    EXPECT(cml_own_with(steps, note_release));
    EXPECT(cml_own(cml_retain((Valve *)valve)) && cml_own(cml_retain((Valve *)valve)) && cml_own(valve_new('b')));
    return CML_OK;
}

static int await_valve(void *valve)
{
    return (int)cml_sync(cml_on_object((Valve *)valve, 0, NULL));
}

static void shut_down_under_own_lock(bool by_commit)
{
    Valve *valve = valve_new('a');
    cml_custodian *custodian = cml_custodian_new();
    cml_group *waiters = cml_group_new(CML_TOGETHER);
    EXPECT_OK(cml_with_custodian(custodian, own_things, valve));
    EXPECT_OK(cml_group_spawn(waiters, await_valve, valve));
    EXPECT_OK(cml_yield());
    EXPECT_OK(by_commit ? cml_sync(cml_on_object(valve, 1, custodian))
                        : cml_object_update(valve, shut_down, custodian));
    ck_assert_str_eq(steps, "ba-");
    EXPECT_OK(cml_group_wait(waiters));
    EXPECT_EQ(cml_close(valve), CML_CLOSED);
    cml_release(waiters);
    cml_release(custodian);
    cml_release(valve);
}

GREEN_TEST(u2_a_shutdown_in_an_update_closes_objects_before_it_releases_anything)
{
    shut_down_under_own_lock(false);
}

GREEN_TEST(u2_a_shutdown_in_a_commit_closes_objects_before_it_releases_anything)
{
    shut_down_under_own_lock(true);
}

static int own_contained(void *valve, void *unused)
{
    (void)unused;
    return cml_contained(own_things, valve);
}

GREEN_TEST(u2_a_contained_call_under_a_lock_closes_its_objects)
{
    Valve *valve = valve_new('a');
    EXPECT_OK(cml_object_update(valve, own_contained, NULL));
    ck_assert_str_eq(steps, "ba-");
    cml_release(valve);
}

static int own_late(void *valve, void *custodian)
{
    return cml_with_custodian(custodian, own_things, valve);
}

GREEN_TEST(u2_an_object_that_is_owned_late_under_a_lock_is_closed)
{
    Valve *valve = valve_new('a');
    cml_custodian *custodian = cml_custodian_new();
    cml_custodian_shutdown(custodian);
    EXPECT_OK(cml_object_update(valve, own_late, custodian));
    ck_assert_str_eq(steps, "ab-");
    cml_release(custodian);
    cml_release(valve);
}
