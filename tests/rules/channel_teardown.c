/* C7: whoever sees a call's effect may free the object at once. A late touch shows under ASan; without it
 * it corrupts the next round's object, which takes the same memory. */
#include "support/channels.h"

enum { ROUNDS = 300 };

/* A peer that calls fn on each object that it is given, and holds no reference of its own. */
typedef struct {
    cml_chan(void *) objects;
    cml_fn *fn;
    Peer peer;
} Caller;

static int call_on_each(void *arg)
{
    const Caller *caller = arg;
    void *object = NULL;
    while (cml_recv(caller->objects, &object) == CML_OK)
        EXPECT_OK(caller->fn(object));
    return CML_OK;
}

static void caller_start(Caller *caller, cml_fn *fn)
{
    caller->objects = cml_chan_new(void *, 1);
    caller->fn = fn;
    peer_start(&caller->peer, call_on_each, caller);
}

static void caller_give(const Caller *caller, void *object)
{
    EXPECT_OK(cml_send(caller->objects, object));
}

static void caller_join(Caller *caller)
{
    EXPECT_OK(cml_close(caller->objects));
    EXPECT_OK(peer_join(&caller->peer));
    cml_release(caller->objects);
}

/* Polling first sees the effect sooner than a wake-up does, while the other call is still under way. */
static ssize_t watch(cml_event event, int round)
{
    for (int polls = round % 2 ? 200 : 0; polls > 0; polls--) {
        const cml_choice choice = cml_try_choose(event);
        if (choice.index == 0)
            return choice.result;
    }
    return cml_sync(event);
}

static int send_seven(void *chan)
{
    static int turn;
    Transfer send = sending(chan, 7, (Form)(turn++ % PATIENT_FORM_COUNT));
    return transfer_attempt(&send);
}

AT_EACH_CAPACITY(ANYWHERE_TEST, c7_a_receiver_may_free_the_channel_under_the_send)
{
    Caller sender;
    caller_start(&sender, send_seven);
    for (int round = 0; round < ROUNDS; round++) {
        IntChan chan = int_chan(capacity);
        caller_give(&sender, chan);
        int value = UNTOUCHED;
        EXPECT_OK(watch(cml_on_recv(chan, &value), round));
        cml_release(chan);
        EXPECT_EQ(value, 7);
    }
    caller_join(&sender);
}

static int receive_seven(void *chan)
{
    static int turn;
    Transfer receive = receiving(chan, (Form)(turn++ % PATIENT_FORM_COUNT));
    CML_TRY(transfer_attempt(&receive));
    EXPECT_EQ(receive.value, 7);
    return CML_OK;
}

ANYWHERE_TEST(c7_a_sender_may_free_a_rendezvous_under_the_receive)
{
    Caller receiver;
    caller_start(&receiver, receive_seven);
    for (int round = 0; round < ROUNDS; round++) {
        IntChan chan = int_chan(0);
        caller_give(&receiver, chan);
        EXPECT_OK(watch(cml_on_send(chan, &(int){7}), round));
        cml_release(chan);
    }
    caller_join(&receiver);
}

static int choose_among_repeats(void *chan)
{
    const cml_event receive = cml_on_recv((IntChan)chan, NULL);
    return (int)cml_choose(receive, receive, cml_never(), receive).result;
}

static void expect_seven(void *value)
{
    EXPECT_EQ(*(const int *)value, 7);
}

/* The receiver still has offers on the channel to withdraw, and the value to drop. */
ANYWHERE_TEST(c7_a_sender_may_free_a_rendezvous_under_a_choice_that_names_it_thrice)
{
    Caller receiver;
    caller_start(&receiver, choose_among_repeats);
    for (int round = 0; round < ROUNDS; round++) {
        IntChan chan = cml_chan_new_drop(int, 0, round % 3 ? NULL : expect_seven);
        caller_give(&receiver, chan);
        EXPECT_OK(watch(cml_on_send(chan, &(int){7}), round));
        cml_release(chan);
    }
    caller_join(&receiver);
}

static int close_chan(void *chan)
{
    return cml_close((IntChan)chan);
}

AT_EACH_CAPACITY(ANYWHERE_TEST, c7_whoever_sees_a_close_may_free_the_channel_under_it)
{
    Caller closer;
    caller_start(&closer, close_chan);
    for (int round = 0; round < ROUNDS; round++) {
        const bool as_sender = capacity < 1024 && round % 4 >= 2;
        IntChan chan = as_sender ? full_chan(capacity) : int_chan(capacity);
        caller_give(&closer, chan);
        EXPECT_EQ(watch(as_sender ? cml_on_send(chan, &round) : cml_on_recv(chan, NULL), round), CML_CLOSED);
        cml_release(chan);
    }
    caller_join(&closer);
}

static int put_seven(void *ivar)
{
    cml_ivar_put((IntIvar)ivar, 7);
    return CML_OK;
}

ANYWHERE_TEST(c7_a_reader_may_free_the_ivar_under_the_put)
{
    Caller writer;
    caller_start(&writer, put_seven);
    for (int round = 0; round < ROUNDS; round++) {
        IntIvar ivar = cml_ivar_new(int);
        caller_give(&writer, ivar);
        int value = UNTOUCHED;
        EXPECT_OK(watch(cml_on_ivar(ivar, &value), round));
        cml_release(ivar);
        EXPECT_EQ(value, 7);
    }
    caller_join(&writer);
}

GREEN_TEST(c7_a_waiter_may_free_the_group_under_its_members_end)
{
    int error = -EIO;
    for (int round = 0; round < ROUNDS; round++) {
        cml_group *group = cml_group_new(CML_INDEPENDENT);
        for (int i = 0; i <= round % 5; i++)
            EXPECT_OK(cml_group_spawn(group, give_result, &error));
        EXPECT_EQ(round % 3 ? watch(cml_on_group(group), round) : cml_group_wait(group), error);
        cml_release(group);
    }
}

/* Each party holds a reference of its own, and any of them may turn out to be the last. */

static atomic_int values_inside;

static void count_drop(void *value)
{
    EXPECT_EQ(*(const int *)value, 7);
    atomic_fetch_sub_explicit(&values_inside, 1, memory_order_relaxed);
}

static int send_burst_and_release(void *arg)
{
    IntChan chan = arg;
    for (int i = 0; i < 70 && cml_try_send(chan, 7) == CML_OK; i++)
        atomic_fetch_add_explicit(&values_inside, 1, memory_order_relaxed);
    cml_release(chan);
    return CML_OK;
}

AT_EACH_BUFFER(ANYWHERE_TEST, c7_first_sends_race_the_close_and_the_last_release)
{
    Caller senders[2];
    for (int i = 0; i < COUNT_OF(senders); i++)
        caller_start(&senders[i], send_burst_and_release);
    for (int round = 0; round < ROUNDS; round++) {
        IntChan chan = cml_chan_new_drop(int, capacity, count_drop);
        for (int i = 0; i < COUNT_OF(senders); i++)
            caller_give(&senders[i], cml_retain(chan));
        if (round % 3 > 0)
            EXPECT_OK(watch(cml_on_recv(chan, NULL), round));
        if (round % 5 > 0)
            EXPECT_OK(cml_close(chan));
        cml_release(chan);
    }
    for (int i = 0; i < COUNT_OF(senders); i++)
        caller_join(&senders[i]);
    EXPECT_EQ(values_inside, 0);
}
