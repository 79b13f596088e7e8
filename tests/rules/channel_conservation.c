/* C2: whatever interrupts a send or a receive, a value is handed over exactly when the status says so. */
#include <string.h>

#include "support/channels.h"

enum { THREADS_A_SIDE = 3, VALUES_PER_SENDER = 700, VALUES = THREADS_A_SIDE * VALUES_PER_SENDER };

/* Global because a drop callback has no other argument. Plain, so that TSan too sees a doubled value. */
static struct {
    bool accepted[VALUES];
    unsigned char arrivals[VALUES];
} ledger;

static void record_arrival(void *value)
{
    const int index = *(const int *)value;
    EXPECT(index >= 0 && index < VALUES);
    ledger.arrivals[index]++;
}

static IntChan audited_chan(size_t capacity)
{
    memset(&ledger, 0, sizeof ledger);
    return cml_chan_new_drop(int, capacity, record_arrival);
}

/* Releasing drops what is inside, so afterwards every accepted value must have arrived, and no other. */
static void release_and_audit(IntChan chan)
{
    cml_release(chan);
    for (int i = 0; i < VALUES; i++)
        EXPECT_EQ(ledger.arrivals[i], ledger.accepted[i]);
}

typedef struct {
    IntChan chan;
    int number;
    int forms; /* it takes turns among the forms below this one */
    Peer peer;
} Party;

static Form form_of(const Party *party, int turn)
{
    return (Form)((turn / (party->number + 1) + party->number) % party->forms);
}

/* Offers each of its values once. */
static int offer_values(void *arg)
{
    const Party *party = arg;
    for (int turn = 0; turn < VALUES_PER_SENDER; turn++) {
        Transfer send = sending(party->chan, party->number * VALUES_PER_SENDER + turn, form_of(party, turn));
        const int status = transfer_attempt(&send);
        if (status == CML_OK)
            ledger.accepted[send.value] = true;
        else if (status != CML_AGAIN)
            return status;
    }
    return CML_OK;
}

static int take_values(void *arg)
{
    const Party *party = arg;
    for (int turn = 0;; turn++) {
        if (turn % 13 == 12) {
            CML_TRY(cml_recv(party->chan, NULL));
            continue;
        }
        Transfer receive = receiving(party->chan, form_of(party, turn));
        const int status = transfer_attempt(&receive);
        if (status == CML_OK) {
            record_arrival(&receive.value);
        } else if (status == CML_AGAIN) {
            EXPECT_EQ(receive.value, UNTOUCHED);
        } else {
            EXPECT_EQ(receive.value, status == CML_CLOSED ? 0 : UNTOUCHED);
            return status;
        }
    }
}

static void start_side(Party *side, IntChan chan, int forms, cml_fn *fn)
{
    for (int i = 0; i < THREADS_A_SIDE; i++) {
        side[i] = (Party){.chan = chan, .number = i, .forms = forms};
        peer_start(&side[i].peer, fn, &side[i]);
    }
}

static void join_side(Party *side, int status, int other_status)
{
    for (int i = 0; i < THREADS_A_SIDE; i++) {
        const int result = peer_join(&side[i].peer);
        if (result != other_status)
            EXPECT_EQ(result, status);
    }
}

static void cancel_side(Party *side)
{
    for (int i = 0; i < THREADS_A_SIDE; i++)
        cml_group_cancel(side[i].peer.group);
}

/* Takes part in the traffic for a while, so that what follows strikes in the middle of it. */
static void drop_some(IntChan chan, int count)
{
    for (int i = 0; i < count; i++) {
        const ssize_t status = cml_sync_for(cml_on_recv(chan, NULL), CML_US(50));
        EXPECT(status == CML_OK || status == CML_TIMEOUT);
    }
}

AT_EACH_CAPACITY(ANYWHERE_TEST, c2_limits_tries_and_lost_choices_neither_lose_nor_double)
{
    IntChan chan = audited_chan(capacity);
    Party senders[THREADS_A_SIDE];
    Party receivers[THREADS_A_SIDE];
    start_side(receivers, chan, FORM_COUNT, take_values);
    start_side(senders, chan, FORM_COUNT, offer_values);
    join_side(senders, CML_OK, CML_OK);
    EXPECT_OK(cml_close(chan));
    join_side(receivers, CML_CLOSED, CML_CLOSED);
    release_and_audit(chan);
}

AT_EACH_CAPACITY(ANYWHERE_TEST, c2_a_close_in_mid_traffic_neither_loses_nor_doubles)
{
    for (int round = 0; round < 12; round++) {
        IntChan chan = audited_chan(capacity);
        Party senders[THREADS_A_SIDE];
        Party receivers[THREADS_A_SIDE];
        start_side(receivers, chan, FORM_COUNT, take_values);
        start_side(senders, chan, FORM_COUNT, offer_values);
        drop_some(chan, round);
        EXPECT_OK(cml_close(chan));
        join_side(receivers, CML_CLOSED, CML_CLOSED);
        join_side(senders, CML_CLOSED, CML_OK);
        /* The receivers were told that it is drained, so no send may have slipped in behind them. */
        EXPECT_EQ(cml_try_recv(chan, NULL), CML_CLOSED);
        release_and_audit(chan);
    }
}

AT_EACH_CAPACITY(GREEN_TEST, c2_cancellation_in_mid_traffic_neither_loses_nor_doubles)
{
    for (int round = 0; round < 30; round++) {
        IntChan chan = audited_chan(capacity);
        Party senders[THREADS_A_SIDE];
        Party receivers[THREADS_A_SIDE];
        const int forms = round % 3 ? PATIENT_FORM_COUNT : FORM_COUNT;
        start_side(receivers, chan, forms, take_values);
        start_side(senders, chan, forms, offer_values);
        drop_some(chan, round / 2);
        cancel_side(round % 2 ? senders : receivers);
        drop_some(chan, 2);
        cancel_side(round % 2 ? receivers : senders);
        join_side(senders, CML_CANCELED, CML_OK);
        join_side(receivers, CML_CANCELED, CML_CANCELED);
        release_and_audit(chan);
    }
}

/* The receiver is met, then canceled before it has run again. It may keep the value or leave it, but not lose it. */
AT_EACH_CAPACITY(ONE_WORKER_TEST, c2_a_receiver_canceled_just_after_a_send_loses_nothing)
{
    IntChan chan = int_chan(capacity);
    for (Form form = 0; form < PATIENT_FORM_COUNT; form++) {
        Transfer receive = receiving(chan, form);
        Peer receiver;
        peer_start_blocked(&receiver, transfer_attempt, &receive);
        EXPECT_OK(cml_try_send(chan, 5));
        cml_group_cancel(receiver.group);
        const int status = peer_join(&receiver);
        EXPECT(status == CML_OK || status == CML_CANCELED);
        EXPECT_EQ(receive.value, status == CML_OK ? 5 : UNTOUCHED);
        expect_values(chan, 5, status != CML_OK);
        expect_empty(chan);
    }
    cml_release(chan);
}

AT_EACH_FINITE_CAPACITY(ONE_WORKER_TEST, c2_a_sender_canceled_just_after_a_receive_tells_the_truth)
{
    for (Form form = 0; form < PATIENT_FORM_COUNT; form++) {
        IntChan chan = full_chan(capacity);
        Transfer send = sending(chan, (int)capacity, form);
        Peer sender;
        peer_start_blocked(&sender, transfer_attempt, &send);
        expect_values(chan, 0, 1);
        cml_group_cancel(sender.group);
        const int status = peer_join(&sender);
        EXPECT(status == CML_OK || (status == CML_CANCELED && capacity > 0));
        expect_values(chan, 1, (int)capacity - (status != CML_OK));
        expect_empty(chan);
        cml_release(chan);
    }
}

static void fail_often(Transfer transfer)
{
    for (transfer.form = PATIENT_FORM_COUNT; transfer.form < FORM_COUNT; transfer.form++) {
        const bool is_try = transfer.form == FORM_TRY || transfer.form == FORM_TRY_CHOICE;
        for (int i = 0; i < (is_try ? 3000 : 40); i++)
            EXPECT_EQ(transfer_attempt(&transfer), CML_AGAIN);
    }
}

static int send_one_to_ten(void *arg)
{
    IntChan chan = arg;
    for (int value = 1; value <= 10; value++)
        CML_TRY(cml_send(chan, value));
    return CML_OK;
}

static void expect_one_to_ten_to_pass(IntChan chan)
{
    Peer sender;
    peer_start(&sender, send_one_to_ten, chan);
    for (int value = 1; value <= 10; value++)
        EXPECT_EQ(next_value(chan), value);
    EXPECT_OK(peer_join(&sender));
    expect_empty(chan);
}

AT_EACH_CAPACITY(ANYWHERE_TEST, c2_failed_receives_reserve_no_later_value)
{
    IntChan chan = int_chan(capacity);
    fail_often(receiving(chan, FORM_TRY));
    expect_one_to_ten_to_pass(chan);
    cml_release(chan);
}

AT_EACH_FINITE_CAPACITY(ANYWHERE_TEST, c2_failed_sends_leave_nothing_behind)
{
    IntChan chan = full_chan(capacity);
    fail_often(sending(chan, -1, FORM_TRY));
    expect_values(chan, 0, (int)capacity);
    expect_one_to_ten_to_pass(chan);
    cml_release(chan);
}

AT_EACH_BUFFER(ANYWHERE_TEST, c2_only_discarded_and_leftover_values_are_dropped)
{
    IntChan chan = audited_chan(capacity);
    for (int value = 0; value < 4; value++) {
        EXPECT_OK(cml_send(chan, value));
        if (value == 0)
            EXPECT_EQ(next_value(chan), 0);
        else if (value == 1)
            EXPECT_OK(cml_recv(chan, NULL));
        else if (value == 2)
            EXPECT_OK(cml_try_recv(chan, NULL));
        else
            EXPECT_CHOICE(cml_choose(cml_never(), cml_on_recv(chan, NULL)), 1, CML_OK);
        EXPECT_EQ(ledger.arrivals[value], value > 0);
        ledger.accepted[value] = value > 0;
    }
    for (int value = 4; value < VALUES - 1; value++)
        ledger.accepted[value] = cml_try_send(chan, value) == CML_OK;
    EXPECT_OK(cml_close(chan));
    EXPECT_EQ(cml_send(chan, VALUES - 1), CML_CLOSED);
    cml_release(cml_retain(chan));
    EXPECT_EQ(ledger.arrivals[4], 0);
    release_and_audit(chan);
}
