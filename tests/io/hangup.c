/* cml_on_hangup. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

#ifdef SYS_poll
enum { POLL_CALL = SYS_poll };
#else
enum { POLL_CALL = SYS_ppoll };
#endif

LINK_TEST(a_hangup_wakes_every_waiter_and_leaves_the_input)
{
    const cml_event hangup = cml_on_hangup(link.reader);
    write_text(link.writer, "unread");
    EXPECT_BLOCKS(hangup);
    Peer waiters[3];
    for (int i = 0; i < COUNT_OF(waiters); i++)
        start_waiting(&waiters[i], &hangup);
    EXPECT_OK(cml_close(link.writer));
    for (int i = 0; i < COUNT_OF(waiters); i++)
        EXPECT_OK(peer_join(&waiters[i]));
    expect_text(link.reader, "unread");
    expect_end(link.reader);
    EXPECT_OK(cml_sync(hangup));
}

LINK_TEST(a_hangup_that_came_before_the_first_wait_counts)
{
    write_text(link.writer, "unread");
    EXPECT_OK(cml_close(link.writer));
    EXPECT_OK(cml_sync(cml_on_hangup(link.reader)));
    EXPECT_OK(win_against_always(cml_on_hangup(link.reader)));
}

LINK_TEST(a_writer_learns_that_its_reader_has_gone)
{
    const cml_event hangup = cml_on_hangup(link.writer);
    write_text(link.writer, "unread, so TCP resets");
    Peer waiter;
    start_waiting(&waiter, &hangup);
    EXPECT_OK(cml_close(link.reader));
    EXPECT_OK(peer_join(&waiter));
}

LINK_TEST(another_thread_may_read_during_the_wait_for_a_hangup)
{
    enum { SIZE = 300000 };
    const cml_event hangup = cml_on_hangup(link.reader);
    Peer waiter;
    Peer reader;
    start_waiting(&waiter, &hangup);
    peer_start(&reader, read_pattern, link.reader);
    EXPECT_OK(cml_write_all(link.writer, pattern_new(SIZE), SIZE, NULL));
    EXPECT(!waiter.finished);
    EXPECT_OK(cml_close(link.writer));
    EXPECT_OK(peer_join(&waiter));
    EXPECT_EQ(peer_join(&reader), SIZE);
}

GREEN_TEST(a_half_close_is_a_hangup_for_the_peer_alone)
{
    for (LinkKind kind = LINK_TCP; kind <= LINK_UNIX; kind++) {
        const Link link = link_new(kind);
        EXPECT_OK(cml_io_shutdown(link.writer, SHUT_WR));
        EXPECT_OK(cml_sync(cml_on_hangup(link.reader)));
        EXPECT_BLOCKS(cml_on_hangup(link.writer));
    }
}

GREEN_TEST(e1_a_try_and_a_choice_in_order_ask_the_kernel_about_a_hangup)
{
    const Link link = link_new(LINK_UNIX);
    const cml_event hangup = cml_on_hangup(link.reader);
    EXPECT_BLOCKS(hangup);
    EXPECT_CHOICE(cml_choose_first(hangup, cml_always()), 1, CML_OK);
    EXPECT_OK(cml_close(link.writer));
    EXPECT_CHOICE(cml_choose_first(hangup, cml_always()), 0, CML_OK);
    EXPECT_CHOICE(cml_try_choose(hangup), 0, CML_OK);
}

GREEN_TEST(a_terminal_hangs_up_when_its_master_closes)
{
    cml_io *master = adopted(posix_openpt(O_RDWR | O_NOCTTY));
    EXPECT_EQ(unlockpt(cml_io_fd(master)), 0);
    const cml_event hangup = cml_on_hangup(adopted(open(ptsname(cml_io_fd(master)), O_RDWR | O_NOCTTY)));
    write_text(master, "unread\n");
    EXPECT_BLOCKS(hangup);
    EXPECT_OK(cml_close(master));
    EXPECT_OK(cml_sync(hangup));
}

GREEN_TEST(d1_a_close_ends_the_wait_for_a_hangup_even_on_a_file)
{
    cml_io *const quiet[] = {link_new(LINK_TCP).reader, listener_new(), adopted(open("/dev/null", O_RDONLY))};
    for (int i = 0; i < COUNT_OF(quiet); i++) {
        const cml_event hangup = cml_on_hangup(quiet[i]);
        EXPECT_BLOCKS(hangup);
        Peer waiter;
        start_waiting(&waiter, &hangup);
        EXPECT_OK(cml_close(quiet[i]));
        EXPECT_EQ(peer_join(&waiter), CML_CLOSED);
        EXPECT_EQ(cml_sync(hangup), CML_CLOSED);
    }
    EXPECT_EQ(cml_sync(cml_on_hangup(NULL)), -EINVAL);
}

GREEN_TEST(k1_a_canceled_thread_gets_no_hangup)
{
    const Link link = link_new(LINK_PIPE);
    EXPECT_OK(cml_close(link.writer));
    cml_event hangup = cml_on_hangup(link.reader);
    EXPECT_EQ(call_interrupted(CML_CANCELED, sync_event, &hangup), CML_CANCELED);
}

static int wait_beside_input(void *unused)
{
    (void)unused;
    const Link link = link_new(LINK_TCP);
    const cml_event hangup = cml_on_hangup(link.reader);
    Peer waiter;
    start_waiting(&waiter, &hangup);
    fail_system_call(POLL_CALL, EDOM);
    for (int i = 0; i < 5; i++) {
        write_text(link.writer, "unread");
        let_others_run();
    }
    cml_group_cancel(waiter.group);
    EXPECT_EQ(peer_join(&waiter), CML_CANCELED);
    return CML_OK;
}

/* A waiter that looked again would call poll, and return that call's error. */
SINGLE_TEST(input_does_not_wake_the_wait_for_a_hangup)
{
    EXPECT_OK(cml_run(wait_beside_input, NULL, &(cml_options){.workers = 1}));
}
