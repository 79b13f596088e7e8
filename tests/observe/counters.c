/* cml_read_counters. */
#include "support/harness.h"
#include "support/process.h"

static cml_counters counters(void)
{
    cml_counters now;
    EXPECT_OK(cml_read_counters(&now));
    return now;
}

GREEN_TEST(spawns_are_exact)
{
    EXPECT_EQ(counters().spawns, 1);
    for (int i = 0; i < 1000; i++)
        EXPECT_OK(cml_spawn(set_flag, NULL));
    EXPECT_EQ(counters().spawns, 1001);
}

static int switch_often(void *unused)
{
    (void)unused;
    for (unsigned i = 0; i < 100; i++) {
        EXPECT_EQ(counters().switches, 2 * i);
        EXPECT_OK(cml_spawn(set_flag, NULL));
        EXPECT_OK(cml_yield());
    }
    EXPECT_EQ(counters().steals, 0);
    return CML_OK;
}

SINGLE_TEST(switches_are_exact_on_one_worker)
{
    EXPECT_OK(cml_run(switch_often, NULL, &(cml_options){.workers = 1}));
}

static int have_one_stolen(void *unused)
{
    (void)unused;
    static atomic_bool has_run;
    const uint64_t before = counters().steals;
    EXPECT_OK(cml_spawn(set_flag, &has_run));
    spin_until(&has_run);
    EXPECT(counters().steals > before);
    return CML_OK;
}

SINGLE_TEST(a_steal_is_counted)
{
    EXPECT_OK(cml_run(have_one_stolen, NULL, &(cml_options){.workers = 2}));
}

SINGLE_TEST(counters_need_a_run)
{
    EXPECT_EQ(cml_read_counters(&(cml_counters){0}), CML_NO_RUN);
    EXPECT_EQ(cml_read_counters(NULL), -EINVAL);
}
