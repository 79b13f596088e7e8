/* E5: an array of events as one event. */
#include "support/channels.h"
#include "support/process.h"

ANYWHERE_TEST(e5_array_reports_its_winner_and_is_untouched_by_a_loss)
{
    IntChan chan = int_chan(0);
    CML_DEFER_RELEASE(chan);
    int value = UNTOUCHED;
    int index = UNTOUCHED;
    const cml_event events[] = {cml_never(), cml_after(AN_HOUR), cml_on_recv(chan, &value)};
    const cml_event any = cml_on_any(events, COUNT_OF(events), &index);
    EXPECT_CHOICE(cml_choose(any, cml_always()), 1, CML_OK);
    EXPECT_CHOICE(cml_try_choose(any), -1, CML_AGAIN);
    EXPECT_EQ(cml_sync_for(any, CML_US(100)), CML_TIMEOUT);
    EXPECT(index == UNTOUCHED && value == UNTOUCHED);

    Peer peer;
    peer_start(&peer, send_one, chan);
    EXPECT_CHOICE(cml_choose(cml_never(), any), 1, CML_OK);
    EXPECT(index == 2 && value != UNTOUCHED);
    EXPECT_OK(peer_join(&peer));
    EXPECT_OK(cml_close(chan));
    EXPECT_CHOICE(cml_choose(cml_on_any(&any, 1, NULL)), 0, CML_CLOSED);
}

SINGLE_TEST(e5_arrays_events_join_one_flat_draw)
{
    const cml_event events[] = {cml_always(), cml_always(), cml_always()};
    int counts[COUNT_OF(events) + 1] = {0};
    for (int round = 0; round < 8000; round++) {
        int index = COUNT_OF(events);
        EXPECT_OK(cml_choose(cml_on_any(events, COUNT_OF(events), &index), cml_always()).result);
        counts[index]++;
    }
    expect_uniform(counts, COUNT_OF(counts));
}

static int try_array(void *events)
{
    return (int)cml_try_choose(cml_on_any(events, 2, NULL)).result;
}

static int choose_array(void *events)
{
    return (int)cml_choose(cml_on_any(events, 2, NULL)).result;
}

GREEN_TEST(e5_interruption_stops_a_wait_on_an_array_but_not_a_try)
{
    cml_event events[] = {cml_never(), cml_always()};
    EXPECT_OK(call_interrupted(CML_CANCELED, try_array, events));
    EXPECT_OK(call_interrupted(CML_TIMEOUT, try_array, events));
    EXPECT_EQ(call_interrupted(CML_CANCELED, choose_array, events), CML_CANCELED);
    events[1] = cml_never();
    EXPECT_EQ(call_interrupted(CML_CANCELED, try_array, events), CML_AGAIN);
    EXPECT_EQ(cml_within(CML_US(100), choose_array, events), CML_TIMEOUT);
}

SINGLE_TEST(e5_empty_array_is_never_ready_and_a_null_array_is_invalid)
{
    EXPECT_CHOICE(cml_try_choose(cml_on_any(NULL, 0, NULL)), -1, CML_AGAIN);
    EXPECT_EQ(cml_sync(cml_on_any(NULL, 1, NULL)), -EINVAL);
    EXPECT_EQ(cml_sync(cml_on_any(&(cml_event){0}, SIZE_MAX, NULL)), -EINVAL);
}

static int fail_on_losing(void *unused)
{
    (void)!wait_for_ever(unused);
    cml_fail("on purpose");
}

static int win_beside_a_failing_loser(void *winner)
{
    EXPECT_CHOICE(cml_choose(cml_branch(fail_on_losing, NULL), *(const cml_event *)winner), 1, CML_OK);
    trace("won");
    return CML_OK;
}

TEST(r4_an_array_or_a_whole_call_that_wins_gives_its_result_though_a_loser_fails)
{
    const cml_event always = cml_always();
    cml_event winners[] = {cml_on_any(&always, 1, NULL), cml_on_return(sleep_undisturbed, NULL)};
    stderr_capture_begin();
    for (size_t i = 0; i < COUNT_OF(winners); i++)
        EXPECT_EQ(test_run(win_beside_a_failing_loser, &winners[i]), CML_FAILED);
    EXPECT_CONTAINS(stderr_capture_end(), "on purpose");
    EXPECT_TRACE("won won");
}
