/* The order in which waiters are served, and in which a choice takes its events. */
#include <unistd.h>

#include "support/net.h"

enum { WAITERS = 12 };

AT_EACH_BUFFER(ONE_WORKER_TEST, c3_the_receivers_of_a_buffer_are_served_in_order)
{
    IntChan chan = int_chan(capacity);
    Transfer transfers[WAITERS];
    Peer peers[WAITERS];
    for (int i = 0; i < WAITERS; i++) {
        transfers[i] = receiving(chan, (Form)(i % PATIENT_FORM_COUNT));
        peer_start_blocked(&peers[i], transfer_attempt, &transfers[i]);
    }
    for (int i = 0; i < WAITERS; i++)
        EXPECT_OK(cml_try_send(chan, i));
    for (int i = 0; i < WAITERS; i++) {
        EXPECT_OK(peer_join(&peers[i]));
        EXPECT_EQ(transfers[i].value, i);
    }
    cml_release(chan);
}

AT_EACH_BOUND(ONE_WORKER_TEST, c3_the_senders_to_a_buffer_are_served_in_order)
{
    IntChan chan = full_chan(capacity);
    Transfer transfers[WAITERS];
    Peer peers[WAITERS];
    for (int i = 0; i < WAITERS; i++) {
        transfers[i] = sending(chan, (int)capacity + i, (Form)(i % PATIENT_FORM_COUNT));
        peer_start_blocked(&peers[i], transfer_attempt, &transfers[i]);
    }
    expect_values(chan, 0, (int)capacity + WAITERS);
    for (int i = 0; i < WAITERS; i++)
        EXPECT_OK(peer_join(&peers[i]));
    cml_release(chan);
}

LINK_TEST(a_choice_in_order_sees_a_descriptor_of_which_the_run_has_not_heard)
{
    IntChan chan = int_chan(1);
    char byte = 0;
    const cml_event reading = cml_on_read(link.reader, &byte, 1);
    for (int way = 0; way < 3; way++) {
        EXPECT_BLOCKS(reading);
        (void)cml_try_send(chan, 1);
        EXPECT_EQ(write(cml_io_fd(link.writer), "x", 1), 1);
        Choosing inner = CHOOSING(reading);
        const cml_event first = way == 2 ? cml_branch(make_choice, &inner) : reading;
        EXPECT_CHOICE(way == 1 ? cml_try_choose_first(first, cml_on_recv(chan, NULL))
                               : cml_choose_first(first, cml_on_recv(chan, NULL)),
                      0, 1);
    }
    cml_release(chan);
}
