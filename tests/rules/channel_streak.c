/* C1, C5 and E1 for a channel that one OS thread has had to itself for long, when another arrives in mid-call. */
#include <unistd.h>

#include "support/channels.h"

enum { STREAK = 20000, VISITS = 6, CALLS_PER_VISIT = 50 };

/* Residents circulate values through a channel until it is closed: a pair of them on a rendezvous, and one alone
 * where there is a buffer. The visitor is a plain pthread. */
typedef struct {
    IntChan chan;
    size_t capacity;
    atomic_int laps;
    atomic_llong balance; /* the sum of the values sent, less those received */
    bool visitor_chooses;
} Circuit;

static int send_counted(Circuit *circuit, int value, Form form)
{
    Transfer send = sending(circuit->chan, value, form);
    CML_TRY(transfer_attempt(&send));
    atomic_fetch_add_explicit(&circuit->balance, value, memory_order_relaxed);
    return CML_OK;
}

static int receive_counted(Circuit *circuit, Form form)
{
    Transfer receive = receiving(circuit->chan, form);
    CML_TRY(transfer_attempt(&receive));
    atomic_fetch_sub_explicit(&circuit->balance, receive.value, memory_order_relaxed);
    return CML_OK;
}

static int keep_sending(void *arg)
{
    Circuit *circuit = arg;
    for (int lap = 1;; lap++) {
        CML_TRY(send_counted(circuit, lap, FORM_CALL));
        if (circuit->capacity > 0)
            CML_TRY(receive_counted(circuit, FORM_CALL));
        atomic_store_explicit(&circuit->laps, lap, memory_order_relaxed);
    }
}

static int keep_receiving(void *circuit)
{
    for (;;)
        CML_TRY(receive_counted(circuit, FORM_CALL));
}

static void await_streak(const Circuit *circuit)
{
    const int goal = circuit->laps + STREAK;
    while (circuit->laps < goal)
        usleep(100);
}

static void *visit(void *arg)
{
    Circuit *circuit = arg;
    const Form form = circuit->visitor_chooses ? FORM_CHOICE : FORM_CALL;
    for (int visits = 0; visits < VISITS; visits++) {
        await_streak(circuit);
        for (int i = 0; i < CALLS_PER_VISIT; i++) {
            EXPECT_OK(send_counted(circuit, -1 - i, form));
            EXPECT_OK(receive_counted(circuit, form));
        }
    }
    await_streak(circuit);
    EXPECT_OK(cml_close(circuit->chan));
    return NULL;
}

static int reside(void *arg)
{
    Circuit *circuit = arg;
    if (circuit->capacity > 0)
        return keep_sending(circuit);
    /* Not a Peer, which might be kept on another worker. */
    CML_TRY(cml_spawn(keep_receiving, circuit));
    return keep_sending(circuit);
}

static void check_visits(size_t capacity, bool in_a_run)
{
    for (int round = 0; round < 2; round++) {
        Circuit circuit = {.chan = int_chan(capacity), .capacity = capacity, .visitor_chooses = round == 1};
        pthread_t visitor;
        EXPECT_EQ(pthread_create(&visitor, NULL, visit, &circuit), 0);
        EXPECT_EQ(in_a_run ? test_run(reside, &circuit) : reside(&circuit), CML_CLOSED);
        EXPECT_EQ(pthread_join(visitor, NULL), 0);
        EXPECT_EQ(keep_receiving(&circuit), CML_CLOSED);
        EXPECT_EQ(circuit.balance, 0);
        cml_release(circuit.chan);
    }
}

AT_EACH_CAPACITY(TEST, c1_a_pthread_joins_a_long_streak_of_green_threads)
{
    check_visits(capacity, true);
}

AT_EACH_BUFFER(SINGLE_TEST, c1_a_pthread_joins_a_long_streak_of_another)
{
    check_visits(capacity, false);
}

static void make_streak(IntChan chan, size_t capacity)
{
    for (int i = 0; i < STREAK; i++) {
        EXPECT_EQ(cml_try_send(chan, i), capacity > 0 ? CML_OK : CML_AGAIN);
        expect_values(chan, i, capacity > 0);
    }
}

enum { EXCHANGED = 300 };

typedef struct {
    IntChan chan;
    size_t capacity;
    IntIvar streak_done;
} Handover;

static int streak_then_send(void *arg)
{
    const Handover *handover = arg;
    make_streak(handover->chan, handover->capacity);
    cml_ivar_put(handover->streak_done, 1);
    for (int i = 0; i < EXCHANGED; i++)
        EXPECT_OK(cml_send(handover->chan, i));
    return CML_OK;
}

/* The peer has ended, and a pthread's storage with it, by the time that the next streak begins. */
AT_EACH_CAPACITY(ANYWHERE_TEST, c1_streaks_pass_between_threads_that_block_and_end)
{
    IntChan chan = int_chan(capacity);
    for (int round = 0; round < 4; round++) {
        Handover handover = {chan, capacity, cml_ivar_new(int)};
        Peer peer;
        peer_start(&peer, streak_then_send, &handover);
        EXPECT_OK(cml_ivar_read(handover.streak_done, NULL));
        for (int i = 0; i < EXCHANGED; i++)
            EXPECT_EQ(next_value(chan), i);
        EXPECT_OK(peer_join(&peer));
        cml_release(handover.streak_done);
        make_streak(chan, capacity);
    }
    cml_release(chan);
}

static int streak_only(void *arg)
{
    const Handover *handover = arg;
    make_streak(handover->chan, handover->capacity);
    return CML_OK;
}

static void *streak_on_pthread(void *handover)
{
    streak_only(handover);
    return NULL;
}

AT_EACH_CAPACITY(TEST, c1_a_channel_outlives_the_os_thread_that_had_it_to_itself)
{
    Handover handover = {.chan = int_chan(capacity), .capacity = capacity};
    for (int round = 0; round < 3; round++) {
        EXPECT_OK(test_run(streak_only, &handover));
        pthread_t thread;
        EXPECT_EQ(pthread_create(&thread, NULL, streak_on_pthread, &handover), 0);
        EXPECT_EQ(pthread_join(thread, NULL), 0);
    }
    expect_empty(handover.chan);
    EXPECT_OK(cml_close(handover.chan));
    cml_release(handover.chan);
}

/* Each of two threads first has a channel to itself, then both choose between the two channels at once. */
typedef struct {
    IntChan own;
    IntChan other;
    size_t capacity;
    IntIvar own_done;
    IntIvar other_done;
    int sent;
    int received;
} Side;

static int streak_then_cross(void *arg)
{
    Side *side = arg;
    make_streak(side->own, side->capacity);
    cml_ivar_put(side->own_done, 1);
    EXPECT_OK(cml_ivar_read(side->other_done, NULL));
    while (side->sent < EXCHANGED || side->received < EXCHANGED) {
        int value = UNTOUCHED;
        const cml_choice choice = cml_choose(side->sent < EXCHANGED ? cml_on_send(side->own, &side->sent) : cml_never(),
                                             cml_on_recv(side->other, &value));
        EXPECT_OK(choice.result);
        if (choice.index == 0)
            side->sent++;
        else
            EXPECT_EQ(value, side->received++);
    }
    return CML_OK;
}

AT_EACH_CAPACITY(ANYWHERE_TEST, e2_two_threads_choose_across_each_others_streaks)
{
    for (int round = 0; round < 3; round++) {
        Side left = {int_chan(capacity), int_chan(capacity), capacity, cml_ivar_new(int), cml_ivar_new(int), 0, 0};
        Side right = {left.other, left.own, capacity, left.other_done, left.own_done, 0, 0};
        Peer peer;
        peer_start(&peer, streak_then_cross, &right);
        EXPECT_OK(streak_then_cross(&left));
        EXPECT_OK(peer_join(&peer));
        cml_release(left.own);
        cml_release(left.other);
        cml_release(left.own_done);
        cml_release(left.other_done);
    }
}
