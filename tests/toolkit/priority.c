/* Choice in order of priority. */
#include <limits.h>

#include "waits.h"

static int choose_first_of(void *arg)
{
    Choosing *choosing = arg;
    choosing->outcome = cml_choose_first_n(choosing->events, choosing->count);
    return (int)choosing->outcome.result;
}

ANYWHERE_TEST(the_first_ready_event_wins_in_every_pattern)
{
    enum { COUNT = 5 };
    IntChan chans[COUNT];
    cml_event events[COUNT];
    int value = UNTOUCHED;
    for (int i = 0; i < COUNT; i++)
        chans[i] = int_chan(i % 2 ? 1 : CML_UNBOUNDED);
    for (unsigned pattern = 0; pattern < 1U << 2 * COUNT; pattern++) {
        Transfer transfers[COUNT];
        for (int i = 0; i < COUNT; i++) {
            transfers[i] = receiving(chans[i], FORM_CALL);
            events[i] =
                pattern >> COUNT >> i & 1 ? cml_branch(transfer_attempt, &transfers[i]) : cml_on_recv(chans[i], &value);
            if (pattern >> i & 1)
                EXPECT_OK(cml_send(chans[i], i));
        }
        for (int i = 0; i < COUNT; i++)
            if (pattern >> i & 1)
                EXPECT_CHOICE(i % 2 ? cml_choose_first_n(events, COUNT) : cml_try_choose_first_n(events, COUNT), i,
                              CML_OK);
        EXPECT_CHOICE(cml_try_choose_first_n(events, COUNT), -1, CML_AGAIN);
    }
    for (int i = 0; i < COUNT; i++)
        cml_release(chans[i]);
}

ANYWHERE_TEST(timers_and_failures_have_their_places_too)
{
    IntChan closed = int_chan(0);
    EXPECT_OK(cml_close(closed));
    for (int round = 0; round < 100; round++) {
        EXPECT_CHOICE(cml_choose_first(cml_after(AN_HOUR), cml_at(0), cml_always()), 1, CML_OK);
        EXPECT_CHOICE(cml_choose_first(cml_never(), cml_on_recv(closed, NULL), cml_after(0)), 1, CML_CLOSED);
    }
    EXPECT_CHOICE(cml_choose_first(cml_after(AN_HOUR), cml_after(CML_US(100)), cml_after(CML_US(100))), 1, CML_OK);
    cml_release(closed);
}

ANYWHERE_TEST(with_none_ready_it_takes_whichever_becomes_so)
{
    IntChan chans[] = {int_chan(0), int_chan(0)};
    Choosing choosing = CHOOSING(cml_on_recv(chans[0], NULL), cml_on_recv(chans[1], NULL));
    Peer chooser;
    peer_start_blocked(&chooser, choose_first_of, &choosing);
    EXPECT_OK(cml_send(chans[1], 1));
    EXPECT_OK(peer_join(&chooser));
    EXPECT_CHOICE(choosing.outcome, 1, CML_OK);
    cml_release(chans[0]);
    cml_release(chans[1]);
}

ONE_WORKER_TEST(an_event_that_only_seems_ready_gives_way_to_the_next)
{
    IntChan chan = int_chan(0);
    Peer sender;
    peer_start_blocked(&sender, send_one, chan);
    cml_group_cancel(sender.group); /* its offer is still queued */
    EXPECT_CHOICE(cml_choose_first(cml_on_recv(chan, NULL), cml_always(), cml_always()), 1, CML_OK);
    EXPECT_EQ(peer_join(&sender), CML_CANCELED);
    cml_release(chan);
}

ANYWHERE_TEST(a_ready_branch_that_is_outranked_is_nacked)
{
    Offer offers[] = {offering(cml_never()), offering(cml_always()), offering(cml_always())};
    EXPECT_CHOICE(cml_choose_first(offer_branch(&offers[0]), offer_branch(&offers[1]), offer_branch(&offers[2])), 1,
                  CML_OK);
    EXPECT_LOST(&offers[0]);
    EXPECT_WON(&offers[1]);
    EXPECT_LOST(&offers[2]);
}

enum { DRAWS = 3000 };

ANYWHERE_TEST(an_inner_choice_keeps_its_own_rule)
{
    Choosing ranked = CHOOSING(cml_never(), cml_always(), cml_always());
    Choosing level = CHOOSING(cml_always(), cml_branch(choose_first_of, &ranked), cml_always());
    int counts[3] = {0};
    for (int i = 0; i < DRAWS; i++) {
        EXPECT_CHOICE(cml_choose_first(cml_never(), cml_branch(make_choice, &level), cml_always()), 1, CML_OK);
        counts[level.outcome.index]++;
        EXPECT_EQ(ranked.outcome.index, level.outcome.index == 1 ? 1 : -1);
    }
    expect_uniform(counts, COUNT_OF(counts));
}

static int sync_with_no_time(void *event)
{
    return (int)cml_sync_for(*(cml_event *)event, 0);
}

ANYWHERE_TEST(the_order_holds_under_a_limit_inside_a_branch)
{
    Choosing ranked = CHOOSING(cml_always(), cml_always(), cml_always());
    cml_event inner = cml_branch(choose_first_of, &ranked);
    for (int i = 0; i < 200; i++) {
        EXPECT_CHOICE(cml_choose(cml_never(), cml_branch(sync_with_no_time, &inner)), 1, CML_OK);
        EXPECT_EQ(ranked.outcome.index, 0);
    }
}

SINGLE_TEST(thousands_of_events_are_fine_and_bad_lists_are_refused)
{
    static cml_event events[5000];
    for (int i = 0; i < COUNT_OF(events); i++)
        events[i] = i < 1234 ? cml_never() : cml_always();
    EXPECT_CHOICE(cml_choose_first_n(events, COUNT_OF(events)), 1234, CML_OK);
    EXPECT_CHOICE(cml_try_choose_first_n(NULL, 0), -1, CML_AGAIN);
    EXPECT_CHOICE(cml_choose_first_n(NULL, 1), -1, -EINVAL);
    EXPECT_CHOICE(cml_try_choose_first_n(events, (size_t)INT_MAX + 1), -1, -EINVAL);
}

static int try_always(void *unused)
{
    (void)unused;
    return cml_try_choose_first(cml_never(), cml_always()).index;
}

GREEN_TEST(an_interruption_stops_the_wait_and_not_the_try)
{
    Choosing ready = CHOOSING(cml_always());
    expect_interruptible(choose_first_of, &ready);
    EXPECT_EQ(call_interrupted(CML_CANCELED, try_always, NULL), 1);
}

enum { PAIRS = 5000 };

static int send_in_pairs(void *arg)
{
    IntChan *chans = arg;
    for (int i = 0; i < PAIRS; i++) {
        EXPECT_OK(cml_send(chans[0], i));
        EXPECT_OK(cml_send(chans[1], i));
    }
    return CML_OK;
}

AT_EACH_BUFFER(ANYWHERE_TEST, what_was_sent_first_on_an_earlier_channel_is_never_passed_over)
{
    IntChan chans[] = {int_chan(capacity), int_chan(capacity)};
    Peer sender;
    peer_start(&sender, send_in_pairs, chans);
    int next[2] = {0};
    while (next[1] < PAIRS) {
        int value = UNTOUCHED;
        const cml_choice choice = cml_choose_first(cml_on_recv(chans[0], &value), cml_on_recv(chans[1], &value));
        EXPECT_OK(choice.result);
        EXPECT_EQ(value, next[choice.index]++);
        EXPECT(next[1] <= next[0]);
    }
    EXPECT_OK(peer_join(&sender));
    cml_release(chans[0]);
    cml_release(chans[1]);
}
