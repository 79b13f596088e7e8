/* Broadcasts: who gets what, who waits for whom, and misuse. */
#include "waits.h"

static IntChan broadcast_of(size_t capacity)
{
    IntChan chan = cml_broadcast_new(int, capacity);
    EXPECT(chan != NULL);
    return chan;
}

static void send_values(IntChan chan, int first, int count)
{
    for (int i = 0; i < count; i++)
        EXPECT_OK(cml_try_send(chan, first + i));
}

ANYWHERE_TEST(a_subscription_gets_what_is_sent_from_then_on_and_the_close)
{
    IntChan chan = cml_chan_new(int, CML_BROADCAST);
    send_values(chan, 0, 10);
    IntChan early = cml_subscribe(chan);
    expect_empty(early);
    send_values(chan, 10, 3000);
    IntChan late = cml_subscribe(early);
    send_values(chan, 3010, 5);
    EXPECT_EQ(cml_chan_length(chan), 3005);
    EXPECT_EQ(cml_chan_length(late), 5);
    EXPECT(!cml_chan_is_closed(late));
    EXPECT_OK(cml_close(chan));
    EXPECT_EQ(cml_close(chan), CML_CLOSED);
    EXPECT_EQ(cml_send(chan, 0), CML_CLOSED);
    IntChan too_late = cml_subscribe(chan);
    cml_release(chan);

    expect_values(late, 3010, 5);
    expect_values(early, 10, 3005);
    IntChan all[] = {early, late, too_late};
    for (int i = 0; i < COUNT_OF(all); i++) {
        int value = UNTOUCHED;
        EXPECT(cml_chan_is_closed(all[i]));
        EXPECT_EQ(cml_recv(all[i], &value), CML_CLOSED);
        EXPECT_EQ(value, 0);
        cml_release(all[i]);
    }
}

ANYWHERE_TEST(a_send_and_a_close_wake_every_form_of_receive)
{
    IntChan chan = broadcast_of(CML_UNBOUNDED);
    Transfer transfers[PATIENT_FORM_COUNT];
    Peer peers[PATIENT_FORM_COUNT];
    for (int closing = 0; closing < 2; closing++) {
        for (Form form = 0; form < PATIENT_FORM_COUNT; form++) {
            transfers[form] = receiving(cml_subscribe(chan), form);
            peer_start_blocked(&peers[form], transfer_attempt, &transfers[form]);
        }
        EXPECT_OK(closing ? cml_close(chan) : cml_send(chan, 42));
        for (Form form = 0; form < PATIENT_FORM_COUNT; form++) {
            EXPECT_EQ(peer_join(&peers[form]), closing ? CML_CLOSED : CML_OK);
            EXPECT_EQ(transfers[form].value, closing ? 0 : 42);
            cml_release(transfers[form].chan);
        }
    }
    cml_release(chan);
}

SINGLE_TEST(values_are_stored_once_and_only_while_unread)
{
    enum { LENGTH = 200000, PAYLOAD = LENGTH * sizeof(int) };
    IntChan chan = broadcast_of(CML_UNBOUNDED);
    const int64_t empty = process_heap_bytes();
    send_values(chan, 0, LENGTH);
    EXPECT_EQ(cml_chan_length(chan), 0);
    EXPECT(process_heap_bytes() - empty < KIB(64));

    IntChan subscriptions[20];
    for (int i = 0; i < COUNT_OF(subscriptions); i++)
        subscriptions[i] = cml_subscribe(chan);
    send_values(chan, 0, LENGTH);
    EXPECT(process_heap_bytes() - empty < 3 * PAYLOAD);
    for (int i = 1; i < COUNT_OF(subscriptions); i++)
        cml_release(subscriptions[i]);
    expect_values(subscriptions[0], 0, LENGTH);
    EXPECT(process_heap_bytes() - empty < KIB(64));
    cml_release(subscriptions[0]);
    cml_release(chan);
}

AT_EACH_BOUND(ANYWHERE_TEST, the_slowest_subscription_holds_the_sender_back)
{
    const int full = (int)capacity;
    IntChan chan = broadcast_of(capacity);
    IntChan fast = cml_subscribe(chan);
    IntChan slow = cml_subscribe(chan);
    EXPECT_EQ(cml_chan_capacity(slow), capacity);
    send_values(chan, 0, full);
    expect_values(fast, 0, full);
    EXPECT_EQ(cml_try_send(chan, -1), CML_AGAIN);
    EXPECT_EQ(cml_sync_for(cml_on_send(chan, &(int){-1}), CML_US(100)), CML_TIMEOUT);

    Transfer transfer = sending(chan, full, FORM_CALL);
    Peer sender;
    peer_start_blocked(&sender, transfer_attempt, &transfer);
    EXPECT(!sender.finished);
    expect_empty(fast);
    expect_values(slow, 0, 1);
    EXPECT_EQ(next_value(fast), full);
    EXPECT_OK(peer_join(&sender));
    expect_values(slow, 1, full);
    expect_empty(slow);
    cml_release(chan);
    cml_release(fast);
    cml_release(slow);
}

ANYWHERE_TEST(a_waiting_sender_goes_on_when_the_laggard_leaves)
{
    for (int variant = 0; variant < 4 * PATIENT_FORM_COUNT; variant++) {
        IntChan chan = broadcast_of(1);
        IntChan laggard = cml_subscribe(chan);
        send_values(chan, 0, 1);
        IntChan other = variant & 1 ? cml_subscribe(chan) : NULL;
        Transfer transfer = sending(chan, 1, (Form)(variant / 4));
        Peer sender;
        peer_start_blocked(&sender, transfer_attempt, &transfer);
        if (variant & 2)
            EXPECT_OK(cml_close(laggard));
        else
            cml_release(laggard);
        EXPECT_OK(peer_join(&sender));
        if (other)
            expect_values(other, 1, 1);
        if (variant & 2)
            cml_release(laggard);
        cml_release(other);
        cml_release(chan);
    }
}

ANYWHERE_TEST(a_close_refuses_a_waiting_sender)
{
    IntChan chan = broadcast_of(1);
    IntChan subscription = cml_subscribe(chan);
    send_values(chan, 0, 1);
    Peer sender;
    peer_start_blocked(&sender, send_one, chan);
    EXPECT_OK(cml_close(chan));
    EXPECT_EQ(peer_join(&sender), CML_CLOSED);
    expect_values(subscription, 0, 1);
    EXPECT_EQ(cml_recv(subscription, NULL), CML_CLOSED);
    cml_release(subscription);
    cml_release(chan);
}

ANYWHERE_TEST(closing_a_subscription_ends_it_alone)
{
    IntChan chan = broadcast_of(4);
    IntChan closed = cml_subscribe(chan);
    IntChan open = cml_subscribe(chan);
    Peer receiver;
    peer_start_blocked(&receiver, receive_one, closed);
    EXPECT_OK(cml_close(closed));
    EXPECT_EQ(cml_close(closed), CML_CLOSED);
    EXPECT_EQ(peer_join(&receiver), CML_CLOSED);
    send_values(chan, 0, 4);
    EXPECT(!cml_chan_is_closed(chan));
    EXPECT_EQ(cml_chan_length(closed), 0);
    EXPECT_EQ(cml_try_recv(closed, NULL), CML_CLOSED);
    expect_values(open, 0, 4);
    cml_release(chan);
    cml_release(closed);
    cml_release(open);
}

ONE_WORKER_TEST(waiters_at_either_end_are_served_in_order)
{
    IntChan chan = broadcast_of(1);
    IntChan shared = cml_subscribe(chan);
    Transfer transfers[5];
    Peer peers[5];
    for (int i = 0; i < COUNT_OF(peers); i++) {
        transfers[i] = receiving(shared, (Form)i);
        peer_start_blocked(&peers[i], transfer_attempt, &transfers[i]);
    }
    send_values(chan, 0, COUNT_OF(peers));
    expect_empty(shared);
    join_all(peers, COUNT_OF(peers));

    send_values(chan, 0, 1);
    for (int i = 0; i < COUNT_OF(peers); i++) {
        EXPECT_EQ(transfers[i].value, i);
        transfers[i] = sending(chan, i + 1, (Form)i);
        peer_start_blocked(&peers[i], transfer_attempt, &transfers[i]);
    }
    for (int i = 0; i < COUNT_OF(peers); i++) {
        expect_values(shared, i, 1);
        EXPECT_EQ(cml_try_send(chan, -1), CML_AGAIN);
    }
    join_all(peers, COUNT_OF(peers));
    cml_release(chan);
    cml_release(shared);
}

GREEN_TEST(an_interrupted_call_has_no_effect)
{
    IntChan chan = broadcast_of(2);
    IntChan subscription = cml_subscribe(chan);
    send_values(chan, 7, 1);
    expect_interruptible(send_one, chan);
    expect_interruptible(receive_one, subscription);
    expect_values(subscription, 7, 1);
    expect_empty(subscription);
    cml_release(chan);
    cml_release(subscription);
}

ANYWHERE_TEST(the_wrong_end_refuses_every_form_of_call)
{
    IntChan chan = broadcast_of(2);
    IntChan subscription = cml_subscribe(chan);
    int values[2] = {0};
    for (Form form = 0; form <= FORM_TRY_CHOICE; form++) {
        Transfer wrong[] = {sending(subscription, 1, form), receiving(chan, form)};
        EXPECT_EQ(transfer_attempt(&wrong[0]), -ENOTSUP);
        EXPECT_EQ(transfer_attempt(&wrong[1]), -ENOTSUP);
        EXPECT_EQ(wrong[1].value, UNTOUCHED);
    }
    EXPECT_EQ(cml_send_n(subscription, values, 2), -ENOTSUP);
    EXPECT_EQ(cml_sync(cml_on_recv_n(chan, values, 2)), -ENOTSUP);
    expect_empty(subscription);
    cml_release(chan);
    cml_release(subscription);
}

SINGLE_TEST(bad_arguments_give_null)
{
    IntChan plain = int_chan(1);
    EXPECT(cml_subscribe(plain) == NULL);
    EXPECT(cml_subscribe((IntChan)NULL) == NULL);
    EXPECT(cml_broadcast_new(int, 0) == NULL);
    EXPECT(cml_broadcast_new(int, SIZE_MAX / 4) == NULL);
    EXPECT(cml_broadcast_new(char, CML_BROADCAST) == NULL);
    EXPECT(cml_chan_new_drop(char *, CML_BROADCAST, trace) == NULL);
    cml_release(plain);
}

TEST(the_deadlock_report_names_either_end)
{
    IntChan chan = cml_broadcast_new(int, 1);
    IntChan subscription = cml_subscribe(chan);
    EXPECT_STUCK(receive_one, subscription, "waits to receive from the subscription");
    send_values(chan, 0, 1);
    EXPECT_STUCK(send_one, chan, "waits to send to the broadcast of int");
    cml_release(chan);
    cml_release(subscription);
}

static int send_twice_over(void *chan)
{
    const int value = 1;
    return (int)cml_choose(cml_on_send((IntChan)chan, &value), cml_on_send((IntChan)chan, &value)).result;
}

ANYWHERE_TEST(c7_a_receiver_may_free_both_ends_under_the_sender)
{
    for (int round = 0; round < 200; round++) {
        IntChan chan = broadcast_of(1);
        IntChan subscription = cml_subscribe(chan);
        send_values(chan, 0, 1);
        Peer sender;
        peer_start(&sender, round % 2 ? send_twice_over : send_one, chan);
        if (round % 4 < 2)
            settle();
        EXPECT_EQ(next_value(subscription), 0);
        EXPECT_OK(cml_recv(subscription, NULL));
        cml_release(subscription);
        cml_release(chan);
        EXPECT_OK(peer_join(&sender));
    }
}

/* Several senders, in every form of call. Some subscriptions have one reader, and one is shared by several. */

enum { SENDERS = 2, EACH = 1500, READERS = 2, SHARERS = 3 };

typedef struct {
    IntChan chan;
    int number;
    atomic_int *seen; /* by value; NULL for a reader that must see them all */
    unsigned long digest;
} Party;

/* Moves on to the next form whenever one gives up, since a loop of tries would hold a pthread's core. */
static int transfer_somehow(Transfer *transfer)
{
    int status = CML_AGAIN;
    while ((status = transfer_attempt(transfer)) == CML_AGAIN)
        transfer->form = (Form)((transfer->form + 1) % FORM_COUNT);
    return status;
}

static int send_own_values(void *arg)
{
    const Party *party = arg;
    for (int i = 0; i < EACH; i++) {
        Transfer transfer = sending(party->chan, i * SENDERS + party->number, (Form)(i % FORM_COUNT));
        EXPECT_OK(transfer_somehow(&transfer));
    }
    return CML_OK;
}

static int read_to_the_close(void *arg)
{
    Party *party = arg;
    int next[SENDERS] = {0};
    for (int i = party->number;; i++) {
        Transfer transfer = receiving(party->chan, (Form)(i % FORM_COUNT));
        if (transfer_somehow(&transfer) == CML_CLOSED)
            break;
        const int place = transfer.value / SENDERS;
        int *expected = &next[transfer.value % SENDERS];
        EXPECT(party->seen ? place >= *expected : place == *expected);
        *expected = place + 1;
        party->digest = party->digest * 31 + (unsigned)transfer.value;
        if (party->seen)
            party->seen[transfer.value]++;
    }
    for (int i = 0; i < SENDERS && !party->seen; i++)
        EXPECT_EQ(next[i], EACH);
    return CML_OK;
}

AT_EACH_BUFFER(ANYWHERE_TEST, every_subscription_gets_each_value_once_and_in_one_order)
{
    static atomic_int seen[SENDERS * EACH];
    IntChan chan = broadcast_of(capacity);
    IntChan shared = cml_subscribe(chan);
    Party readers[READERS + SHARERS];
    Party senders[SENDERS];
    Peer reading[COUNT_OF(readers)];
    Peer writing[SENDERS];
    for (int i = 0; i < COUNT_OF(readers); i++) {
        readers[i] = i < READERS ? (Party){cml_subscribe(chan), i, NULL, 0} : (Party){cml_retain(shared), i, seen, 0};
        peer_start(&reading[i], read_to_the_close, &readers[i]);
    }
    for (int i = 0; i < SENDERS; i++) {
        senders[i] = (Party){.chan = chan, .number = i};
        peer_start(&writing[i], send_own_values, &senders[i]);
    }
    join_all(writing, SENDERS);
    EXPECT_OK(cml_close(chan));
    join_all(reading, COUNT_OF(reading));
    EXPECT(readers[0].digest == readers[1].digest);
    for (int i = 0; i < COUNT_OF(seen); i++)
        EXPECT_EQ(seen[i], 1);
    for (int i = 0; i < COUNT_OF(readers); i++)
        cml_release(readers[i].chan);
    cml_release(shared);
    cml_release(chan);
}
