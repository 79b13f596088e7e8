/* Output outlives the close or release of its stream, and of its socket. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

enum { BULK = 2000000, PIECE = 1000 };

static cml_stream *unowned_stream_on(cml_io *io)
{
    cml_stream *stream = NULL;
    EXPECT_OK(cml_stream_open(&stream, io));
    return stream;
}

/* Writes the pattern until the descriptor and the stream's buffer are both full, and returns the count. */
static int fill_stream(cml_stream *stream)
{
    const char *bytes = pattern_new(BULK);
    ssize_t total = 0;
    for (ssize_t count = 0; count != CML_TIMEOUT;
         count = cml_sync_for(cml_on_stream_write(stream, bytes + total, PIECE), A_MOMENT))
        EXPECT(count >= 0 && (total += count) < BULK - PIECE);
    return (int)total;
}

/* Returns the status at which the input ends. */
static ssize_t read_to_end(cml_io *io)
{
    char bytes[1 << 14];
    ssize_t count = 0;
    while ((count = cml_read(io, bytes, sizeof bytes)) > 0) {
    }
    return count;
}

static void run_in_virtual_time(cml_fn *fn, void *arg)
{
    EXPECT_OK(cml_run(fn, arg, &(cml_options){.workers = test_workers(), .virtual_time = true}));
}

/* The ways to end a stream. Each consumes the reference, and closes the descriptor. */

static int by_close(void *arg)
{
    cml_stream *stream = arg;
    const int status = cml_close(stream);
    cml_release(stream);
    return status;
}

static int by_descriptor(void *arg)
{
    cml_stream *stream = arg;
    const int status = cml_close(cml_stream_io(stream));
    cml_release(stream);
    return status;
}

static int by_release(void *arg)
{
    cml_stream *stream = arg;
    cml_io *io = cml_stream_io(stream);
    cml_release(stream);
    return cml_close(io);
}

static int own_descriptor_first(void *arg)
{
    cml_stream *stream = arg;
    EXPECT(cml_own(cml_retain(cml_stream_io(stream))) && cml_own(stream));
    return CML_OK;
}

static int own_descriptor_last(void *arg)
{
    cml_stream *stream = arg;
    EXPECT(cml_own(stream) && cml_own(cml_retain(cml_stream_io(stream))));
    return CML_OK;
}

static int by_custodian_stream_first(void *stream)
{
    return cml_contained(own_descriptor_first, stream);
}

static int by_custodian_descriptor_first(void *stream)
{
    return cml_contained(own_descriptor_last, stream);
}

static int when_canceled(void *stream)
{
    return call_interrupted(CML_CANCELED, by_close, stream);
}

static int close_and_wait(void *stream)
{
    EXPECT_OK(by_close(stream));
    return wait_for_ever(NULL);
}

static int in_a_guard(void *stream)
{
    EXPECT_CHOICE(cml_choose(cml_branch(close_and_wait, stream), cml_always()), 1, CML_OK);
    return CML_OK;
}

static cml_fn *const endings[] = {
    by_close,      by_descriptor, by_release, by_custodian_stream_first, by_custodian_descriptor_first,
    when_canceled, in_a_guard};

static cml_io *unowned_file(int *duplicate)
{
    FILE *file = tmpfile();
    EXPECT(file != NULL);
    cml_io *io = NULL;
    *duplicate = dup(fileno(file));
    EXPECT_OK(cml_io_adopt(&io, dup(fileno(file))));
    EXPECT_OK(fclose(file));
    return io;
}

static cml_stream *file_stream_with_output(int *duplicate)
{
    cml_io *io = unowned_file(duplicate);
    cml_stream *stream = unowned_stream_on(io);
    cml_release(io);
    EXPECT_OK(cml_stream_write_all(stream, "output", 6, NULL));
    return stream;
}

static off_t size_of(int fd)
{
    struct stat file;
    EXPECT_OK(fstat(fd, &file));
    EXPECT_OK(close(fd));
    return file.st_size;
}

GREEN_TEST(d4_a_file_is_written_before_any_ending_returns)
{
    for (int i = 0; i < COUNT_OF(endings); i++) {
        int fd = -1;
        cml_stream *stream = file_stream_with_output(&fd);
        cml_own(cml_retain(cml_stream_io(stream)));
        EXPECT_OK(endings[i](stream));
        EXPECT_EQ(size_of(fd), 6);
    }
}

GREEN_TEST(d4_a_close_returns_the_error_of_a_file)
{
    cml_stream *stream = stream_on(adopted(open("/dev/full", O_WRONLY)));
    EXPECT_EQ(cml_stream_write(stream, "x", 1), 1);
    EXPECT_EQ(cml_close(stream), -ENOSPC);
    EXPECT_EQ(cml_close(stream), CML_CLOSED);
}

GREEN_TEST(d4_a_full_link_gets_the_rest_after_any_ending)
{
    for (LinkKind kind = LINK_TCP; kind < LINK_KINDS; kind++) {
        for (int i = 0; i < COUNT_OF(endings); i++) {
            const Link link = link_new(kind);
            cml_stream *stream = unowned_stream_on(link.writer);
            const int total = fill_stream(stream);
            EXPECT_OK(endings[i](stream));
            EXPECT_EQ(read_pattern(link.reader), total);
        }
    }
}

static int own_and_fail(void *stream)
{
    own_descriptor_last(stream);
    return fail_with("on purpose");
}

static int fail_with_a_file(void *fd)
{
    return cml_contained(own_and_fail, file_stream_with_output(fd));
}

TEST(d4_a_failing_thread_delivers)
{
    int fd = -1;
    stderr_capture_begin();
    EXPECT_EQ(test_run(fail_with_a_file, &fd), CML_FAILED);
    EXPECT_CONTAINS(stderr_capture_end(), "on purpose");
    EXPECT_EQ(size_of(fd), 6);
}

typedef struct {
    int fds[2];
    int written, received;
    cml_stream *survivor;
    pthread_t reader;
} Outside;

static void *count_slowly(void *arg)
{
    Outside *outside = arg;
    EXPECT_OK(usleep(20000));
    char bytes[1 << 14];
    for (ssize_t count = 0; (count = read(outside->fds[0], bytes, sizeof bytes)) > 0;)
        outside->received += (int)count;
    return NULL;
}

static int fill_for_outside(void *arg)
{
    Outside *outside = arg;
    cml_io *io = NULL;
    EXPECT_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, outside->fds));
    EXPECT_OK(cml_io_adopt(&io, outside->fds[1]));
    outside->survivor = unowned_stream_on(io);
    cml_release(io);
    outside->written = fill_stream(outside->survivor);
    return -pthread_create(&outside->reader, NULL, count_slowly, outside);
}

static int fill_and_leave_to_root(void *arg)
{
    Outside *outside = arg;
    EXPECT_OK(fill_for_outside(outside));
    cml_own(outside->survivor);
    outside->survivor = NULL;
    return CML_OK;
}

static void expect_all_received(Outside *outside)
{
    EXPECT_OK(pthread_join(outside->reader, NULL));
    EXPECT_EQ(outside->received, outside->written);
}

TEST(d4_the_end_of_a_run_waits_for_a_slow_peer_even_in_virtual_time)
{
    Outside real = {0};
    EXPECT_OK(test_run(fill_and_leave_to_root, &real));
    expect_all_received(&real);
    Outside virtual = {0};
    run_in_virtual_time(fill_and_leave_to_root, &virtual);
    expect_all_received(&virtual);
}

static void expect_close_to_linger_still(void *descriptors)
{
    EXPECT_EQ(process_descriptor_count(), *(int *)descriptors);
}

static int linger_for_a_peer_of_the_roots(void *descriptors)
{
    const Link link = link_new(LINK_TCP);
    fill_link(link);
    *(int *)descriptors = open_descriptors();
    EXPECT_OK(cml_at_shutdown(expect_close_to_linger_still, descriptors));
    return cml_close(link.writer);
}

TEST(r2_the_root_is_shut_down_while_closes_linger)
{
    EXPECT_OK(test_run(linger_for_a_peer_of_the_roots, &(int){0}));
}

static int keep_a_file(void *arg)
{
    Outside *outside = arg;
    outside->survivor = file_stream_with_output(&outside->fds[0]);
    return CML_OK;
}

TEST(d4_a_release_after_the_run_delivers)
{
    Outside outside = {0};
    EXPECT_OK(test_run(fill_for_outside, &outside));
    cml_release(outside.survivor);
    expect_all_received(&outside);
    EXPECT_OK(test_run(keep_a_file, &outside));
    cml_release(outside.survivor);
    EXPECT_EQ(size_of(outside.fds[0]), 6);
}

/* Returns a stream with output that the TCP link will not take until its reader reads. */
static cml_stream *stuck_stream(Link link)
{
    cml_stream *stream = stream_on(link.writer);
    fill_stream(stream);
    fill_link(link);
    EXPECT_OK(setsockopt(cml_io_fd(link.writer), SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)));
    return stream;
}

static int outwait_the_lingering(void *unused)
{
    (void)unused;
    const Link link = link_new(LINK_TCP);
    const int descriptors = open_descriptors();
    EXPECT_OK(cml_close(stuck_stream(link)));
    EXPECT_OK(cml_sleep(CML_MS(4900)));
    EXPECT_EQ(open_descriptors(), descriptors);
    EXPECT_OK(cml_sleep(CML_MS(200)));
    EXPECT_EQ(open_descriptors(), descriptors - 1);
    EXPECT_EQ(read_to_end(link.reader), -ECONNRESET);
    return CML_OK;
}

TEST(d4_giving_up_after_five_seconds_resets_the_connection)
{
    run_in_virtual_time(outwait_the_lingering, NULL);
}

static int close_more_than_may_linger(void *unused)
{
    (void)unused;
    enum { PIPES = 40 };
    Link pipes[PIPES];
    cml_stream *streams[PIPES];
    int totals[PIPES];
    for (int i = 0; i < PIPES; i++) {
        pipes[i] = link_new(LINK_PIPE);
        streams[i] = stream_on(pipes[i].writer);
        totals[i] = fill_stream(streams[i]);
    }
    cml_stream *last = stuck_stream(link_new(LINK_TCP));
    limit_descriptors(0);
    for (int i = 0; i < PIPES; i++)
        EXPECT_OK(cml_close(streams[i])); /* beyond the cap, a pipe is enlarged at once */
    EXPECT_EQ(cml_close(last), -ENOBUFS);
    allow_descriptors();
    EXPECT_OK(cml_sleep(CML_SECONDS(6)));
    for (int i = 0; i < PIPES; i++)
        EXPECT_EQ(read_pattern(pipes[i].reader), totals[i]);
    return CML_OK;
}

TEST(d4_lingering_takes_only_a_share_of_the_descriptors)
{
    run_in_virtual_time(close_more_than_may_linger, NULL);
}

GREEN_TEST(d4_an_abort_discards)
{
    const Link link = link_new(LINK_TCP);
    cml_stream *stream = stream_on(link.writer);
    EXPECT_EQ(cml_stream_write(stream, "x", 1), 1);
    EXPECT_OK(cml_stream_abort(stream));
    EXPECT_EQ(cml_stream_abort(stream), CML_CLOSED);
    EXPECT_EQ(cml_read(link.reader, &(char){0}, 1), -ECONNRESET);
    int fd = -1;
    EXPECT_OK(cml_stream_abort(cml_own(file_stream_with_output(&fd))));
    EXPECT_EQ(size_of(fd), 0);
    EXPECT_EQ(cml_stream_abort(NULL), -EINVAL);
}

GREEN_TEST(d4_unread_input_does_not_destroy_a_streams_output)
{
    const Link link = link_new(LINK_TCP);
    cml_stream *stream = stream_on(link.writer);
    write_text(link.reader, "early");
    const int total = fill_stream(stream);
    EXPECT_OK(cml_close(stream));
    write_text(link.reader, "late");
    EXPECT_EQ(read_pattern(link.reader), total);
}

GREEN_TEST(d4_a_reply_ends_cleanly_though_the_request_was_not_read)
{
    cml_io *listener = listener_new();
    cml_io *client = connected_to(listener);
    const Link links[] = {{client, accepted_from(listener)}, link_new(LINK_UNIX)};
    for (int i = 0; i < COUNT_OF(links); i++) {
        cml_stream *stream = stream_on(links[i].writer);
        write_text(links[i].reader, "request");
        expect_text(links[i].writer, "r");
        EXPECT_EQ(cml_stream_write(stream, "no", 2), 2);
        EXPECT_OK(cml_close(stream));
        expect_text(links[i].reader, "no");
        expect_end(links[i].reader);
    }
}

GREEN_TEST(d4_streams_that_follow_each_other_on_a_descriptor_keep_their_order)
{
    const Link link = link_new(LINK_UNIX);
    const size_t filling = fill_link(link);
    for (const char *letter = "abcdef"; *letter != '\0'; letter++) {
        cml_stream *stream = unowned_stream_on(link.writer);
        EXPECT_EQ(cml_stream_write(stream, letter, 1), 1);
        cml_release(stream);
    }
    discard_bytes(link.reader, filling);
    write_text(link.writer, "g");
    expect_text(link.reader, "abcdefg");
}

GREEN_TEST(d4_a_shutdown_of_the_socket_follows_a_released_streams_output)
{
    const Link link = link_new(LINK_TCP);
    cml_stream *stream = unowned_stream_on(link.writer);
    const int total = fill_stream(stream);
    cml_release(stream);
    EXPECT_OK(cml_io_shutdown(link.writer, SHUT_WR));
    EXPECT_EQ(read_pattern(link.reader), total);
}

GREEN_TEST(d4_unread_input_does_not_destroy_a_plain_sockets_output)
{
    const Link link = link_new(LINK_TCP);
    write_text(link.reader, "unread");
    const size_t total = fill_link(link);
    EXPECT_OK(cml_close(link.writer));
    discard_bytes(link.reader, total);
    expect_end(link.reader);
}

GREEN_TEST(d4_a_peer_may_finish_writing_before_it_reads)
{
    const Link link = link_new(LINK_TCP);
    cml_stream *stream = stream_on(link.writer);
    const int total = fill_stream(stream);
    EXPECT_OK(cml_close(stream));
    EXPECT_OK(cml_write_all(link.reader, pattern_new(BULK / 2), BULK / 2, NULL));
    discard_bytes(link.reader, (size_t)total);
}

typedef struct {
    cml_stream *stream;
    const char *bytes;
    size_t written;
} Writing;

static int write_until_closed(void *arg)
{
    Writing *writing = arg;
    ssize_t count = 0;
    while ((count = cml_stream_write(writing->stream, writing->bytes + writing->written % 251, 100)) > 0)
        writing->written += (size_t)count;
    return (int)count;
}

static void close_under_a_writer(Writing *writing, cml_io *io, int round)
{
    *writing = (Writing){stream_on(io), pattern_new(PIECE), 0};
    Peer writer;
    peer_start(&writer, write_until_closed, writing);
    EXPECT_OK(cml_sleep(CML_US(round * 40)));
    EXPECT_OK(cml_close(writing->stream));
    EXPECT_EQ(peer_join(&writer), CML_CLOSED);
}

GREEN_TEST(d4_what_a_writer_was_told_is_taken_arrives_whenever_the_close_comes)
{
    for (int round = 0; round < 18; round++) {
        Writing writing;
        const Link link = link_new((LinkKind)(round % LINK_KINDS));
        close_under_a_writer(&writing, link.writer, round);
        EXPECT_EQ(read_pattern(link.reader), writing.written);
        int fd = -1;
        close_under_a_writer(&writing, cml_own(unowned_file(&fd)), round);
        EXPECT_EQ(size_of(fd), writing.written);
    }
}

GREEN_TEST(d4_a_release_leaves_a_shared_descriptor_open_and_its_input_alone)
{
    const Link link = link_new(LINK_UNIX);
    cml_stream *stream = unowned_stream_on(link.writer);
    write_text(link.reader, "input");
    const int total = fill_stream(stream);
    cml_release(stream);
    let_others_run();
    discard_bytes(link.reader, (size_t)total);
    expect_text(link.writer, "input");
}

GREEN_TEST(d4_a_detach_waits_for_the_output)
{
    for (int is_released = 0; is_released < 2; is_released++) {
        const Link link = link_new(LINK_UNIX);
        cml_stream *stream = unowned_stream_on(link.writer);
        const int total = fill_stream(stream);
        cml_release(is_released ? stream : NULL);
        Peer reader;
        peer_start(&reader, read_pattern, link.reader);
        EXPECT_OK(close(cml_io_detach(link.writer)));
        EXPECT_EQ(peer_join(&reader), total);
        cml_release(is_released ? NULL : stream);
    }
}

static int outwait_a_slow_reader(void *unused)
{
    (void)unused;
    for (LinkKind kind = LINK_UNIX; kind < LINK_KINDS; kind++) {
        const Link link = link_new(kind);
        cml_stream *stream = stream_on(link.writer);
        const int total = fill_stream(stream);
        EXPECT_OK(cml_close(stream));
        EXPECT_OK(cml_sleep(CML_SECONDS(60)));
        EXPECT_EQ(read_pattern(link.reader), total);
    }
    return CML_OK;
}

TEST(d4_a_pipe_or_unix_socket_keeps_the_rest_for_a_reader_that_comes_late)
{
    run_in_virtual_time(outwait_a_slow_reader, NULL);
}

static int read_a_page_now_and_then(void *unused)
{
    (void)unused;
    fail_system_call_when(SYS_fcntl, 1, F_SETPIPE_SZ, EPERM);
    const Link link = link_new(LINK_PIPE);
    cml_stream *stream = stream_on(link.writer);
    int left = fill_stream(stream);
    EXPECT_OK(cml_close(stream));
    for (const int page = (int)sysconf(_SC_PAGESIZE); left > page; left -= page) {
        EXPECT_OK(cml_sleep(CML_SECONDS(4)));
        discard_bytes(link.reader, (size_t)page);
    }
    discard_bytes(link.reader, (size_t)left);

    stream = stream_on(link_new(LINK_PIPE).writer);
    fill_stream(stream);
    EXPECT_OK(cml_close(stream));
    return cml_sleep(CML_SECONDS(6));
}

TEST(d4_a_pipe_that_cannot_grow_is_given_up_only_without_progress_and_not_in_silence)
{
    stderr_capture_begin();
    run_in_virtual_time(read_a_page_now_and_then, NULL);
    EXPECT_EQ(count_occurrences(stderr_capture_end(), "is lost"), 1);
}

static int write_to_a_full_disk(void *flushes)
{
    cml_stream *stream = stream_on(adopted(open("/dev/full", O_WRONLY)));
    EXPECT_EQ(cml_stream_write(stream, "x", 1), 1);
    return *(bool *)flushes ? cml_stream_flush(stream) : CML_OK;
}

GREEN_TEST(d4_an_error_that_no_call_returns_is_printed)
{
    stderr_capture_begin();
    EXPECT_OK(cml_contained(write_to_a_full_disk, &(bool){false}));
    EXPECT_EQ(cml_contained(write_to_a_full_disk, &(bool){true}), -ENOSPC);
    EXPECT_EQ(count_occurrences(stderr_capture_end(), "is lost"), 1);
}

GREEN_TEST(d4_input_that_comes_after_the_close_does_not_destroy_a_plain_sockets_output)
{
    const Link link = link_new(LINK_TCP);
    const size_t total = fill_link(link);
    EXPECT_OK(cml_close(link.writer));
    write_text(link.reader, "late");
    discard_bytes(link.reader, total);
    expect_end(link.reader);
}

GREEN_TEST(d4_a_close_leaves_the_input_to_whoever_was_given_the_socket)
{
    const Link link = link_new(LINK_TCP);
    const Link heirs = {link.reader, adopted(dup(cml_io_fd(link.writer)))};
    fill_link(heirs);
    write_text(link.reader, "for the heir");
    EXPECT_OK(cml_close(link.writer));
    write_text(link.reader, ".");
    let_others_run();
    expect_text(heirs.writer, "for the heir.");
    EXPECT_OK(cml_close(link.reader));
}

GREEN_TEST(d4_a_close_leaves_the_input_to_a_child)
{
    const Link link = link_new(LINK_TCP);
    const size_t total = fill_link(link);
    cml_process *child = NULL;
    const cml_process_options options = {
        .input.kind = CML_STDIO_PIPE, .output.kind = CML_STDIO_PIPE, .errors = {CML_STDIO_FD, cml_io_fd(link.writer)}};
    EXPECT_OK(cml_process_start(&child, (const char *[]){"sh", "-c", "read -r go; cat <&2", NULL}, &options));
    write_text(link.reader, "for the child");
    EXPECT_OK(cml_io_shutdown(link.reader, SHUT_WR));
    EXPECT_OK(cml_close(link.writer));
    write_text(cml_process_input(child), "\n");
    expect_text(cml_process_output(child), "for the child");
    cml_release(child);
    discard_bytes(link.reader, total);
}

enum { MESSAGES = 1000 };

static int send_a_stream_for_each_message(void *io)
{
    const char *bytes = pattern_new(2 * (size_t)PIECE);
    for (int i = 0; i < MESSAGES; i++) {
        cml_stream *stream = unowned_stream_on(io);
        EXPECT_OK(cml_stream_write_all(stream, bytes + i * PIECE % 251, PIECE, NULL));
        cml_release(stream);
    }
    return close_io(io);
}

GREEN_TEST(d4_a_stream_for_each_message_waits_for_a_slow_reader)
{
    for (LinkKind kind = LINK_TCP; kind <= LINK_PIPE; kind++) {
        const Link link = link_new(kind);
        Peer sender;
        peer_start(&sender, send_a_stream_for_each_message, link.writer);
        EXPECT_OK(cml_sleep(CML_MS(30)));
        EXPECT_EQ(read_pattern(link.reader), MESSAGES * PIECE);
        EXPECT_OK(peer_join(&sender));
    }
}

enum { CROWD = 400 };

static int release_stream(void *stream)
{
    cml_release((cml_stream *)stream);
    return CML_OK;
}

static int release_in_a_crowd(cml_group *group, void *io)
{
    cml_stream *streams[CROWD];
    for (int i = 0; i < CROWD; i++) {
        streams[i] = unowned_stream_on(io);
        EXPECT_EQ(cml_stream_write(streams[i], "x", 1), 1);
    }
    for (int i = 0; i < CROWD; i++)
        EXPECT_OK(cml_group_spawn(group, release_stream, streams[i]));
    return CML_OK;
}

GREEN_TEST(d4_a_crowd_of_streams_on_one_descriptor_is_delivered_in_one_go)
{
    for (int round = 0; round < 5; round++) {
        int fd = -1;
        EXPECT_OK(cml_with_group(CML_TOGETHER, release_in_a_crowd, cml_own(unowned_file(&fd))));
        EXPECT_EQ(size_of(fd), CROWD);
    }
    const Link link = link_new(LINK_UNIX);
    const size_t filling = fill_link(link);
    limit_descriptors(0); /* leaves places for only a few closes to linger */
    EXPECT_OK(cml_with_group(CML_TOGETHER, release_in_a_crowd, link.writer));
    allow_descriptors();
    discard_bytes(link.reader, filling + CROWD);
}
