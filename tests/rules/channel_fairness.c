/* C3: who is served next, and how long a waiter can be passed over. */
#include <string.h>

#include "support/channels.h"

enum { DRAWN_FROM = 4, MAX_PASSES = 64 };

/* A rendezvous: waiters that line up again as soon as they are served. */

typedef struct {
    Transfer transfer;
    int number;
    atomic_int *last_served;
    Peer peer;
} Regular;

static int line_up_repeatedly(void *arg)
{
    Regular *regular = arg;
    for (;;) {
        CML_TRY(transfer_attempt(&regular->transfer));
        *regular->last_served = regular->number;
    }
}

/* Follows the line as the rule has it, and counts the places from which the partners came. */
static void check_draw(Direction waiting, Form serving, int length)
{
    enum { LONGEST = 9 };
    IntChan chan = int_chan(0);
    Regular regulars[LONGEST];
    int line[LONGEST];
    atomic_int last_served = -1;
    for (int i = 0; i < length; i++) {
        regulars[i] = (Regular){
            .transfer = {chan, waiting, (Form)(i % PATIENT_FORM_COUNT), 0}, .number = i, .last_served = &last_served};
        peer_start_blocked(&regulars[i].peer, line_up_repeatedly, &regulars[i]);
        line[i] = i;
    }
    int counts[DRAWN_FROM] = {0};
    for (int draw = 0; draw < 3000; draw++) {
        Transfer serve = {chan, waiting == SEND ? RECEIVE : SEND, serving, 0};
        EXPECT_OK(transfer_attempt(&serve));
        settle();
        int place = 0;
        while (place < length - 1 && line[place] != last_served)
            place++;
        EXPECT(place < DRAWN_FROM && line[place] == last_served);
        counts[place]++;
        memmove(&line[place], &line[place + 1], (size_t)(length - 1 - place) * sizeof *line);
        line[length - 1] = last_served;
    }
    expect_uniform(counts, length < DRAWN_FROM ? length : DRAWN_FROM);
    EXPECT_OK(cml_close(chan));
    for (int i = 0; i < length; i++)
        EXPECT_EQ(peer_join(&regulars[i].peer), CML_CLOSED);
    cml_release(chan);
}

ONE_WORKER_TEST(c3_a_partner_is_drawn_from_the_first_four_and_the_rest_keep_their_order)
{
    const int lengths[] = {2, 3, 4, 5, 9};
    const Form forms[] = {FORM_CALL, FORM_TRY, FORM_CHOICE};
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        for (int j = 0; j < COUNT_OF(forms); j++) {
            check_draw(SEND, forms[j], lengths[i]);
            check_draw(RECEIVE, forms[j], lengths[i]);
        }
    }
}

/* A buffer: a running thread takes what was freed for a blocked one, with or without letting it look in between. */

enum { WAITER_VALUE = -1 };

static void check_blocked_sender(size_t capacity, Form form, bool waiter_gets_to_run)
{
    IntChan chan = full_chan(capacity);
    Transfer send = sending(chan, WAITER_VALUE, form);
    Peer waiter;
    peer_start_blocked(&waiter, transfer_attempt, &send);
    for (int received = 0; next_value(chan) != WAITER_VALUE; received++) {
        EXPECT(received < (int)capacity + MAX_PASSES);
        const int status = cml_try_send(chan, 0);
        EXPECT(status == CML_OK || status == CML_AGAIN);
        if (waiter_gets_to_run)
            settle();
    }
    EXPECT_OK(peer_join(&waiter));
    cml_release(chan);
}

AT_EACH_BOUND(ONE_WORKER_TEST, c3_a_blocked_sender_is_overtaken_at_most_64_times)
{
    for (Form form = 0; form < PATIENT_FORM_COUNT; form++) {
        check_blocked_sender(capacity, form, true);
        check_blocked_sender(capacity, form, false);
    }
}

static void check_blocked_receiver(size_t capacity, Form form, bool waiter_gets_to_run)
{
    IntChan chan = int_chan(capacity);
    Transfer receive = receiving(chan, form);
    Peer waiter;
    peer_start_blocked(&waiter, transfer_attempt, &receive);
    int passes = 0;
    for (;; passes++) {
        EXPECT(passes <= MAX_PASSES);
        EXPECT_OK(cml_try_send(chan, passes));
        if (cml_try_recv(chan, NULL) == CML_AGAIN)
            break;
        if (waiter_gets_to_run)
            settle();
    }
    EXPECT_OK(peer_join(&waiter));
    EXPECT_EQ(receive.value, passes);
    cml_release(chan);
}

AT_EACH_BUFFER(ONE_WORKER_TEST, c3_a_blocked_receiver_is_overtaken_at_most_64_times)
{
    for (Form form = 0; form < PATIENT_FORM_COUNT; form++) {
        check_blocked_receiver(capacity, form, true);
        check_blocked_receiver(capacity, form, false);
    }
}

/* Any channel: other threads that block too, and come back at once. */

static int repeat_until_closed(void *transfer)
{
    for (;;)
        CML_TRY(transfer_complete(transfer));
}

enum { HOGS = 3 };

typedef struct {
    Transfer transfers[HOGS];
    Peer peers[HOGS];
} Hogs;

static void start_hogs(Hogs *hogs, IntChan chan, Direction direction)
{
    for (int i = 0; i < HOGS; i++) {
        hogs->transfers[i] = (Transfer){chan, direction, i == 0 ? FORM_CHOICE : FORM_CALL, 0};
        peer_start(&hogs->peers[i], repeat_until_closed, &hogs->transfers[i]);
    }
}

static void join_hogs(Hogs *hogs)
{
    for (int i = 0; i < HOGS; i++)
        EXPECT_EQ(peer_join(&hogs->peers[i]), CML_CLOSED);
}

AT_EACH_FINITE_CAPACITY(ONE_WORKER_TEST, c3_later_senders_pass_the_first_at_most_64_times)
{
    IntChan chan = full_chan(capacity);
    Transfer send = sending(chan, WAITER_VALUE, FORM_CALL);
    Peer waiter;
    peer_start_blocked(&waiter, transfer_attempt, &send);
    Hogs hogs;
    start_hogs(&hogs, chan, SEND);
    settle();
    for (int received = 0; next_value(chan) != WAITER_VALUE; received++)
        EXPECT(received < (int)capacity + MAX_PASSES);
    EXPECT_OK(peer_join(&waiter));
    EXPECT_OK(cml_close(chan));
    join_hogs(&hogs);
    cml_release(chan);
}

AT_EACH_CAPACITY(ONE_WORKER_TEST, c3_later_receivers_pass_the_first_at_most_64_times)
{
    IntChan chan = int_chan(capacity);
    Transfer receive = receiving(chan, FORM_CALL);
    Peer waiter;
    peer_start_blocked(&waiter, transfer_attempt, &receive);
    Hogs hogs;
    start_hogs(&hogs, chan, RECEIVE);
    settle();
    for (int value = 0; value < 4 * MAX_PASSES; value++)
        EXPECT_OK(cml_send(chan, value));
    EXPECT_OK(cml_close(chan));
    EXPECT_OK(peer_join(&waiter));
    EXPECT(receive.value <= MAX_PASSES);
    join_hogs(&hogs);
    cml_release(chan);
}

/* The traffic never stops by itself, so a starved thread hangs the test. */
AT_EACH_FINITE_CAPACITY(ANYWHERE_TEST, c3_a_newcomer_to_a_hot_channel_is_served)
{
    IntChan chan = full_chan(capacity);
    Hogs senders;
    Hogs receivers;
    start_hogs(&senders, chan, SEND);
    start_hogs(&receivers, chan, RECEIVE);
    for (int i = 0; i < 20; i++) {
        EXPECT_OK(cml_send(chan, i));
        EXPECT_OK(cml_recv(chan, NULL));
    }
    EXPECT_OK(cml_close(chan));
    join_hogs(&senders);
    join_hogs(&receivers);
    cml_release(chan);
}

/* Once the waiter for whom newcomers had to queue is gone, they must not go on queuing. */
AT_EACH_BUFFER(ONE_WORKER_TEST, c3_a_waiter_that_leaves_takes_its_precedence_along)
{
    for (int passes = MAX_PASSES - 4; passes <= MAX_PASSES + 2; passes++) {
        IntChan chan = int_chan(capacity);
        Transfer receive = receiving(chan, FORM_CALL);
        Peer waiter;
        peer_start_blocked(&waiter, transfer_attempt, &receive);
        int inside = 0;
        for (int i = 0; i < passes && inside == 0; i++) {
            settle();
            EXPECT_OK(cml_try_send(chan, 0));
            inside = cml_try_recv(chan, NULL) == CML_AGAIN;
        }
        cml_group_cancel(waiter.group);
        if (peer_join(&waiter) == CML_CANCELED)
            expect_values(chan, 0, inside);
        EXPECT_OK(cml_try_send(chan, 9));
        expect_values(chan, 9, 1);
        cml_release(chan);
    }
}
