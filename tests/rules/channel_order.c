/* C1 under contention: each value once, in order, and no false "empty" or "full". */
#include <stdlib.h>

#include "support/channels.h"

enum { MAX_SENDERS = 4, MAX_RECEIVERS = 4 };

typedef struct {
    int sender;
    int serial;
    int returned[MAX_SENDERS]; /* how many sends of each sender had returned when this one began */
} Message;

typedef struct {
    cml_chan(Message) chan;
    int per_sender;
    atomic_int next_sender;
    atomic_int returned[MAX_SENDERS];
    unsigned char *arrivals; /* plain, so that TSan too sees a value that two receivers got */
} Traffic;

static int send_in_order(void *arg)
{
    Traffic *traffic = arg;
    Message message = {.sender = traffic->next_sender++};
    for (; message.serial < traffic->per_sender; message.serial++) {
        for (int i = 0; i < MAX_SENDERS; i++)
            message.returned[i] = traffic->returned[i];
        EXPECT_OK(cml_send(traffic->chan, message));
        traffic->returned[message.sender]++;
    }
    return CML_OK;
}

static int receive_in_order(void *arg)
{
    Traffic *traffic = arg;
    int overtaken_below[MAX_SENDERS] = {0};
    Message message;
    int status;
    while ((status = cml_recv(traffic->chan, &message)) == CML_OK) {
        /* Its send must not have returned before that of a message already received began. */
        EXPECT(message.serial >= overtaken_below[message.sender]);
        for (int i = 0; i < MAX_SENDERS; i++) {
            if (message.returned[i] > overtaken_below[i])
                overtaken_below[i] = message.returned[i];
        }
        traffic->arrivals[message.sender * traffic->per_sender + message.serial]++;
    }
    return status;
}

static void check_traffic(size_t capacity, int senders, int receivers)
{
    const int total = capacity < 1024 ? 4000 : 60000;
    Traffic traffic = {.chan = cml_chan_new(Message, capacity), .per_sender = total / senders};
    traffic.arrivals = calloc((size_t)total, 1);
    Peer sender_peers[MAX_SENDERS];
    Peer receiver_peers[MAX_RECEIVERS];
    for (int i = 0; i < receivers; i++)
        peer_start(&receiver_peers[i], receive_in_order, &traffic);
    for (int i = 0; i < senders; i++)
        peer_start(&sender_peers[i], send_in_order, &traffic);
    for (int i = 0; i < senders; i++)
        EXPECT_OK(peer_join(&sender_peers[i]));
    EXPECT_OK(cml_close(traffic.chan));
    for (int i = 0; i < receivers; i++)
        EXPECT_EQ(peer_join(&receiver_peers[i]), CML_CLOSED);
    for (int i = 0; i < total; i++)
        EXPECT_EQ(traffic.arrivals[i], 1);
    free(traffic.arrivals);
    cml_release(traffic.chan);
}

AT_EACH_CAPACITY(ANYWHERE_TEST, c1_each_value_comes_out_once_and_in_the_order_sent)
{
    check_traffic(capacity, 1, 1);
    check_traffic(capacity, MAX_SENDERS, 1);
    check_traffic(capacity, 1, MAX_RECEIVERS);
    check_traffic(capacity, MAX_SENDERS, MAX_RECEIVERS);
}

static int put_one_take_one(void *arg)
{
    IntChan chan = arg;
    int balance = 0;
    for (int i = 0; i < 20000; i++) {
        int value = i % 100;
        balance += value;
        EXPECT_OK(cml_try_send(chan, value));
        EXPECT_OK(i % 4 ? cml_try_recv(chan, &value) : cml_try_choose(cml_on_recv(chan, &value)).result);
        balance -= value;
    }
    return balance;
}

/* Each thread has at most one value inside when it sends, and at least one is unclaimed when it receives. */
AT_EACH_BUFFER(ANYWHERE_TEST, c1_a_try_never_reports_empty_or_full_falsely)
{
    Peer peers[7];
    const int count = capacity == 1 ? 1 : COUNT_OF(peers);
    IntChan chan = int_chan(capacity);
    for (int i = 0; i < count; i++)
        peer_start(&peers[i], put_one_take_one, chan);
    int balance = 0;
    for (int i = 0; i < count; i++)
        balance += peer_join(&peers[i]);
    EXPECT_EQ(balance, 0);
    expect_empty(chan);
    cml_release(chan);
}

enum { PARCELS = 2000 };

static int send_parcels(void *arg)
{
    cml_chan(int *) chan = arg;
    for (int i = 0; i < PARCELS; i++) {
        int *parcel = malloc(sizeof *parcel);
        EXPECT(parcel != NULL);
        *parcel = i;
        EXPECT_OK(cml_send(chan, parcel));
    }
    return CML_OK;
}

/* Nothing but the channel orders the two threads, so TSan reports a send that does not publish. */
AT_EACH_CAPACITY(ANYWHERE_TEST, c1_a_receiver_sees_what_was_written_before_the_send)
{
    cml_chan(int *) chan = cml_chan_new(int *, capacity);
    Peer sender;
    peer_start(&sender, send_parcels, chan);
    for (int i = 0; i < PARCELS; i++) {
        int *parcel = NULL;
        EXPECT_OK(cml_recv(chan, &parcel));
        EXPECT_EQ(*parcel, i);
        free(parcel);
    }
    EXPECT_OK(peer_join(&sender));
    cml_release(chan);
}
