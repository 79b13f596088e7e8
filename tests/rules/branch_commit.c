/* E5 and E6: choices that nest or are very wide, and what happens in which order at the commit. */
#include <stdlib.h>

#include "support/channels.h"
#include "support/process.h"

AT_EACH_CAPACITY(ANYWHERE_TEST, e5_each_level_learns_which_of_its_own_events_won)
{
    for (int winner = 0; winner < 3; winner++) {
        IntChan chans[] = {int_chan(capacity), int_chan(capacity), int_chan(capacity)};
        int values[] = {UNTOUCHED, UNTOUCHED, UNTOUCHED};
        Choosing inner = CHOOSING(cml_never(), cml_never(), cml_on_recv(chans[2], &values[2]));
        Choosing middle = CHOOSING(cml_branch(make_choice, &inner), cml_on_recv(chans[1], &values[1]));
        Choosing outer = CHOOSING(cml_on_recv(chans[0], &values[0]), cml_branch(make_choice, &middle));
        Peer chooser;
        peer_start_blocked(&chooser, make_choice, &outer);
        EXPECT_OK(cml_send(chans[winner], 9));
        EXPECT_OK(peer_join(&chooser));

        const cml_choice lost = {-1, CML_CANCELED};
        const cml_choice expected_middle = winner == 0 ? lost : (cml_choice){2 - winner, CML_OK};
        const cml_choice expected_inner = winner < 2 ? lost : (cml_choice){2, CML_OK};
        EXPECT_CHOICE(outer.outcome, winner > 0, CML_OK);
        EXPECT_CHOICE(middle.outcome, expected_middle.index, expected_middle.result);
        EXPECT_CHOICE(inner.outcome, expected_inner.index, expected_inner.result);
        for (int i = 0; i < COUNT_OF(chans); i++) {
            EXPECT_EQ(values[i], i == winner ? 9 : UNTOUCHED);
            cml_release(chans[i]);
        }
    }
}

/* TSan spends far more on a stack than the library does. */
enum { MANY = UNDER_TSAN ? 300 : 3000 };

typedef struct {
    int levels_below;
    int winning_level;
    cml_event winner;
    int *canceled_levels;
} Descent;

/* Gives how many levels lie between this one and the event that won. */
static int descend(void *arg)
{
    const Descent *level = arg;
    Descent next = *level;
    next.levels_below--;
    const cml_choice choice = cml_choose(level->levels_below == level->winning_level ? level->winner : cml_never(),
                                         level->levels_below > 0 ? cml_branch(descend, &next) : cml_never());
    *level->canceled_levels += choice.result == CML_CANCELED;
    CML_TRY(choice.result);
    return choice.index == 0 ? 0 : (int)choice.result + 1;
}

/* On small stacks, so that nothing may walk the levels by recursion on one of them. */
static int descend_to_each_depth(void *arg)
{
    (void)arg;
    for (int winning_level = 0; winning_level <= MANY; winning_level += MANY / 2) {
        int canceled_levels = 0;
        Descent top = {MANY, winning_level, cml_after(CML_US(100)), &canceled_levels};
        EXPECT_EQ(descend(&top), MANY - winning_level);
        EXPECT_EQ(canceled_levels, winning_level);
    }
    return CML_OK;
}

TEST(e5_choices_nest_to_any_depth)
{
    EXPECT_OK(cml_run(descend_to_each_depth, NULL, &(cml_options){.workers = test_workers(), .stack_size = KIB(32)}));
}

SINGLE_TEST(e5_choices_nest_to_any_depth_on_a_pthread)
{
    EXPECT_OK(descend_to_each_depth(NULL));
}

AT_EACH_CAPACITY(ANYWHERE_TEST, e5_a_choice_may_have_thousands_of_events)
{
    enum { WIDTH = 5000 };
    static IntChan chans[WIDTH];
    static cml_event events[WIDTH];
    int value = UNTOUCHED;
    for (int i = 0; i < WIDTH; i++) {
        chans[i] = int_chan(capacity == 1024 && i % 100 ? 1 : capacity);
        events[i] = cml_on_recv(chans[i], &value);
    }
    EXPECT_CHOICE(cml_try_choose_n(events, WIDTH), -1, CML_AGAIN);
    const int winners[] = {0, 256, 4096, WIDTH - 1};
    for (int i = 0; i < COUNT_OF(winners); i++) {
        Choosing choosing = {.events = events, .count = WIDTH};
        Peer chooser;
        peer_start_blocked(&chooser, make_choice, &choosing);
        EXPECT_OK(cml_send(chans[winners[i]], i));
        peer_join(&chooser);
        EXPECT_CHOICE(choosing.outcome, winners[i], CML_OK);
        EXPECT_EQ(value, i);
    }
    for (int i = 0; i < WIDTH; i++)
        cml_release(chans[i]);
}

/* More than a 16-bit index can tell apart, and more than a thread's stack could hold offers for. */
ANYWHERE_TEST(e5_a_choice_may_have_seventy_thousand_events)
{
    enum { WIDTH = 70000 };
    IntChan silent = int_chan(0);
    cml_event *events = malloc(WIDTH * sizeof *events);
    EXPECT(events != NULL);
    for (int i = 0; i < WIDTH; i++)
        events[i] = i < WIDTH - 1 ? cml_on_recv(silent, NULL) : cml_after(CML_MS(10));
    EXPECT_CHOICE(cml_choose_n(events, WIDTH), WIDTH - 1, CML_OK);
    free(events);
    cml_release(silent);
}

ANYWHERE_TEST(e5_a_choice_may_have_thousands_of_branches)
{
    static Offer offers[MANY];
    static cml_event events[MANY];
    const int winner = MANY - 7;
    IntChan silent = int_chan(0);
    for (int i = 0; i < MANY; i++) {
        offers[i] = offering(i == winner ? cml_after(CML_MS(1)) : cml_on_recv(silent, NULL));
        events[i] = offer_branch(&offers[i]);
    }
    EXPECT_CHOICE(cml_choose_n(events, MANY), winner, CML_OK);
    for (int i = 0; i < MANY; i++)
        EXPECT_OFFER(&offers[i], i == winner ? CML_OK : CML_CANCELED, i != winner);
    cml_release(silent);
}

/* The order of a commit */

enum { LOSERS = 4 };

typedef struct {
    cml_event winning;
    cml_nack *nacks[LOSERS];
    int started;
    int ended;
} Contest;

static int lose_in_order(void *arg)
{
    Contest *contest = arg;
    contest->nacks[contest->started++] = cml_nack_new();
    EXPECT_EQ(cml_sync(cml_never()), CML_CANCELED);
    for (int i = 0; i < LOSERS; i++)
        EXPECT(is_ready(cml_on_nack(contest->nacks[i])));
    EXPECT_EQ(cml_sync(cml_always()), CML_CANCELED);
    EXPECT_EQ(cml_yield(), CML_CANCELED);
    contest->ended++;
    return -EIO;
}

static int win_in_order(void *arg)
{
    const Contest *contest = arg;
    EXPECT_OK(cml_sync(contest->winning));
    EXPECT_EQ(contest->ended, LOSERS);
    return 21;
}

static void check_commit_order(cml_event winning, bool winner_is_a_branch)
{
    Contest contest = {.winning = winning};
    const cml_event loser = cml_branch(lose_in_order, &contest);
    const cml_event winner = winner_is_a_branch ? cml_branch(win_in_order, &contest) : winning;
    Choosing losing_side = CHOOSING(loser);
    Choosing winning_side = CHOOSING(winner, loser);
    EXPECT_CHOICE(
        cml_choose(loser, cml_branch(make_choice, &winning_side), cml_branch(make_choice, &losing_side), loser), 1,
        winner_is_a_branch ? 21 : CML_OK);
    EXPECT_EQ(contest.ended, LOSERS);
    for (int i = 0; i < LOSERS; i++)
        cml_release(contest.nacks[i]);
    /* Neither the losers' cancellation nor their errors stay with the thread. */
    EXPECT_OK(cml_sync(cml_always()));
}

ANYWHERE_TEST(e6_all_nacks_fire_then_all_losers_end_then_the_winner_goes_on)
{
    for (int winner_is_a_branch = 0; winner_is_a_branch < 2; winner_is_a_branch++) {
        check_commit_order(cml_always(), winner_is_a_branch);
        check_commit_order(cml_after(CML_US(200)), winner_is_a_branch);
    }
}

typedef struct {
    IntChan requests;
    IntChan replies;
} Service;

static int double_requests(void *arg)
{
    const Service *service = arg;
    for (int request;;) {
        CML_TRY(cml_recv(service->requests, &request));
        CML_TRY(cml_send(service->replies, 2 * request));
    }
}

static int converse(void *arg)
{
    const Service *service = arg;
    int value = 1;
    for (int turn = 0; turn < 10; turn++) {
        EXPECT_OK(cml_send(service->requests, value));
        Offer idle = offering(cml_never());
        EXPECT_CHOICE(cml_choose(offer_branch(&idle), cml_on_recv(service->replies, &value)), 1, CML_OK);
        EXPECT_LOST(&idle);
    }
    EXPECT_OK(cml_sleep(CML_US(100)));
    EXPECT_EQ(cml_sync_for(cml_never(), CML_US(100)), CML_TIMEOUT);
    return value;
}

AT_EACH_CAPACITY(ANYWHERE_TEST, e6_the_winner_is_free_to_wait_and_choose_again)
{
    Service service = {int_chan(capacity), int_chan(capacity)};
    Peer server;
    peer_start(&server, double_requests, &service);
    EXPECT_CHOICE(cml_choose(cml_never(), cml_branch(converse, &service)), 1, 1024);
    EXPECT_EQ(cml_sync(cml_branch(converse, &service)), 1024);
    EXPECT_OK(cml_close(service.requests));
    EXPECT_EQ(peer_join(&server), CML_CLOSED);
    cml_release(service.requests);
    cml_release(service.replies);
}

static int make_rival_ready_then_wait(void *chan)
{
    EXPECT_OK(cml_sync(cml_always()));
    EXPECT_OK(cml_try_send((IntChan)chan, 1));
    EXPECT_OK(cml_sleep(CML_MS(1)));
    return -EIO;
}

ANYWHERE_TEST(e6_a_commit_stands_though_the_winner_fails_and_a_rival_becomes_ready)
{
    IntChan chan = int_chan(1);
    EXPECT_CHOICE(cml_choose(cml_on_recv(chan, NULL), cml_branch(make_rival_ready_then_wait, chan)), 1, -EIO);
    expect_values(chan, 1, 1);
    cml_release(chan);
}
