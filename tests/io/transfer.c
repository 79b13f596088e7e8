/* Reading and writing on each kind of descriptor: D1, D2, E8 and K1. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "support/net.h"
#include "support/process.h"

enum { BULK = 1 << 20, CROWD = 4 };

LINK_TEST(d1_a_blocked_read_stops_only_its_thread)
{
    char byte = 0;
    const cml_event read = cml_on_read(link.reader, &byte, 1);
    Peer reader;
    start_waiting(&reader, &read);
    EXPECT(!reader.finished);
    write_text(link.writer, "x");
    EXPECT_EQ(peer_join(&reader), 1);
    EXPECT_EQ(byte, 'x');
}

LINK_TEST(d1_write_all_outlasts_a_full_buffer)
{
    Peer reader;
    size_t written = 0;
    peer_start(&reader, read_pattern, link.reader);
    EXPECT_OK(cml_write_all(link.writer, pattern_new(BULK), BULK, &written));
    EXPECT_EQ(written, BULK);
    EXPECT_OK(cml_close(link.writer));
    EXPECT_EQ(peer_join(&reader), BULK);
}

LINK_TEST(writev_all_keeps_the_order_of_many_uneven_pieces)
{
    enum { PIECES = 3000, EMPTY_ONES = 1100 };
    struct iovec *pieces = cml_own_with(calloc(PIECES, sizeof *pieces), free);
    char *bytes = pattern_new(BULK);
    size_t size = 0;
    for (size_t i = EMPTY_ONES; i < PIECES; size += pieces[i++].iov_len)
        pieces[i] = (struct iovec){bytes + size, i == PIECES - 2 ? BULK / 2 : i % 7 * 50};
    Peer reader;
    size_t written = 0;
    peer_start(&reader, read_pattern, link.reader);
    EXPECT_OK(cml_writev_all(link.writer, pieces, PIECES, &written));
    EXPECT_EQ(written, size);
    EXPECT_OK(cml_close(link.writer));
    EXPECT_EQ(peer_join(&reader), size);
}

static int add_up_bytes(void *io)
{
    int sum = 0;
    char byte = 0;
    ssize_t count = 0;
    while ((count = cml_read(io, &byte, 1)) == 1)
        sum += byte;
    EXPECT_EQ(count, 0);
    return sum;
}

static int write_one_to_hundred(void *io)
{
    for (char byte = 1; byte <= 100; byte++)
        EXPECT_EQ(cml_write(io, &byte, 1), 1);
    return CML_OK;
}

LINK_TEST(d1_many_readers_and_writers_share_a_descriptor)
{
    Peer readers[CROWD];
    Peer writers[CROWD];
    for (int i = 0; i < CROWD; i++) {
        peer_start(&readers[i], add_up_bytes, link.reader);
        peer_start(&writers[i], write_one_to_hundred, link.writer);
    }
    for (int i = 0; i < CROWD; i++)
        EXPECT_OK(peer_join(&writers[i]));
    EXPECT_OK(cml_close(link.writer));
    int sum = 0;
    for (int i = 0; i < CROWD; i++)
        sum += peer_join(&readers[i]);
    EXPECT_EQ(sum, CROWD * 5050);
}

GREEN_TEST(d1_a_reader_and_a_writer_block_on_one_socket)
{
    const Link link = link_new(LINK_UNIX);
    const size_t filled = fill_link(link);
    char byte = 0;
    const cml_event events[] = {cml_on_read(link.writer, &byte, 1), cml_on_write(link.writer, "w", 1)};
    Peer peers[2];
    start_waiting(&peers[0], &events[0]);
    start_waiting(&peers[1], &events[1]);
    write_text(link.reader, "r");
    EXPECT_EQ(peer_join(&peers[0]), 1);
    EXPECT(!peers[1].finished);
    discard_bytes(link.reader, filled);
    EXPECT_EQ(peer_join(&peers[1]), 1);
    expect_text(link.reader, "w");
}

static int read_unless_stopped(void *choosing)
{
    make_choice(choosing);
    return ((Choosing *)choosing)->outcome.index;
}

ONE_WORKER_TEST(d1_a_waiter_that_chooses_something_else_passes_the_notice_on)
{
    const Link link = link_new(LINK_UNIX);
    for (int passed_on = 0; passed_on < 10;) {
        const Link other = link_new(LINK_UNIX);
        char bytes[2];
        Choosing first = CHOOSING(cml_on_read(link.reader, bytes, 1), cml_on_read(other.reader, bytes, 1));
        const cml_event second = cml_on_read(link.reader, bytes + 1, 1);
        Peer peers[2];
        peer_start_blocked(&peers[0], read_unless_stopped, &first);
        start_waiting(&peers[1], &second);
        write_text(link.writer, "x");
        write_text(other.writer, "y");
        if (peer_join(&peers[0]) == 0)
            write_text(link.writer, "x");
        else
            passed_on++;
        EXPECT_EQ(peer_join(&peers[1]), 1);
    }
}

LINK_TEST(the_end_that_comes_with_the_last_bytes_is_seen)
{
    char bytes[16];
    EXPECT_BLOCKS(cml_on_read(link.reader, bytes, sizeof bytes));
    write_text(link.writer, "last");
    EXPECT_OK(cml_close(link.writer));
    let_others_run();
    EXPECT_EQ(cml_read(link.reader, bytes, sizeof bytes), 4);
    expect_end(link.reader);
    expect_end(link.reader);
}

GREEN_TEST(bytes_behind_urgent_data_are_seen)
{
    const Link link = link_new(LINK_TCP);
    char bytes[16];
    EXPECT_BLOCKS(cml_on_read(link.reader, bytes, sizeof bytes));
    EXPECT_EQ(send(cml_io_fd(link.writer), "ab!", 3, MSG_OOB), 3);
    write_text(link.writer, "cd");
    let_others_run();
    EXPECT_EQ(cml_read(link.reader, bytes, sizeof bytes), 2);
    expect_text(link.reader, "cd");
}

LINK_TEST(a_try_or_a_limit_of_zero_sees_what_the_reactor_has_yet_to_hear)
{
    char bytes[16];
    const cml_event read = cml_on_read(link.reader, bytes, sizeof bytes);
    for (int round = 0; round < 20; round++) {
        EXPECT_CHOICE(cml_try_choose(read), -1, CML_AGAIN);
        write_text(link.writer, "x");
        while (recv(cml_io_fd(link.reader), bytes, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN)
            continue; /* TCP may deliver a little later */
        EXPECT_EQ(round % 2 ? cml_try_choose(read).result : cml_sync_for(read, 0), 1);
    }
}

LINK_TEST(nothing_is_read_or_written_at_once)
{
    EXPECT_BLOCKS(cml_on_read(link.reader, &(char){0}, 1));
    EXPECT_EQ(cml_read(link.reader, NULL, 0), 0);
    EXPECT_EQ(cml_write(link.writer, NULL, 0), 0);
    EXPECT_OK(cml_write_all(link.writer, NULL, 0, NULL));
    EXPECT_OK(cml_writev_all(link.writer, NULL, 0, NULL));
}

LINK_TEST(e8_reads_that_lose_to_always_drop_no_byte)
{
    EXPECT_OK(cml_write_all(link.writer, pattern_new(200), 200, NULL));
    for (size_t i = 0; i < 200; i++) {
        char byte = 0;
        cml_event read = cml_on_read(link.reader, &byte, 1);
        EXPECT_EQ(win_against_always(i % 2 ? read : cml_branch(sync_event, &read)), 1);
        EXPECT_EQ(byte, pattern_at(i));
    }
}

LINK_TEST(e8_writes_that_lose_to_always_send_no_byte)
{
    for (size_t i = 0; i < 100; i++) {
        char byte = pattern_at(i);
        const struct iovec piece = {&byte, 1};
        EXPECT_EQ(
            win_against_always(i % 2 ? cml_on_write(link.writer, &byte, 1) : cml_on_writev(link.writer, &piece, 1)), 1);
    }
    EXPECT_OK(cml_close(link.writer));
    EXPECT_EQ(read_pattern(link.reader), 100);
}

LINK_TEST(k1_interrupted_calls_have_no_effect_though_they_are_ready)
{
    char byte = 0;
    cml_event events[] = {cml_on_read(link.reader, &byte, 1), cml_on_write(link.writer, "b", 1)};
    write_text(link.writer, "a");
    for (int i = 0; i < COUNT_OF(events); i++) {
        EXPECT_EQ(call_interrupted(CML_CANCELED, sync_event, &events[i]), CML_CANCELED);
        EXPECT_EQ(call_interrupted(CML_TIMEOUT, sync_event, &events[i]), CML_TIMEOUT);
        lose(events[i]);
    }
    EXPECT_OK(cml_close(link.writer));
    expect_text(link.reader, "a");
    expect_end(link.reader);
}

typedef struct {
    cml_io *io;
    const char *bytes;
    size_t written;
} Bulk;

static int write_bulk(void *arg)
{
    Bulk *bulk = arg;
    return cml_write_all(bulk->io, bulk->bytes, 4 * BULK, &bulk->written);
}

LINK_TEST(k4_write_all_to_a_slow_reader_says_how_far_it_got)
{
    Bulk bulk = {link.writer, pattern_new(4 * BULK), 0};
    EXPECT_EQ(cml_within(CML_MS(3), write_bulk, &bulk), CML_TIMEOUT);
    EXPECT_OK(cml_close(link.writer));
    EXPECT_EQ(read_pattern(link.reader), bulk.written);
}

GREEN_TEST(e3_write_all_commits_at_its_first_write)
{
    const Link link = link_new(LINK_UNIX);
    Bulk bulk = {link.writer, pattern_new(4 * BULK), 0};
    Peer reader;
    peer_start(&reader, read_pattern, link.reader);
    EXPECT_OK(win_against_always(cml_branch(write_bulk, &bulk)));
    EXPECT_OK(cml_close(link.writer));
    EXPECT_EQ(peer_join(&reader), 4 * BULK);
}

LINK_TEST(d2_a_write_to_a_broken_link_raises_no_sigpipe)
{
    signal(SIGPIPE, SIG_DFL);
    EXPECT_OK(cml_close(link.reader));
    ssize_t result = 0;
    while ((result = cml_write(link.writer, "x", 1)) == 1)
        continue;
    EXPECT(result == -EPIPE || result == -ECONNRESET);
    EXPECT_EQ(cml_writev(link.writer, &(struct iovec){&result, 1}, 1), -EPIPE);
    EXPECT(signal(SIGPIPE, SIG_DFL) == SIG_DFL);
    sigset_t blocked;
    EXPECT_EQ(pthread_sigmask(SIG_BLOCK, NULL, &blocked), 0);
    EXPECT(!sigismember(&blocked, SIGPIPE));
}

ONE_WORKER_TEST(d2_a_sigpipe_of_the_programs_own_stays_pending)
{
    const Link link = link_new(LINK_PIPE);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    EXPECT_EQ(pthread_sigmask(SIG_BLOCK, &signals, NULL), 0);
    EXPECT_OK(cml_close(link.reader));
    for (int is_raised = 0; is_raised <= 1; is_raised++) {
        EXPECT_EQ(cml_write(link.writer, "x", 1), -EPIPE);
        EXPECT_EQ(sigpending(&signals), 0);
        EXPECT_EQ(sigismember(&signals, SIGPIPE), is_raised);
        EXPECT_EQ(raise(SIGPIPE), 0);
    }
}

GREEN_TEST(a_reset_wakes_a_reader_with_its_status)
{
    const Link link = link_new(LINK_TCP);
    const cml_event read = cml_on_read(link.reader, &(char){0}, 1);
    Peer reader;
    start_waiting(&reader, &read);
    const struct linger abrupt = {.l_onoff = 1};
    EXPECT_EQ(setsockopt(cml_io_fd(link.writer), SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt), 0);
    EXPECT_OK(cml_close(link.writer));
    EXPECT_EQ(peer_join(&reader), -ECONNRESET);
}

GREEN_TEST(a_half_close_leaves_the_other_direction_open)
{
    const Link link = link_new(LINK_TCP);
    EXPECT_OK(cml_io_shutdown(link.writer, SHUT_WR));
    expect_end(link.reader);
    write_text(link.reader, "back");
    expect_text(link.writer, "back");
    EXPECT_EQ(cml_io_shutdown(link_new(LINK_PIPE).writer, SHUT_WR), -ENOTSOCK);
}

GREEN_TEST(m1_bad_arguments_give_einval)
{
    cml_io *io = link_new(LINK_UNIX).reader;
    char byte = 0;
    const cml_event events[] = {
        cml_on_read(NULL, &byte, 1),
        cml_on_read(io, NULL, 1),
        cml_on_read(io, &byte, SIZE_MAX),
        cml_on_write(NULL, &byte, 1),
        cml_on_write(io, NULL, 1),
        cml_on_writev(io, NULL, 1),
        cml_on_accept(NULL, &io),
        cml_on_accept(io, NULL),
        cml_on_recv_from(io, NULL),
        cml_on_send_to(io, NULL),
        cml_on_connect(NULL),
        cml_on_lookup(NULL),
        cml_on_signal(NULL),
        cml_on_exit(NULL),
        cml_on_read_line(NULL, &byte, 2),
        cml_on_stream_flush(NULL),
        cml_on_stream_shutdown(NULL),
        cml_on_read_line(stream_on(io), &byte, 1),
    };
    for (int i = 0; i < COUNT_OF(events); i++)
        EXPECT_CHOICE(cml_choose(cml_never(), events[i]), 1, -EINVAL);
    const int statuses[] = {
        cml_io_fd(NULL),
        cml_io_detach(NULL),
        cml_io_shutdown(NULL, SHUT_WR),
        cml_write_all(NULL, "x", 1, NULL),
        cml_writev_all(io, NULL, 1, NULL),
        cml_pipe(&io, NULL),
        cml_socket_pair(NULL, &io),
        cml_file_open(&io, NULL, 0, 0),
        cml_tcp_listen(NULL, LOOPBACK, 0),
        cml_tcp_connect(&io, NULL, 1),
        cml_udp_connect(&io, NULL, 1),
        cml_unix_listen(&io, NULL),
        cml_connect(&io, NULL, 0),
        cml_peer_address(io, NULL),
        cml_stream_open(NULL, io),
        cml_process_start(NULL, NULL, NULL),
        cml_signals_open(NULL, NULL, 0),
    };
    for (int i = 0; i < COUNT_OF(statuses); i++)
        EXPECT_EQ(statuses[i], -EINVAL);
}
