/* E8: when a timer is ready, from the least duration to the greatest. */
#include "support/channels.h"
#include "support/process.h"

ANYWHERE_TEST(e8_after_counts_from_each_offer)
{
    const cml_time duration = CML_MS(4);
    const cml_event event = cml_after(duration);
    spin_for(duration);
    for (int use = 0; use < 3; use++) {
        const cml_time start = cml_now();
        EXPECT_OK(use == 0 ? cml_sync(event) : cml_choose(event, cml_never()).result);
        EXPECT(cml_now() - start >= duration);
    }
}

static int work_then_sleep(void *arg)
{
    cml_time *offered = arg;
    spin_for(CML_MS(4));
    *offered = cml_now();
    return cml_sleep(CML_MS(4));
}

ANYWHERE_TEST(e8_a_branchs_timer_counts_from_the_end_of_its_guard)
{
    cml_time offered = 0;
    EXPECT_CHOICE(cml_choose(cml_after(AN_HOUR), cml_branch(work_then_sleep, &offered)), 1, CML_OK);
    EXPECT(cml_now() - offered >= CML_MS(4));
}

ANYWHERE_TEST(e8_at_is_ready_from_its_instant_on)
{
    const cml_time instant = cml_now() + CML_MS(3);
    EXPECT_CHOICE(cml_choose(cml_at(instant + AN_HOUR), cml_at(instant), cml_after(AN_HOUR)), 1, CML_OK);
    EXPECT(cml_now() >= instant);
    EXPECT(is_ready(cml_at(instant)));
}

ANYWHERE_TEST(e8_the_earliest_timer_wins_from_any_place)
{
    for (int place = 0; place < 4; place++) {
        cml_event events[4];
        for (int i = 0; i < COUNT_OF(events); i++)
            events[i] = cml_after(i == place ? CML_US(200) : AN_HOUR);
        EXPECT_CHOICE(cml_choose_n(events, 4), place, CML_OK);
    }
}

static int sleep_for(void *duration)
{
    return cml_sleep(*(const cml_time *)duration);
}

static int nap(void *arg)
{
    (void)arg;
    return cml_sleep(CML_MS(1));
}

ANYWHERE_TEST(e8_the_largest_durations_wait)
{
    cml_time durations[] = {CML_FOREVER, CML_FOREVER - 1, CML_FOREVER - cml_now(), CML_FOREVER / 2, INT64_C(1) << 52};
    for (int i = 0; i < COUNT_OF(durations); i++) {
        const cml_time huge = durations[i];
        EXPECT_CHOICE(cml_choose(cml_after(huge), cml_at(huge / 2 + CML_FOREVER / 2), cml_after(CML_MS(1))), 2, CML_OK);
        EXPECT_EQ(cml_within(CML_MS(1), sleep_for, &durations[i]), CML_TIMEOUT);
        EXPECT_OK(cml_within(huge, nap, NULL));
        EXPECT_OK(cml_sync_for(cml_after(CML_MS(1)), huge));
    }
}

/* With no earlier timer beside it, the huge one is what reaches the kernel. Overflowing there would spin. */
ANYWHERE_TEST(e8_a_wait_whose_only_timer_is_huge_sleeps_until_woken)
{
    const cml_time durations[] = {CML_FOREVER - 1, CML_FOREVER - AN_HOUR - cml_now(), CML_MS(INT64_C(1) << 32)};
    for (int i = 0; i < COUNT_OF(durations); i++) {
        IntIvar ivar = cml_ivar_new(int);
        Choosing choosing = CHOOSING(cml_after(durations[i]), cml_on_ivar(ivar, NULL));
        Peer peer;
        peer_start_blocked(&peer, make_choice, &choosing);
        EXPECT_OK(cml_sleep(CML_MS(2)));
        cml_ivar_put(ivar, 1);
        peer_join(&peer);
        EXPECT_CHOICE(choosing.outcome, 1, CML_OK);
        cml_release(ivar);
    }
}

ANYWHERE_TEST(e8_zero_and_negative_durations_have_passed)
{
    const cml_time durations[] = {0, -1, -AN_HOUR, INT64_MIN};
    for (int i = 0; i < COUNT_OF(durations); i++) {
        EXPECT_OK(cml_sleep(durations[i]));
        EXPECT(is_ready(cml_after(durations[i])));
        EXPECT(is_ready(cml_at(durations[i])));
        EXPECT_EQ(cml_sync_for(cml_never(), durations[i]), CML_TIMEOUT);
        EXPECT_OK(cml_sync_for(cml_always(), durations[i]));
    }
}

ANYWHERE_TEST(e8_short_timers_are_never_early)
{
    const cml_time durations[] = {1, 999, CML_US(1), CML_US(50), CML_US(999), CML_US(1001)};
    for (int round = 0; round < 60; round++) {
        const cml_time duration = durations[round % COUNT_OF(durations)];
        const cml_time start = cml_now();
        EXPECT_OK(cml_sleep(duration));
        const cml_time middle = cml_now();
        EXPECT_EQ(cml_sync_for(cml_never(), duration), CML_TIMEOUT);
        EXPECT(middle - start >= duration && cml_now() - middle >= duration);
    }
}

/* Load can lengthen any one sleep, but only rounding up to a millisecond lengthens them all. */
ANYWHERE_TEST(e8_a_short_sleep_is_not_rounded_up_to_a_millisecond)
{
    int short_sleeps = 0;
    for (int round = 0; round < 5000 && short_sleeps < 10; round++) {
        const cml_time start = cml_now();
        EXPECT_OK(cml_sleep(CML_US(50)));
        short_sleeps += cml_now() - start < CML_US(700);
    }
    EXPECT_EQ(short_sleeps, 10);
}
