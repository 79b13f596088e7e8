/* E2: choices meet each other, and never themselves. */
#include "support/channels.h"

ANYWHERE_TEST(e2_a_choice_never_meets_itself)
{
    IntChan chan = int_chan(0);
    int value = UNTOUCHED;
    cml_event send = cml_on_send(chan, &(int){1});
    cml_event receive = cml_on_recv(chan, &value);
    const cml_event sending_branch = cml_branch(sync_event, &send);
    const cml_event receiving_branch = cml_branch(sync_event, &receive);
    const cml_event soon = cml_after(CML_MS(1));
    EXPECT_CHOICE(cml_choose(send, receive, soon), 2, CML_OK);
    EXPECT_CHOICE(cml_choose(receive, send, receive, send, receive, send, soon), 6, CML_OK);
    EXPECT_CHOICE(cml_choose(sending_branch, receiving_branch, soon), 2, CML_OK);
    EXPECT_CHOICE(cml_choose(receiving_branch, send, soon), 2, CML_OK);
    EXPECT_CHOICE(cml_try_choose(send, receive, sending_branch, receiving_branch), -1, CML_AGAIN);
    EXPECT_EQ(value, UNTOUCHED);
    cml_release(chan);
}

AT_EACH_BUFFER(ANYWHERE_TEST, e2_a_choice_on_both_ends_of_a_buffer_does_one_thing)
{
    IntChan chan = int_chan(capacity);
    int sent = 0;
    int received = 0;
    for (int round = 0; round < 3000; round++) {
        int value = UNTOUCHED;
        const cml_choice choice = cml_choose(cml_on_send(chan, &sent), cml_on_recv(chan, &value));
        EXPECT_OK(choice.result);
        EXPECT_EQ(value, choice.index == 0 ? UNTOUCHED : received);
        sent += choice.index == 0;
        received += choice.index == 1;
        EXPECT(received <= sent && (size_t)(sent - received) <= capacity);
    }
    expect_values(chan, received, sent - received);
    expect_empty(chan);
    cml_release(chan);
}

/* A choice's own offers stand in line beside the partner's, and must not hide it however many they are. */
ANYWHERE_TEST(e2_a_choice_finds_a_partner_among_its_own_offers)
{
    IntChan chan = int_chan(0);
    for (int round = 0; round < 200; round++) {
        int value = UNTOUCHED;
        cml_event events[12];
        for (int i = 0; i < COUNT_OF(events); i++)
            events[i] = i % 2 ? cml_on_recv(chan, &value) : cml_on_send(chan, &(int){-1});
        Transfer send = sending(chan, round, (Form)(round % PATIENT_FORM_COUNT));
        Peer sender;
        peer_start(&sender, transfer_attempt, &send);
        EXPECT_EQ(cml_choose_n(events, (size_t)COUNT_OF(events)).index % 2, 1);
        EXPECT_EQ(value, round);
        EXPECT_OK(peer_join(&sender));
    }
    cml_release(chan);
}

enum { MEETINGS = 2000 };

/* Two of these meet at every turn, so their logs must mirror each other. */
typedef struct {
    cml_event events[2];
    int outgoing;
    int incoming;
    bool has_sent[MEETINGS];
} Mirror;

static int meet_every_turn(void *arg)
{
    Mirror *mirror = arg;
    for (int turn = 0; turn < MEETINGS; turn++) {
        mirror->outgoing = turn;
        mirror->incoming = UNTOUCHED;
        EXPECT_OK(cml_choose_n(mirror->events, 2).result);
        mirror->has_sent[turn] = mirror->incoming == UNTOUCHED;
        EXPECT(mirror->has_sent[turn] || mirror->incoming == turn);
    }
    return CML_OK;
}

static void check_mirrors(IntChan rightward, IntChan leftward, bool through_branches)
{
    Mirror left;
    Mirror right;
    cml_event offers[] = {cml_on_send(rightward, &left.outgoing), cml_on_recv(leftward, &left.incoming),
                          cml_on_send(leftward, &right.outgoing), cml_on_recv(rightward, &right.incoming)};
    for (int i = 0; i < COUNT_OF(offers); i++)
        (i < 2 ? &left : &right)->events[i % 2] = through_branches ? cml_branch(sync_event, &offers[i]) : offers[i];
    Peer peer;
    peer_start(&peer, meet_every_turn, &right);
    EXPECT_OK(meet_every_turn(&left));
    EXPECT_OK(peer_join(&peer));
    for (int turn = 0; turn < MEETINGS; turn++)
        EXPECT(left.has_sent[turn] != right.has_sent[turn]);
}

ANYWHERE_TEST(e2_two_choices_on_both_ends_of_one_channel_pair_up)
{
    IntChan chan = int_chan(0);
    check_mirrors(chan, chan, false);
    check_mirrors(chan, chan, true);
    cml_release(chan);
}

ANYWHERE_TEST(e2_choices_over_two_channels_in_opposite_orders_never_deadlock)
{
    IntChan one = int_chan(0);
    IntChan other = int_chan(0);
    check_mirrors(one, other, false);
    check_mirrors(one, other, true);
    cml_release(one);
    cml_release(other);
}

/* Many threads each offer both ends of several channels, until enough has been traded. */

enum { TRADERS = 6, MARKETS = 3, TRADES = 5000 };

typedef struct {
    int number;
    IntChan *markets;
    atomic_int *trades;
    int sent[MARKETS];
    int received[TRADERS][MARKETS]; /* by sender */
    Peer peer;
} Trader;

static int trade(void *arg)
{
    Trader *trader = arg;
    int seller = UNTOUCHED;
    cml_event offers[2 * MARKETS];
    cml_event events[2 * MARKETS];
    for (int i = 0; i < 2 * MARKETS; i++) {
        IntChan market = trader->markets[(i / 2 + trader->number) % MARKETS];
        offers[i] = i % 2 ? cml_on_recv(market, &seller) : cml_on_send(market, &trader->number);
        events[i] = i == trader->number && i % 3 == 0 ? cml_branch(sync_event, &offers[i]) : offers[i];
    }
    while (atomic_fetch_add_explicit(trader->trades, 1, memory_order_relaxed) < TRADES) {
        const cml_choice choice = cml_choose_n(events, 2 * MARKETS);
        CML_TRY(choice.result);
        const int market = (choice.index / 2 + trader->number) % MARKETS;
        if (choice.index % 2)
            trader->received[seller][market]++;
        else
            trader->sent[market]++;
    }
    for (int i = 0; i < MARKETS; i++)
        cml_close(trader->markets[i]);
    return CML_CLOSED;
}

static void audit_market(const Trader *traders, int market, bool is_rendezvous)
{
    int left_inside[TRADERS] = {0};
    for (int seller; cml_recv(traders->markets[market], &seller) == CML_OK;)
        left_inside[seller]++;
    for (int seller = 0; seller < TRADERS; seller++) {
        int delivered = left_inside[seller];
        for (int buyer = 0; buyer < TRADERS; buyer++)
            delivered += traders[buyer].received[seller][market];
        EXPECT_EQ(delivered, traders[seller].sent[market]);
        if (is_rendezvous)
            EXPECT_EQ(traders[seller].received[seller][market], 0);
    }
}

static void check_trading(const size_t capacities[MARKETS])
{
    IntChan markets[MARKETS];
    for (int i = 0; i < MARKETS; i++)
        markets[i] = int_chan(capacities[i]);
    atomic_int trades = 0;
    Trader traders[TRADERS];
    for (int i = 0; i < TRADERS; i++) {
        traders[i] = (Trader){.number = i, .markets = markets, .trades = &trades};
        peer_start(&traders[i].peer, trade, &traders[i]);
    }
    for (int i = 0; i < TRADERS; i++)
        EXPECT_EQ(peer_join(&traders[i].peer), CML_CLOSED);
    for (int i = 0; i < MARKETS; i++) {
        audit_market(traders, i, capacities[i] == 0);
        cml_release(markets[i]);
    }
}

AT_EACH_CAPACITY(ANYWHERE_TEST, e2_a_crowd_of_choices_on_both_ends_conserves_every_value)
{
    check_trading((size_t[]){0, capacity, 0});
    check_trading((size_t[]){capacity, capacity, capacity});
}
