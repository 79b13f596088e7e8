/* cml_on_readable and cml_on_writable, on descriptors that the test owns. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

GREEN_TEST(readable_stays_ready_and_consumes_nothing)
{
    int fds[2];
    EXPECT_EQ(pipe(fds), 0);
    EXPECT_BLOCKS(cml_on_readable(fds[0]));
    EXPECT_EQ(write(fds[1], "x", 1), 1);
    EXPECT(is_ready(cml_on_readable(fds[0])));
    EXPECT_OK(cml_sync(cml_on_readable(fds[0])));
    EXPECT_EQ(read(fds[0], &(char){0}, 1), 1);
    EXPECT_BLOCKS(cml_on_readable(fds[0]));
    EXPECT_EQ(fcntl(fds[0], F_GETFL) & O_NONBLOCK, 0);
    close(fds[1]);
    EXPECT_OK(cml_sync(cml_on_readable(fds[0])));
}

GREEN_TEST(every_waiter_on_one_descriptor_wakes_in_its_own_direction)
{
    const Link link = link_new(LINK_UNIX);
    const size_t filled = fill_link(link);
    const cml_event events[] = {cml_on_readable(cml_io_fd(link.writer)), cml_on_writable(cml_io_fd(link.writer))};
    Peer peers[6];
    for (int i = 0; i < COUNT_OF(peers); i++)
        start_waiting(&peers[i], &events[i % 2]);
    write_text(link.reader, "x");
    for (int i = 0; i < COUNT_OF(peers); i += 2)
        EXPECT_OK(peer_join(&peers[i]));
    EXPECT(!peers[1].finished && !peers[3].finished && !peers[5].finished);
    discard_bytes(link.reader, filled);
    for (int i = 1; i < COUNT_OF(peers); i += 2)
        EXPECT_OK(peer_join(&peers[i]));
}

GREEN_TEST(watching_a_cml_io_leaves_its_own_registration_alone)
{
    const Link link = link_new(LINK_TCP);
    const cml_event read = cml_on_read(link.reader, &(char){0}, 1);
    const cml_event readable = cml_on_readable(cml_io_fd(link.reader));
    Peer reader;
    start_waiting(&reader, &read);
    EXPECT_CHOICE(cml_choose(readable, readable, cml_after(A_MOMENT)), 2, CML_OK);
    write_text(link.writer, "x");
    EXPECT_EQ(peer_join(&reader), 1);
}

GREEN_TEST(e8_the_owner_may_close_right_after_the_choice)
{
    const int before = open_descriptors();
    for (int round = 0; round < 50; round++) {
        int fds[2];
        EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
        EXPECT_CHOICE(cml_choose(cml_on_readable(fds[0]), cml_after(CML_US(100))), 1, CML_OK);
        close(fds[0]);
        EXPECT_EQ(read(fds[1], &(char){0}, 1), 0);
        close(fds[1]);
    }
    EXPECT_EQ(process_descriptor_count(), before);
}

GREEN_TEST(e1_a_bad_descriptor_and_a_file_are_ready)
{
    const int fd = open("/proc/self/exe", O_RDONLY);
    EXPECT_OK(cml_sync(cml_on_readable(fd)));
    close(fd);
    EXPECT_EQ(cml_sync(cml_on_readable(fd)), -EBADF);
    EXPECT_EQ(cml_sync(cml_on_writable(-1)), -EBADF);
}

GREEN_TEST(a_wait_needs_no_descriptor)
{
    const Link link = link_new(LINK_PIPE);
    const cml_event readable = cml_on_readable(cml_io_fd(link.reader));
    limit_descriptors(0);
    EXPECT_BLOCKS(readable);
    Peer waiter;
    start_waiting(&waiter, &readable);
    write_text(link.writer, "x");
    EXPECT_OK(peer_join(&waiter));
    allow_descriptors();
}

GREEN_TEST(d2_a_wait_leaves_record_locks_in_place)
{
    int fds[2];
    EXPECT_EQ(pipe(fds), 0);
    EXPECT_EQ(fcntl(fds[0], F_SETLK, &(struct flock){.l_type = F_RDLCK}), 0);
    EXPECT_BLOCKS(cml_on_readable(fds[0]));
    struct flock found = {.l_type = F_WRLCK};
    EXPECT_EQ(fcntl(fds[1], F_OFD_GETLK, &found), 0);
    EXPECT_EQ(found.l_type, F_RDLCK);
}

ONE_WORKER_TEST(a_number_that_is_reused_under_a_waiter_serves_its_new_owner)
{
    int former[2];
    int fds[2];
    EXPECT_EQ(pipe(former) + pipe(fds), 0);
    const cml_event readable = cml_on_readable(former[0]);
    Peer waiters[2];
    start_waiting(&waiters[0], &readable);
    EXPECT_EQ(dup2(fds[0], former[0]), former[0]);
    start_waiting(&waiters[1], &readable);
    EXPECT_BLOCKS(readable);
    EXPECT_EQ(write(fds[1], "x", 1), 1);
    EXPECT_OK(peer_join(&waiters[1]));
    EXPECT_OK(peer_join(&waiters[0]));
}

GREEN_TEST(more_descriptors_than_one_poll_fetches_all_wake)
{
    enum { PAIRS = 100 };
    static int fds[2 * PAIRS];
    static cml_event events[2 * PAIRS];
    static Peer waiters[2 * PAIRS];
    for (int i = 0; i < COUNT_OF(fds); i += 2)
        EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, &fds[i]), 0);
    for (int i = 0; i < COUNT_OF(fds); i++) {
        events[i] = cml_on_readable(fds[i]);
        peer_start(&waiters[i], sync_event, &events[i]);
    }
    let_others_run();
    for (int i = 0; i < COUNT_OF(fds); i++)
        EXPECT_EQ(write(fds[i], "x", 1), 1);
    for (int i = 0; i < COUNT_OF(fds); i++)
        EXPECT_OK(peer_join(&waiters[i]));
}
