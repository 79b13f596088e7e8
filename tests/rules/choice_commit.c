/* E1: a choice commits exactly one event, and waits until there is one. */
#include "support/channels.h"

AT_EACH_BUFFER(ANYWHERE_TEST, e1_of_many_ready_events_only_the_one_committed_has_an_effect)
{
    IntIvar ivar = cml_ivar_new(int);
    cml_ivar_put(ivar, 3);
    IntChan source = int_chan(capacity);
    IntChan sink = int_chan(capacity);
    for (int round = 0; round < 400; round++) {
        EXPECT_OK(cml_send(source, 1));
        int outs[3] = {UNTOUCHED, UNTOUCHED, UNTOUCHED};
        const cml_event events[] = {cml_on_recv(source, &outs[0]), cml_on_recv(source, &outs[1]),
                                    cml_on_ivar(ivar, &outs[2]), cml_on_send(sink, &round), cml_always()};
        const cml_choice choice = round % 2 ? cml_choose_n(events, 5) : cml_try_choose_n(events, 5);
        EXPECT_OK(choice.result);
        EXPECT(choice.index >= 0 && choice.index < 5);
        EXPECT_EQ(outs[0], choice.index == 0 ? 1 : UNTOUCHED);
        EXPECT_EQ(outs[1], choice.index == 1 ? 1 : UNTOUCHED);
        EXPECT_EQ(outs[2], choice.index == 2 ? 3 : UNTOUCHED);
        expect_values(source, 1, choice.index > 1);
        expect_values(sink, round, choice.index == 3);
        expect_empty(source);
        expect_empty(sink);
    }
    cml_release(source);
    cml_release(sink);
    cml_release(ivar);
}

enum { BY_SEND, BY_RECEIVE, BY_PUT, BY_CLOSE, WAKER_COUNT };

static void check_waking(size_t capacity, int waker)
{
    IntChan empty = int_chan(capacity);
    IntChan full = full_chan(capacity == CML_UNBOUNDED ? 0 : capacity);
    IntChan closing = int_chan(capacity);
    IntIvar ivar = cml_ivar_new(int);
    int outs[WAKER_COUNT] = {UNTOUCHED, UNTOUCHED, UNTOUCHED, UNTOUCHED};
    Choosing choosing =
        CHOOSING(cml_on_recv(empty, &outs[BY_SEND]), cml_on_send(full, &(int){0}), cml_on_ivar(ivar, &outs[BY_PUT]),
                 cml_on_recv(closing, &outs[BY_CLOSE]), cml_never(), cml_after(AN_HOUR));
    Peer chooser;
    peer_start_blocked(&chooser, make_choice, &choosing);
    EXPECT(!chooser.finished);
    if (waker == BY_SEND)
        EXPECT_OK(cml_send(empty, 5));
    else if (waker == BY_RECEIVE)
        EXPECT_EQ(next_value(full), 0);
    else if (waker == BY_PUT)
        cml_ivar_put(ivar, 6);
    else
        EXPECT_OK(cml_close(closing));
    peer_join(&chooser);
    EXPECT_CHOICE(choosing.outcome, waker, waker == BY_CLOSE ? CML_CLOSED : CML_OK);
    EXPECT_EQ(outs[BY_SEND], waker == BY_SEND ? 5 : UNTOUCHED);
    EXPECT_EQ(outs[BY_PUT], waker == BY_PUT ? 6 : UNTOUCHED);
    EXPECT_EQ(outs[BY_CLOSE], waker == BY_CLOSE ? 0 : UNTOUCHED);
    cml_release(empty);
    cml_release(full);
    cml_release(closing);
    cml_release(ivar);
}

AT_EACH_CAPACITY(ANYWHERE_TEST, e1_a_blocked_choice_takes_the_event_that_becomes_ready)
{
    for (int waker = 0; waker < WAKER_COUNT; waker++)
        check_waking(capacity, waker);
}

static int send_unless_closed(void *transfer)
{
    const int status = transfer_attempt(transfer);
    EXPECT(status == CML_OK || status == CML_CLOSED);
    return status == CML_OK;
}

AT_EACH_CAPACITY(ANYWHERE_TEST, e1_of_senders_that_race_for_one_choice_only_one_is_taken)
{
    enum { RIVALS = 3 };
    for (int round = 0; round < 40; round++) {
        Transfer sends[RIVALS];
        Transfer receives[RIVALS];
        cml_event events[RIVALS];
        Peer peers[RIVALS];
        for (int i = 0; i < RIVALS; i++) {
            sends[i] = sending(int_chan(capacity), i, (Form)(round % PATIENT_FORM_COUNT));
            receives[i] = receiving(sends[i].chan, FORM_CALL);
            events[i] = transfer_event(&receives[i]);
            peer_start(&peers[i], send_unless_closed, &sends[i]);
        }
        const cml_choice choice = cml_choose_n(events, RIVALS);
        EXPECT_OK(choice.result);
        for (int i = 0; i < RIVALS; i++) {
            EXPECT_OK(cml_close(sends[i].chan));
            const int sent = peer_join(&peers[i]);
            EXPECT_EQ(receives[i].value, i == choice.index ? i : UNTOUCHED);
            EXPECT_EQ((i == choice.index) + (cml_try_recv(sends[i].chan, NULL) == CML_OK), sent);
            cml_release(sends[i].chan);
        }
    }
}

/* A chooser is first in line at two channels and both become ready. It takes one, so the thread behind it at the
 * other must be woken in its place. */
static void check_unused_wake_up(size_t capacity, Direction waiting)
{
    Transfer chosen[2];
    Transfer behind[2];
    for (int i = 0; i < 2; i++) {
        chosen[i] = (Transfer){waiting == SEND ? full_chan(capacity) : int_chan(capacity), waiting, FORM_CALL, 0};
        behind[i] = chosen[i];
    }
    Choosing choosing = CHOOSING(transfer_event(&chosen[0]), transfer_event(&chosen[1]));
    Peer chooser;
    Peer followers[2];
    peer_start_blocked(&chooser, make_choice, &choosing);
    for (int i = 0; i < 2; i++)
        peer_start_blocked(&followers[i], transfer_attempt, &behind[i]);
    for (int i = 0; i < 2; i++)
        EXPECT_OK(waiting == SEND ? cml_recv(chosen[i].chan, NULL) : cml_send(chosen[i].chan, 1));
    while (chooser.finished + followers[0].finished + followers[1].finished < 2)
        settle();
    for (int i = 0; i < 2; i++)
        EXPECT_OK(cml_close(chosen[i].chan));
    const int successes =
        (peer_join(&chooser) == CML_OK) + (peer_join(&followers[0]) == CML_OK) + (peer_join(&followers[1]) == CML_OK);
    EXPECT_EQ(successes, 2);
    for (int i = 0; i < 2; i++)
        cml_release(chosen[i].chan);
}

AT_EACH_CAPACITY(ANYWHERE_TEST, e1_a_lost_offer_swallows_no_wake_up)
{
    for (int round = 0; round < 8; round++) {
        check_unused_wake_up(capacity, RECEIVE);
        if (capacity != CML_UNBOUNDED)
            check_unused_wake_up(capacity, SEND);
    }
}

AT_EACH_BUFFER(ONE_WORKER_TEST, e1_a_canceled_waiter_swallows_no_wake_up)
{
    IntChan chan = int_chan(capacity);
    for (Form form = 0; form < PATIENT_FORM_COUNT; form++) {
        Transfer receives[] = {receiving(chan, form), receiving(chan, FORM_CALL)};
        Peer first;
        Peer second;
        peer_start_blocked(&first, transfer_attempt, &receives[0]);
        peer_start_blocked(&second, transfer_attempt, &receives[1]);
        EXPECT_OK(cml_try_send(chan, 1));
        cml_group_cancel(first.group);
        if (peer_join(&first) == CML_OK)
            EXPECT_OK(cml_send(chan, 1));
        EXPECT_OK(peer_join(&second));
        expect_empty(chan);
    }
    cml_release(chan);
}

AT_EACH_CAPACITY(ANYWHERE_TEST, e1_an_event_that_would_fail_is_ready_with_its_failure)
{
    IntChan chan = int_chan(capacity);
    EXPECT_OK(cml_close(chan));
    const cml_event failing[] = {cml_on_recv(chan, NULL), cml_on_send(chan, &(int){1})};
    for (int i = 0; i < COUNT_OF(failing); i++) {
        EXPECT_CHOICE(cml_choose(cml_never(), failing[i], cml_after(AN_HOUR)), 1, CML_CLOSED);
        EXPECT_CHOICE(cml_try_choose(failing[i], cml_never()), 0, CML_CLOSED);
    }
    cml_release(chan);
}

ANYWHERE_TEST(e1_a_choice_of_no_events_is_never_ready)
{
    Choosing nothing = {.events = NULL, .count = 0};
    EXPECT_EQ(cml_within(CML_MS(2), make_choice, &nothing), CML_TIMEOUT);
    EXPECT_CHOICE(nothing.outcome, -1, CML_TIMEOUT);
    EXPECT_CHOICE(cml_try_choose_n(NULL, 0), -1, CML_AGAIN);
    EXPECT_CHOICE(cml_try_choose(cml_never()), -1, CML_AGAIN);
    EXPECT_CHOICE(cml_choose(cml_branch(make_choice, &nothing), cml_always()), 1, CML_OK);
    EXPECT_CHOICE(nothing.outcome, -1, CML_CANCELED);
}

AT_EACH_CAPACITY(ANYWHERE_TEST, e1_a_try_with_nothing_ready_gives_again)
{
    IntChan chan = int_chan(capacity);
    IntIvar ivar = cml_ivar_new(int);
    EXPECT_CHOICE(cml_try_choose(cml_on_recv(chan, NULL), cml_on_ivar(ivar, NULL), cml_after(AN_HOUR),
                                 cml_at(cml_now() + AN_HOUR), cml_never()),
                  -1, CML_AGAIN);
    cml_release(chan);
    cml_release(ivar);
}

/* One value moves between two channels, entering the next before it leaves the last. */
static int move_value(void *arg)
{
    IntChan *chans = arg;
    for (int from = 0;; from = !from) {
        CML_TRY(cml_send(chans[!from], 1));
        CML_TRY(cml_recv(chans[from], NULL));
    }
}

/* A try that looks at each channel once can miss the value at both. The idle events lengthen the gap between looks. */
AT_EACH_BUFFER(ANYWHERE_TEST, e1_a_try_never_gives_again_while_some_event_is_always_ready)
{
    IntChan chans[] = {int_chan(capacity), int_chan(capacity), int_chan(capacity)};
    cml_event events[24];
    for (int i = 0; i < COUNT_OF(events); i++)
        events[i] = cml_on_recv(chans[i < 2 ? i : 2], NULL);
    EXPECT_OK(cml_send(chans[0], 1));
    Peer mover;
    peer_start_blocked(&mover, move_value, chans);
    for (int round = 0; round < 20000; round++) {
        const cml_choice choice = cml_try_choose_n(events, (size_t)COUNT_OF(events));
        EXPECT_OK(choice.result);
        EXPECT_OK(cml_try_send(chans[choice.index], 1));
    }
    for (int i = 0; i < 2; i++)
        EXPECT_OK(cml_close(chans[i]));
    EXPECT_EQ(peer_join(&mover), CML_CLOSED);
    for (int i = 0; i < COUNT_OF(chans); i++)
        cml_release(chans[i]);
}
