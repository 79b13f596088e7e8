/* Batches, and a channel's length, capacity and closedness. */
#include <limits.h>
#include <string.h>

#include "waits.h"

enum { LONGEST = 300 };

typedef struct {
    IntChan chan;
    size_t count;
    unsigned way;
    int values[LONGEST];
} Batch;

static Batch batch_from(IntChan chan, int first, size_t count)
{
    Batch batch = {.chan = chan, .count = count};
    for (int i = 0; i < LONGEST; i++)
        batch.values[i] = first + i;
    return batch;
}

static void expect_series(const int *values, int first, int count)
{
    for (int i = 0; i < count; i++)
        EXPECT_EQ(values[i], first + i);
}

static int send_batch(void *arg)
{
    const Batch *batch = arg;
    return (int)cml_send_n(batch->chan, batch->values, batch->count);
}

static int receive_batch(void *arg)
{
    Batch *batch = arg;
    return (int)cml_recv_n(batch->chan, batch->values, batch->count);
}

AT_EACH_BUFFER(ANYWHERE_TEST, a_batch_moves_what_it_can_in_order_and_says_how_many)
{
    IntChan chan = int_chan(capacity);
    int sent = 0;
    int received = 0;
    for (size_t round = 0; round < 400; round++) {
        const size_t room = capacity - (size_t)(sent - received);
        Batch batch = batch_from(chan, sent, 1 + round * 37 % LONGEST);
        ssize_t moved = cml_try_send_n(chan, batch.values, batch.count);
        EXPECT_EQ(moved, room == 0 ? CML_AGAIN : (ssize_t)(room < batch.count ? room : batch.count));
        sent += room == 0 ? 0 : (int)moved;
        const size_t inside = (size_t)(sent - received);
        EXPECT_EQ(cml_chan_length(chan), inside);

        batch = batch_from(chan, -LONGEST, 1 + round * 23 % (LONGEST - 30));
        moved = cml_recv_n(chan, batch.values, batch.count);
        EXPECT_EQ(moved, inside < batch.count ? inside : batch.count);
        expect_series(batch.values, received, (int)moved);
        expect_series(batch.values + moved, (int)moved - LONGEST, LONGEST - (int)moved);
        received += (int)moved;
    }
    expect_values(chan, received, sent - received);
    EXPECT_EQ(cml_try_recv_n(chan, &sent, 1), CML_AGAIN);
    EXPECT_EQ(cml_chan_length(chan), 0);
    cml_release(chan);
}

typedef struct {
    unsigned char bytes[1001];
} Page;

SINGLE_TEST(large_values_arrive_whole)
{
    static Page pages[2][100];
    for (size_t i = 0; i < sizeof pages[0]; i++)
        ((unsigned char *)pages)[i] = (unsigned char)(i % 251);
    const size_t capacities[] = {130, CML_UNBOUNDED, CML_BROADCAST};
    for (int i = 0; i < COUNT_OF(capacities); i++) {
        cml_chan(Page) in = cml_chan_new(Page, capacities[i]);
        cml_chan(Page) out = capacities[i] == CML_BROADCAST ? cml_subscribe(in) : cml_retain(in);
        for (int round = 0; round < 3; round++) {
            memset(pages[1], 0, sizeof pages[1]);
            EXPECT_EQ(cml_send_n(in, pages[0], 100), 100);
            EXPECT_EQ(cml_recv_n(out, pages[1], 100), 100);
            EXPECT(memcmp(pages[0], pages[1], sizeof pages[0]) == 0);
        }
        cml_release(in);
        cml_release(out);
    }
}

AT_EACH_CAPACITY(ONE_WORKER_TEST, a_batch_serves_those_who_wait_first)
{
    IntChan chan = int_chan(capacity);
    Transfer transfers[3];
    Peer peers[3];
    for (int i = 0; i < COUNT_OF(peers); i++) {
        transfers[i] = receiving(chan, (Form)i);
        peer_start_blocked(&peers[i], transfer_attempt, &transfers[i]);
    }
    const int stored = capacity < 5 ? (int)capacity : 5;
    Batch batch = batch_from(chan, 0, 8);
    EXPECT_EQ(send_batch(&batch), 3 + stored);
    join_all(peers, COUNT_OF(peers));
    EXPECT_EQ(transfers[0].value + transfers[1].value + transfers[2].value, 0 + 1 + 2);
    expect_values(chan, 3, stored);
    cml_release(chan);
}

/* The call, the event, and the event inside a branch. */
static int wait_in_some_way(Batch *batch, cml_fn *call, cml_event event)
{
    const cml_event events[] = {cml_branch(call, batch), event, cml_branch(sync_event, &event)};
    return batch->way == 0 ? call(batch) : (int)cml_choose(cml_after(AN_HOUR), events[batch->way - 1]).result;
}

static int await_values(void *arg)
{
    Batch *batch = arg;
    return wait_in_some_way(batch, receive_batch, cml_on_recv_n(batch->chan, batch->values, batch->count));
}

static int await_room(void *arg)
{
    Batch *batch = arg;
    return wait_in_some_way(batch, send_batch, cml_on_send_n(batch->chan, batch->values, batch->count));
}

ONE_WORKER_TEST(a_batch_that_waited_goes_on_with_what_has_come_since)
{
    for (unsigned way = 0; way < 4; way++) {
        IntChan chan = int_chan(7);
        Batch waiting = batch_from(chan, -LONGEST, 20);
        waiting.way = way;
        Peer peer;
        peer_start_blocked(&peer, await_values, &waiting);
        Batch other = batch_from(chan, 0, 5);
        EXPECT_EQ(send_batch(&other), 5);
        EXPECT_EQ(peer_join(&peer), 5);
        expect_series(waiting.values, 0, 5);
        cml_release(chan);

        chan = full_chan(7);
        waiting = batch_from(chan, 7, 20);
        waiting.way = way;
        peer_start_blocked(&peer, await_room, &waiting);
        expect_values(chan, 0, 3);
        EXPECT_EQ(peer_join(&peer), 3);
        expect_values(chan, 3, 7);
        cml_release(chan);
    }
}

AT_EACH_CAPACITY(ANYWHERE_TEST, a_close_ends_a_batch_that_waits)
{
    IntChan chan = int_chan(capacity);
    Batch batches[4];
    Peer peers[4];
    for (int i = 0; i < COUNT_OF(peers); i++) {
        batches[i] = batch_from(chan, 1, 3);
        batches[i].way = (unsigned)i;
        peer_start_blocked(&peers[i], await_values, &batches[i]);
    }
    EXPECT(!cml_chan_is_closed(chan));
    EXPECT_OK(cml_close(chan));
    EXPECT(cml_chan_is_closed(chan));
    EXPECT_EQ(cml_chan_capacity(chan), capacity);
    for (int i = 0; i < COUNT_OF(peers); i++) {
        EXPECT_EQ(peer_join(&peers[i]), CML_CLOSED);
        EXPECT_EQ(batches[i].values[0], 0);
        EXPECT_EQ(await_room(&batches[i]), CML_CLOSED);
    }
    EXPECT_EQ(cml_chan_length(chan), 0);
    cml_release(chan);
}

static int send_whole_batch(void *arg)
{
    Batch *batch = arg;
    return cml_send_all(batch->chan, batch->values, batch->count, &batch->count);
}

ONE_WORKER_TEST(send_all_says_how_far_it_got)
{
    for (int by_close = 0; by_close < 2; by_close++) {
        IntChan chan = int_chan(7);
        Batch batch = batch_from(chan, 0, 20);
        Peer sender;
        peer_start_blocked(&sender, send_whole_batch, &batch);
        expect_values(chan, 0, 2);
        settle();
        if (by_close)
            EXPECT_OK(cml_close(chan));
        EXPECT_EQ(by_close ? peer_join(&sender) : cancel_and_join(&sender), by_close ? CML_CLOSED : CML_CANCELED);
        EXPECT_EQ(batch.count, 9);
        EXPECT_EQ(cml_recv_n(chan, batch.values, 20), 7);
        expect_series(batch.values, 2, 7);
        cml_release(chan);
    }
}

GREEN_TEST(an_interrupted_or_losing_batch_moves_nothing)
{
    IntChan chan = int_chan(7);
    Batch batch = batch_from(chan, 0, 3);
    EXPECT_EQ(send_batch(&batch), 3);
    expect_interruptible(send_batch, &batch);
    expect_interruptible(receive_batch, &batch);
    EXPECT_CHOICE(cml_choose_first(cml_always(), cml_on_send_n(chan, batch.values, 3),
                                   cml_on_recv_n(chan, batch.values, 3), cml_branch(send_whole_batch, &batch)),
                  0, CML_OK);
    EXPECT_EQ(batch.count, 0);
    expect_values(chan, 0, 3);
    expect_empty(chan);
    cml_release(chan);
}

SINGLE_TEST(bad_arguments_are_refused_and_an_empty_batch_is_not)
{
    IntChan chan = int_chan(0);
    IntChan none = NULL;
    int *nowhere = NULL;
    int value = 0;
    size_t sent = 1;
    EXPECT_EQ(cml_send_n(none, &value, 1), -EINVAL);
    EXPECT_EQ(cml_try_send_n(chan, nowhere, 1), -EINVAL);
    EXPECT_EQ(cml_recv_n(chan, NULL, 1), -EINVAL);
    EXPECT_EQ(cml_try_recv_n(chan, &value, SSIZE_MAX / 2), -EINVAL);
    EXPECT_EQ(cml_sync(cml_on_recv_n(chan, &value, SIZE_MAX)), -EINVAL);
    EXPECT_EQ(cml_sync(cml_on_send_n(none, &value, 1)), -EINVAL);
    EXPECT_EQ(cml_send_all(none, &value, 1, &sent), -EINVAL);
    EXPECT_EQ(sent, 0);
    EXPECT_EQ(cml_send_n(chan, nowhere, 0), 0);
    EXPECT_EQ(cml_try_recv_n(chan, &value, 0), 0);
    EXPECT_EQ(cml_sync(cml_on_recv_n(chan, &value, 0)), 0);
    EXPECT_OK(cml_send_all(chan, &value, 0, NULL));
    EXPECT(cml_chan_length(none) == 0 && cml_chan_capacity(none) == 0 && cml_chan_is_closed(none));
    cml_release(chan);
}

TEST(the_deadlock_report_names_the_channel_of_a_batch_event)
{
    Batch batch = batch_from(cml_chan_new(int, 1), 0, 2);
    cml_event event = cml_on_recv_n(batch.chan, batch.values, 2);
    EXPECT_STUCK(sync_event, &event, "waits to receive from the channel of int");
    cml_release(batch.chan);
}

AT_EACH_BUFFER(ANYWHERE_TEST, c7_the_receiver_of_a_whole_batch_may_free_the_channel)
{
    for (int round = 0; round < 60; round++) {
        IntChan chan = int_chan(capacity);
        Batch batch = batch_from(chan, 0, 20);
        Peer sender;
        peer_start(&sender, send_whole_batch, &batch);
        for (int i = 0; i < 20; i++)
            EXPECT_EQ(next_value(chan), i);
        cml_release(chan);
        EXPECT_OK(peer_join(&sender));
    }
}

/* Senders and receivers mix batches of all lengths with single calls, and often give up. */

enum { PAIRS = 3, MOST_EACH = 40000 };

typedef struct {
    IntChan in, out;
    int each;
    atomic_int senders;
    atomic_char seen[PAIRS][MOST_EACH];
} Traffic;

static int send_mixed(void *arg)
{
    Traffic *traffic = arg;
    const int first = traffic->senders++ * MOST_EACH;
    for (int sent = 0, round = 0; sent < traffic->each; round++) {
        const int length = round % 5 == 0 ? 1 : 1 + round * 31 % LONGEST;
        Batch batch = batch_from(traffic->in, first + sent,
                                 (size_t)(length < traffic->each - sent ? length : traffic->each - sent));
        const ssize_t moved =
            round % 3 ? send_batch(&batch)
                      : sync_doggedly(cml_on_send_n(batch.chan, batch.values, batch.count), (unsigned)round);
        EXPECT(moved > 0 && (size_t)moved <= batch.count);
        sent += (int)moved;
    }
    return CML_OK;
}

static int receive_mixed(void *arg)
{
    Traffic *traffic = arg;
    int next[PAIRS] = {0};
    int values[LONGEST];
    for (unsigned round = 0;; round++) {
        const size_t count = round % 4 == 0 ? 1 : 1 + round * 29 % LONGEST;
        const ssize_t moved = round % 3 ? cml_recv_n(traffic->out, values, count)
                                        : sync_doggedly(cml_on_recv_n(traffic->out, values, count), round);
        if (moved == CML_CLOSED)
            return CML_OK;
        EXPECT(moved > 0 && (size_t)moved <= count);
        EXPECT(cml_chan_length(traffic->out) <= (size_t)(PAIRS * traffic->each));
        for (ssize_t i = 0; i < moved; i++) {
            const int sender = values[i] / MOST_EACH;
            const int place = values[i] % MOST_EACH;
            EXPECT(place >= next[sender]);
            next[sender] = place + 1;
            traffic->seen[sender][place]++;
        }
    }
}

static void check_traffic(IntChan in, IntChan out)
{
    static Traffic traffic;
    traffic.in = in;
    traffic.out = out;
    traffic.each = cml_chan_capacity(in) < LONGEST ? MOST_EACH / 40 : MOST_EACH;
    Peer receivers[PAIRS];
    Peer senders[PAIRS];
    start_all(receivers, PAIRS, receive_mixed, &traffic);
    start_all(senders, PAIRS, send_mixed, &traffic);
    join_all(senders, PAIRS);
    EXPECT_OK(cml_close(in));
    join_all(receivers, PAIRS);
    for (int sender = 0; sender < PAIRS; sender++)
        for (int place = 0; place < traffic.each; place++)
            EXPECT_EQ(traffic.seen[sender][place], 1);
    EXPECT_EQ(cml_chan_length(out), 0);
    cml_release(in);
    cml_release(out);
}

AT_EACH_CAPACITY(ANYWHERE_TEST, racing_batches_deliver_each_value_once_and_in_order)
{
    IntChan chan = int_chan(capacity);
    check_traffic(chan, cml_retain(chan));
}

AT_EACH_BUFFER(ANYWHERE_TEST, racing_batches_do_so_on_a_broadcast)
{
    IntChan chan = cml_broadcast_new(int, capacity);
    check_traffic(chan, cml_subscribe(chan));
}

static int send_until_closed(void *arg)
{
    Batch *batch = arg;
    int total = 0;
    for (int moved = 0; total < 20000 && (moved = send_batch(batch)) > 0;)
        total += moved;
    return total;
}

AT_EACH_BUFFER(ANYWHERE_TEST, a_close_that_races_batches_loses_nothing)
{
    for (int round = 0; round < 20; round++) {
        Batch batch = batch_from(int_chan(capacity), 0, 100);
        Batch inbox = batch_from(batch.chan, 0, 70);
        Peer senders[2];
        start_all(senders, COUNT_OF(senders), send_until_closed, &batch);
        int received = receive_batch(&inbox);
        EXPECT_OK(cml_close(batch.chan));
        for (int moved = 0; (moved = receive_batch(&inbox)) != CML_CLOSED;)
            received += moved;
        EXPECT_EQ(peer_join(&senders[0]) + peer_join(&senders[1]), received);
        cml_release(batch.chan);
    }
}
