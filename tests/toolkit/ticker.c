/* Tickers. Those tests that need exact instants run in virtual time. */
#include <limits.h>

#include "waits.h"

#define PERIOD CML_SECONDS(10)

static void in_virtual_time(cml_fn *body)
{
    EXPECT_OK(cml_run(body, NULL, &(cml_options){.workers = test_workers(), .virtual_time = true}));
}

static int await_tick(void *ticker)
{
    return cml_ticker_wait(ticker);
}

static int work_between_ticks(void *unused)
{
    (void)unused;
    const cml_time start = cml_now();
    cml_ticker *ticker = cml_own(cml_ticker_new(PERIOD));
    for (int tick = 1; tick <= 100; tick++) {
        EXPECT_EQ(tick % 2 ? cml_ticker_wait(ticker) : cml_sync(cml_on_tick(ticker)), 1);
        EXPECT_EQ(cml_now() - start, tick * PERIOD);
        EXPECT_OK(cml_sleep(PERIOD * (tick % 10) / 10));
    }
    return CML_OK;
}

TEST(work_between_ticks_makes_no_drift)
{
    in_virtual_time(work_between_ticks);
}

static int fall_behind(void *unused)
{
    (void)unused;
    const cml_time start = cml_now();
    cml_ticker *ticker = cml_own(cml_ticker_new(PERIOD));
    cml_ticker *frantic = cml_own(cml_ticker_new(1));
    EXPECT_OK(cml_sleep(PERIOD * 7 / 2));
    EXPECT_EQ(cml_ticker_wait(ticker), 3);
    EXPECT_EQ(cml_ticker_wait(frantic), INT_MAX);
    EXPECT(!is_ready(cml_on_tick(ticker)));
    EXPECT_EQ(cml_ticker_wait(ticker), 1);
    EXPECT_EQ(cml_now() - start, 4 * PERIOD);
    return CML_OK;
}

TEST(missed_ticks_are_counted_and_do_not_come_in_a_burst)
{
    in_virtual_time(fall_behind);
}

static int give_up_on_ticks(void *unused)
{
    (void)unused;
    const cml_time start = cml_now();
    cml_ticker *ticker = cml_own(cml_ticker_new(PERIOD));
    EXPECT_EQ(cml_sync_for(cml_on_tick(ticker), PERIOD / 2), CML_TIMEOUT);
    EXPECT_OK(cml_sleep(PERIOD / 2));
    expect_interruptible(await_tick, ticker);
    EXPECT_CHOICE(cml_choose_first(cml_always(), cml_on_tick(ticker)), 0, CML_OK);
    EXPECT_CHOICE(cml_try_choose(cml_on_tick(ticker)), 0, 1);
    EXPECT(cml_now() - start < 2 * PERIOD);
    return CML_OK;
}

TEST(a_wait_that_is_interrupted_or_loses_takes_no_tick)
{
    in_virtual_time(give_up_on_ticks);
}

static int share_a_ticker(void *unused)
{
    (void)unused;
    const cml_time start = cml_now();
    cml_ticker *ticker = cml_own(cml_ticker_new(PERIOD));
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    for (int i = 0; i < 5; i++)
        EXPECT_OK(cml_group_spawn(group, await_tick, ticker));
    EXPECT_OK(cml_group_wait(group));
    EXPECT_EQ(cml_now() - start, PERIOD);
    EXPECT_EQ(cml_ticker_wait(ticker), 1);
    EXPECT_EQ(cml_now() - start, 2 * PERIOD);
    return CML_OK;
}

TEST(all_who_wait_for_a_tick_get_it)
{
    in_virtual_time(share_a_ticker);
}

ANYWHERE_TEST(in_real_time_no_tick_is_early)
{
    const cml_time start = cml_now();
    cml_ticker *ticker = cml_ticker_new(CML_US(300));
    for (int ticks = 0; ticks < 20;) {
        const int more = cml_ticker_wait(ticker);
        EXPECT(more >= 1);
        ticks += more;
        EXPECT(cml_now() - start >= ticks * CML_US(300));
    }
    cml_release(ticker);
}

SINGLE_TEST(bad_arguments_are_refused_and_the_longest_period_never_ticks)
{
    EXPECT(cml_ticker_new(0) == NULL && cml_ticker_new(-1) == NULL);
    EXPECT_EQ(cml_ticker_wait(NULL), -EINVAL);
    EXPECT_EQ(cml_sync(cml_on_tick(NULL)), -EINVAL);
    cml_ticker *ticker = cml_ticker_new(CML_FOREVER);
    EXPECT_EQ(cml_sync_for(cml_on_tick(ticker), CML_US(100)), CML_TIMEOUT);
    cml_release(ticker);
}
