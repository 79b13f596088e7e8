/* C1: when sends and receives block, and what they carry. */
#include <stdalign.h>
#include <string.h>

#include "support/channels.h"

AT_EACH_FINITE_CAPACITY(ANYWHERE_TEST, c1_a_full_channel_refuses_every_impatient_send)
{
    IntChan chan = full_chan(capacity);
    for (Form form = PATIENT_FORM_COUNT; form < FORM_COUNT; form++) {
        Transfer send = sending(chan, -1, form);
        EXPECT_EQ(transfer_attempt(&send), CML_AGAIN);
    }
    expect_values(chan, 0, (int)capacity);
    expect_empty(chan);
    cml_release(chan);
}

AT_EACH_FINITE_CAPACITY(ANYWHERE_TEST, c1_every_form_of_receive_frees_every_form_of_blocked_send)
{
    const int last = (int)capacity;
    for (Form blocked = 0; blocked < PATIENT_FORM_COUNT; blocked++) {
        for (Form waking = 0; waking < FORM_COUNT; waking++) {
            IntChan chan = full_chan(capacity);
            Transfer send = sending(chan, last, blocked);
            Peer sender;
            peer_start_blocked(&sender, transfer_complete, &send);
            EXPECT(!sender.finished);

            Transfer receive = receiving(chan, waking);
            EXPECT_OK(transfer_complete(&receive));
            EXPECT_EQ(receive.value, 0);
            EXPECT_OK(peer_join(&sender));
            expect_values(chan, 1, last);
            expect_empty(chan);
            cml_release(chan);
        }
    }
}

AT_EACH_CAPACITY(ANYWHERE_TEST, c1_every_form_of_send_wakes_every_form_of_blocked_receive)
{
    IntChan chan = int_chan(capacity);
    int value = 0;
    for (Form blocked = 0; blocked < PATIENT_FORM_COUNT; blocked++) {
        for (Form waking = 0; waking < FORM_COUNT; waking++) {
            Transfer receive = receiving(chan, blocked);
            Peer receiver;
            peer_start_blocked(&receiver, transfer_complete, &receive);
            EXPECT(!receiver.finished);

            Transfer send = sending(chan, ++value, waking);
            EXPECT_OK(transfer_complete(&send));
            EXPECT_OK(peer_join(&receiver));
            EXPECT_EQ(receive.value, value);
            expect_empty(chan);
        }
    }
    cml_release(chan);
}

AT_EACH_BOUND(ANYWHERE_TEST, c1_one_receive_makes_room_for_one_send_all_around_the_buffer)
{
    const int length = (int)capacity;
    IntChan chan = full_chan(capacity);
    for (int oldest = 0; oldest < 5000; oldest++) {
        EXPECT_EQ(cml_try_send(chan, -1), CML_AGAIN);
        EXPECT_EQ(next_value(chan), oldest);
        EXPECT_OK(cml_send(chan, oldest + length));
    }
    expect_values(chan, 5000, length);
    expect_empty(chan);
    cml_release(chan);
}

ANYWHERE_TEST(c1_a_capacity_is_never_rounded)
{
    for (size_t capacity = 0; capacity <= 130; capacity++) {
        IntChan chan = full_chan(capacity);
        EXPECT_EQ(cml_try_send(chan, -1), CML_AGAIN);
        expect_values(chan, 0, (int)capacity);
        cml_release(chan);
    }
}

ANYWHERE_TEST(c1_an_unbounded_send_never_blocks)
{
    enum { PAIRS = 150000 };
    IntChan chan = int_chan(CML_UNBOUNDED);
    for (int i = 0; i < PAIRS; i++) {
        EXPECT_OK(cml_send(chan, 2 * i));
        EXPECT_OK(cml_try_send(chan, 2 * i + 1));
    }
    expect_values(chan, 0, 2 * PAIRS);
    expect_empty(chan);
    cml_release(chan);
}

/* Lengths that keep changing empty the channel at every position within its storage. */
ANYWHERE_TEST(c1_an_unbounded_channel_keeps_order_as_it_grows_and_empties)
{
    IntChan chan = int_chan(CML_UNBOUNDED);
    int next = 0;
    for (int length = 1; length <= 600; length++) {
        for (int i = 0; i < length; i++)
            EXPECT_OK(cml_send(chan, next++));
        expect_values(chan, next - length, length);
        expect_empty(chan);
    }
    cml_release(chan);
}

static void serve_crowd(IntChan chan, Direction direction)
{
    enum { CROWD = 40 };
    Peer peers[CROWD];
    Transfer transfers[CROWD];
    for (int i = 0; i < CROWD; i++) {
        const Form form = (Form)(i % PATIENT_FORM_COUNT);
        transfers[i] = direction == SEND ? sending(chan, i, form) : receiving(chan, form);
        peer_start(&peers[i], transfer_complete, &transfers[i]);
    }
    settle();
    int values[CROWD];
    for (int i = 0; i < CROWD; i++) {
        if (direction == SEND)
            values[i] = next_value(chan);
        else
            EXPECT_OK(cml_send(chan, i));
    }
    uint64_t seen = 0;
    for (int i = 0; i < CROWD; i++) {
        EXPECT_OK(peer_join(&peers[i]));
        const int value = direction == SEND ? values[i] : transfers[i].value;
        EXPECT(value >= 0 && value < CROWD);
        seen |= UINT64_C(1) << value;
    }
    EXPECT_EQ(seen, (UINT64_C(1) << CROWD) - 1);
    expect_empty(chan);
}

AT_EACH_CAPACITY(ANYWHERE_TEST, c1_a_crowd_of_waiters_is_served_once_each)
{
    IntChan chan = int_chan(capacity);
    serve_crowd(chan, RECEIVE);
    serve_crowd(chan, SEND);
    cml_release(chan);
}

/* Values of every size */

enum { SIZED_VALUES = 70, FENCE = 0xA5 };

static void fill_pattern(unsigned char *bytes, size_t size, int serial)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)(i * 7 + (size_t)serial * 13 + 1);
}

/* The value stands between fences at an odd address, so a copy that is too long or assumes alignment shows. */
#define DEFINE_SIZE_CHECK(size)                                                                     \
    typedef struct {                                                                                \
        unsigned char bytes[size];                                                                  \
    } Bytes##size;                                                                                  \
                                                                                                    \
    static int send_##size(void *arg)                                                               \
    {                                                                                               \
        cml_chan(Bytes##size) chan = arg;                                                           \
        for (int i = 0; i < SIZED_VALUES; i++) {                                                    \
            Bytes##size value;                                                                      \
            fill_pattern(value.bytes, size, i);                                                     \
            EXPECT_OK(i % 3 ? cml_send(chan, value) : cml_sync(cml_on_send(chan, &value)));         \
        }                                                                                           \
        return cml_close(chan);                                                                     \
    }                                                                                               \
                                                                                                    \
    static void check_##size(size_t capacity)                                                       \
    {                                                                                               \
        cml_chan(Bytes##size) chan = cml_chan_new(Bytes##size, capacity);                           \
        Peer sender;                                                                                \
        peer_start(&sender, send_##size, chan);                                                     \
        for (int i = 0; i <= SIZED_VALUES; i++) {                                                   \
            struct {                                                                                \
                alignas(8) unsigned char before;                                                    \
                Bytes##size value;                                                                  \
                unsigned char after;                                                                \
            } out;                                                                                  \
            memset(&out, FENCE, sizeof out);                                                        \
            Bytes##size expected = {{0}};                                                           \
            if (i < SIZED_VALUES)                                                                   \
                fill_pattern(expected.bytes, size, i);                                              \
            EXPECT_EQ(i % 2 ? cml_recv(chan, &out.value) : cml_sync(cml_on_recv(chan, &out.value)), \
                      i < SIZED_VALUES ? CML_OK : CML_CLOSED);                                      \
            EXPECT(memcmp(out.value.bytes, expected.bytes, size) == 0);                             \
            EXPECT(out.before == FENCE && out.after == FENCE);                                      \
        }                                                                                           \
        EXPECT_OK(peer_join(&sender));                                                              \
        cml_release(chan);                                                                          \
    }

#define FOR_EACH_SIZE(X) X(1) X(2) X(3) X(4) X(7) X(8) X(9) X(16) X(17) X(33) X(64) X(255) X(4099) X(20001)
FOR_EACH_SIZE(DEFINE_SIZE_CHECK)

AT_EACH_CAPACITY(ANYWHERE_TEST, c1_values_of_any_size_arrive_whole)
{
#define CHECK_SIZE(size) check_##size(capacity);
    FOR_EACH_SIZE(CHECK_SIZE)
}

static int aligned_drops;

static void drop_aligned(void *value)
{
    EXPECT_EQ((uintptr_t)value % alignof(long double), 0);
    EXPECT(*(const long double *)value == 1.5L);
    aligned_drops++;
}

static int send_long_double(void *arg)
{
    cml_chan(long double) chan = arg;
    return cml_send(chan, 1.5L);
}

AT_EACH_CAPACITY(ANYWHERE_TEST, c1_a_dropped_value_is_aligned_for_its_type)
{
    cml_chan(long double) chan = cml_chan_new_drop(long double, capacity, drop_aligned);
    Peer sender;
    peer_start(&sender, send_long_double, chan);
    EXPECT_OK(cml_recv(chan, NULL));
    EXPECT_OK(peer_join(&sender));
    int sent = 1;
    while (sent < 6 && cml_try_send(chan, 1.5L) == CML_OK)
        sent++;
    cml_release(chan);
    EXPECT_EQ(aligned_drops, sent);
}
