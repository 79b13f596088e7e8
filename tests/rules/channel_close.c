/* C5: closing a channel, and what a failed receive does to its output. */
#include "support/channels.h"

static void expect_closed_to_sends(IntChan chan)
{
    for (Form form = 0; form < FORM_COUNT; form++) {
        Transfer send = sending(chan, -1, form);
        EXPECT_EQ(transfer_complete(&send), CML_CLOSED);
    }
}

static void expect_closed_and_drained(IntChan chan)
{
    for (Form form = 0; form < FORM_COUNT; form++) {
        Transfer receive = receiving(chan, form);
        EXPECT_EQ(transfer_complete(&receive), CML_CLOSED);
        EXPECT_EQ(receive.value, 0);
    }
    EXPECT_EQ(cml_recv(chan, NULL), CML_CLOSED);
    EXPECT_EQ(cml_try_recv(chan, NULL), CML_CLOSED);
}

AT_EACH_CAPACITY(ANYWHERE_TEST, c5_an_empty_closed_channel_refuses_everything)
{
    IntChan chan = int_chan(capacity);
    EXPECT_OK(cml_close(chan));
    expect_closed_to_sends(chan);
    expect_closed_and_drained(chan);
    EXPECT_EQ(cml_close(chan), CML_CLOSED);
    cml_release(chan);
}

AT_EACH_BUFFER(ANYWHERE_TEST, c5_receives_drain_a_closed_channel_first)
{
    const int length = capacity == CML_UNBOUNDED ? 3000 : (int)capacity;
    IntChan chan = int_chan(capacity);
    for (int value = 0; value < length; value++)
        EXPECT_OK(cml_send(chan, value));
    EXPECT_OK(cml_close(chan));
    EXPECT_EQ(cml_close(chan), CML_CLOSED);
    for (int value = 0; value < length; value++) {
        if (value < 2)
            expect_closed_to_sends(chan);
        Transfer receive = receiving(chan, (Form)(value % FORM_COUNT));
        EXPECT_OK(transfer_complete(&receive));
        EXPECT_EQ(receive.value, value);
    }
    expect_closed_and_drained(chan);
    cml_release(chan);
}

SINGLE_TEST(c5_an_unbounded_channel_closes_at_any_length)
{
    for (int length = 0; length <= 1100; length++) {
        IntChan chan = int_chan(CML_UNBOUNDED);
        for (int value = 0; value < length; value++)
            EXPECT_OK(cml_send(chan, value));
        EXPECT_OK(cml_close(chan));
        EXPECT_EQ(cml_send(chan, -1), CML_CLOSED);
        expect_values(chan, 0, length);
        EXPECT_EQ(cml_recv(chan, NULL), CML_CLOSED);
        cml_release(chan);
    }
}

typedef struct {
    Transfer transfers[2 * PATIENT_FORM_COUNT];
    Peer peers[2 * PATIENT_FORM_COUNT];
} Waiters;

static void block_every_form(Waiters *waiters, Transfer transfer)
{
    for (int i = 0; i < COUNT_OF(waiters->peers); i++) {
        transfer.form = (Form)(i % PATIENT_FORM_COUNT);
        waiters->transfers[i] = transfer;
        peer_start_blocked(&waiters->peers[i], transfer_attempt, &waiters->transfers[i]);
    }
}

/* Gives how many succeeded. The others must have found the channel closed. */
static int join_waiters(Waiters *waiters)
{
    int successes = 0;
    for (int i = 0; i < COUNT_OF(waiters->peers); i++) {
        const int status = peer_join(&waiters->peers[i]);
        if (status == CML_OK) {
            successes++;
            continue;
        }
        EXPECT_EQ(status, CML_CLOSED);
        EXPECT_EQ(waiters->transfers[i].value, waiters->transfers[i].direction == SEND ? -1 : 0);
    }
    return successes;
}

AT_EACH_CAPACITY(ANYWHERE_TEST, c5_close_wakes_every_form_of_blocked_receive)
{
    for (int sent = 0; sent <= 3; sent += 3) {
        IntChan chan = int_chan(capacity);
        Waiters receivers;
        block_every_form(&receivers, receiving(chan, FORM_CALL));
        for (int i = 0; i < sent; i++)
            EXPECT_OK(cml_send(chan, 5));
        EXPECT_OK(cml_close(chan));
        EXPECT_EQ(join_waiters(&receivers), sent);
        cml_release(chan);
    }
}

AT_EACH_FINITE_CAPACITY(ANYWHERE_TEST, c5_close_wakes_every_form_of_blocked_send_and_takes_no_value)
{
    IntChan chan = full_chan(capacity);
    Waiters senders;
    block_every_form(&senders, sending(chan, -1, FORM_CALL));
    EXPECT_OK(cml_close(chan));
    expect_values(chan, 0, (int)capacity);
    expect_closed_and_drained(chan);
    EXPECT_EQ(join_waiters(&senders), 0);
    cml_release(chan);
}

AT_EACH_CAPACITY(ANYWHERE_TEST, c5_a_receive_that_gives_up_leaves_its_output_alone)
{
    IntChan chan = int_chan(capacity);
    for (Form form = PATIENT_FORM_COUNT; form < FORM_COUNT; form++) {
        Transfer receive = receiving(chan, form);
        EXPECT_EQ(transfer_attempt(&receive), CML_AGAIN);
        EXPECT_EQ(receive.value, UNTOUCHED);
    }
    cml_release(chan);
}

AT_EACH_CAPACITY(GREEN_TEST, c5_a_canceled_receive_leaves_its_output_alone)
{
    IntChan chan = int_chan(capacity);
    Waiters receivers;
    block_every_form(&receivers, receiving(chan, FORM_CALL));
    for (int i = 0; i < COUNT_OF(receivers.peers); i++) {
        cml_group_cancel(receivers.peers[i].group);
        EXPECT_EQ(peer_join(&receivers.peers[i]), CML_CANCELED);
        EXPECT_EQ(receivers.transfers[i].value, UNTOUCHED);
    }
    cml_release(chan);
}

AT_EACH_CAPACITY(ANYWHERE_TEST, c5_a_receive_on_a_closed_channel_zeroes_only_if_it_wins)
{
    IntChan chan = int_chan(capacity);
    EXPECT_OK(cml_close(chan));
    for (int i = 0; i < 100; i++) {
        Transfer receive = receiving(chan, FORM_AGAINST_ALWAYS);
        const int status = transfer_attempt(&receive);
        EXPECT_EQ(receive.value, status == CML_CLOSED ? 0 : UNTOUCHED);
    }
    cml_release(chan);
}

enum { RACED_CHANNELS = 2000 };

static int close_all(void *arg)
{
    IntChan *chans = arg;
    int firsts = 0;
    for (int i = 0; i < RACED_CHANNELS; i++) {
        const int status = cml_close(chans[i]);
        EXPECT(status == CML_OK || status == CML_CLOSED);
        firsts += status == CML_OK;
        EXPECT_EQ(cml_try_send(chans[i], 1), CML_CLOSED);
    }
    return firsts;
}

AT_EACH_CAPACITY(ANYWHERE_TEST, c5_of_racing_closes_exactly_one_succeeds)
{
    static IntChan chans[RACED_CHANNELS];
    for (int i = 0; i < RACED_CHANNELS; i++)
        chans[i] = int_chan(capacity);
    Peer peers[3];
    for (int i = 0; i < COUNT_OF(peers); i++)
        peer_start(&peers[i], close_all, chans);
    int firsts = 0;
    for (int i = 0; i < COUNT_OF(peers); i++)
        firsts += peer_join(&peers[i]);
    EXPECT_EQ(firsts, RACED_CHANNELS);
    for (int i = 0; i < RACED_CHANNELS; i++)
        cml_release(chans[i]);
}
