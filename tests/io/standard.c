/* Streams on standard input and output, mixed with stdio. Each test has a process of its own to redirect. */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

typedef enum { TO_PIPE, TO_SOCKET, TO_TERMINAL, TO_FILE } Redirection;

/* Redirects the standard descriptor, and returns the other end. A file's other end has an offset of its own. */
static cml_io *redirect(int fd, Redirection kind)
{
    int ends[2] = {-1, -1}; /* the program's end comes first */
    if (kind == TO_PIPE) {
        int pipe_ends[2];
        EXPECT_EQ(pipe(pipe_ends), 0);
        ends[0] = pipe_ends[fd != STDIN_FILENO];
        ends[1] = pipe_ends[fd == STDIN_FILENO];
    } else if (kind == TO_SOCKET) {
        EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    } else if (kind == TO_TERMINAL) {
        struct termios modes;
        ends[1] = posix_openpt(O_RDWR | O_NOCTTY);
        EXPECT_EQ(unlockpt(ends[1]), 0);
        ends[0] = open(ptsname(ends[1]), O_RDWR | O_NOCTTY);
        EXPECT_EQ(tcgetattr(ends[0], &modes), 0);
        cfmakeraw(&modes);
        EXPECT_EQ(tcsetattr(ends[0], TCSANOW, &modes), 0);
    } else {
        char path[] = "/tmp/cml-standard-XXXXXX";
        ends[0] = mkstemp(path);
        ends[1] = open(path, O_RDWR);
        EXPECT_EQ(unlink(path), 0);
    }
    EXPECT_EQ(dup2(ends[0], fd), fd);
    EXPECT_EQ(close(ends[0]), 0);
    return adopted(ends[1]);
}

static cml_io *redirect_output(Redirection kind)
{
    static char buffer[BUFSIZ];
    EXPECT_EQ(fflush(stdout), 0);
    EXPECT_EQ(setvbuf(stdout, buffer, kind == TO_TERMINAL ? _IOLBF : _IOFBF, sizeof buffer), 0);
    return redirect(STDOUT_FILENO, kind);
}

static cml_stream *standard_stream(int fd)
{
    cml_stream *stream = NULL;
    EXPECT_OK(cml_stream_open_standard(&stream, fd));
    return stream;
}

#define REDIRECTED_TEST(name)           \
    static void name(Redirection kind); \
    GREEN_TEST(name##_on_a_pipe)        \
    {                                   \
        name(TO_PIPE);                  \
    }                                   \
    GREEN_TEST(name##_on_a_socket)      \
    {                                   \
        name(TO_SOCKET);                \
    }                                   \
    GREEN_TEST(name##_on_a_terminal)    \
    {                                   \
        name(TO_TERMINAL);              \
    }                                   \
    GREEN_TEST(name##_on_a_file)        \
    {                                   \
        name(TO_FILE);                  \
    }                                   \
    static void name(Redirection kind)

REDIRECTED_TEST(output_keeps_its_order_with_stdio)
{
    cml_io *peer = redirect_output(kind);
    const int flags = fcntl(STDOUT_FILENO, F_GETFL);
    printf("1");
    cml_stream *stream = standard_stream(STDOUT_FILENO);
    EXPECT_OK(cml_stream_write_all(stream, "2", 1, NULL));
    printf("3\n4");
    EXPECT_OK(cml_stream_printf(stream, "%d", 5));
    putchar('6');
    EXPECT_OK(cml_stream_write_all(stream, "7", 1, NULL));
    EXPECT_EQ(fflush(stdout), 0);
    expect_text(peer, "123\n4567");
    putchar('8');
    EXPECT_OK(cml_stream_flush(stream));
    expect_text(peer, "8");
    EXPECT_OK(cml_stream_printf(stream, "9"));
    EXPECT_EQ(fcntl(STDOUT_FILENO, F_GETFL), flags);
    EXPECT_OK(cml_close(stream));
    expect_text(peer, "9");
    cml_release(stream);
    EXPECT_EQ(fcntl(STDOUT_FILENO, F_GETFL), flags);
}

enum { BULK = 400000 };

static int write_bulk(void *stream)
{
    const char *pattern = pattern_new(BULK);
    for (size_t done = 0, size = 1; done < BULK; done += size) {
        size = size * 7 % 9001;
        size = size < BULK - done ? size : BULK - done;
        CML_TRY(cml_stream_write_all(stream, pattern + done, size, NULL));
    }
    return cml_stream_flush(stream);
}

/* On one worker, a write that blocked in stdio would keep the reader from running. */
REDIRECTED_TEST(bulk_output_holds_no_worker)
{
    cml_stream *peer = stream_on(redirect_output(kind));
    cml_stream *stream = cml_own(standard_stream(STDOUT_FILENO));
    Peer writer;
    peer_start(&writer, write_bulk, stream);
    if (kind == TO_FILE)
        EXPECT_OK(peer_join(&writer));
    const char *data = NULL;
    EXPECT_EQ(cml_stream_peek(peer, &data, BULK), BULK);
    EXPECT_EQ(memcmp(data, pattern_new(BULK), BULK), 0);
    if (kind != TO_FILE)
        EXPECT_OK(peer_join(&writer));
}

enum { LONG_LINE = BUFSIZ + 100, LONG_LINES = 1000 }; /* a line does not fit in stdio's buffer */

static void *print_until_stopped(void *is_stopped)
{
    for (int i = 0; i < 4 * LONG_LINES && !atomic_load((atomic_bool *)is_stopped); i++)
        printf("%0*d\n", LONG_LINE - 1, 0);
    return NULL;
}

GREEN_TEST(d6_a_write_never_lands_inside_another_threads_printf)
{
    cml_stream *written = stream_on(redirect_output(TO_FILE));
    cml_stream *stream = cml_own(standard_stream(STDOUT_FILENO));
    atomic_bool is_stopped = false;
    pthread_t printer;
    EXPECT_EQ(pthread_create(&printer, NULL, print_until_stopped, &is_stopped), 0);
    for (int i = 0; i < LONG_LINES; i++)
        EXPECT_OK(cml_stream_printf(stream, "%*s\n", LONG_LINE - 1, ""));
    atomic_store(&is_stopped, true);
    EXPECT_EQ(pthread_join(printer, NULL), 0);
    EXPECT_OK(cml_close(stream));
    for (cml_line line = {0}; cml_read_until(written, &line) > 0;)
        EXPECT_EQ(line.length, LONG_LINE - 1);
}

static int read_slowly(void *peer)
{
    char bytes[1024];
    while (cml_read(peer, bytes, sizeof bytes) > 0)
        CML_TRY(cml_sleep(CML_US(100)));
    return CML_OK;
}

/* Another thread's output could come between the parts of a short write. */
static int write_lines_to_a_slow_terminal(void *unused)
{
    (void)unused;
    enum { SIZE = 1001 };
    cml_io *screen = redirect_output(TO_TERMINAL);
    cml_stream *stream = cml_own(standard_stream(STDOUT_FILENO));
    EXPECT_OK(cml_spawn(read_slowly, screen));
    for (int i = 0; i < 200; i++) {
        const cml_time began = cml_now();
        EXPECT(cml_stream_write(stream, pattern_new(SIZE), SIZE) == SIZE || cml_now() - began >= CML_MS(50));
    }
    return CML_OK;
}

SINGLE_TEST(d6_a_terminal_that_is_only_slow_takes_a_line_whole)
{
    EXPECT_OK(cml_run(write_lines_to_a_slow_terminal, NULL, &(cml_options){.workers = 2}));
}

static void *print_bulk(void *unused)
{
    (void)unused;
    printf("%*s", BULK, "");
    return NULL;
}

GREEN_TEST(d1_a_write_behind_a_blocked_printf_holds_no_worker)
{
    cml_io *peer = redirect_output(TO_PIPE);
    cml_stream *stream = cml_own(standard_stream(STDOUT_FILENO));
    pthread_t printer;
    EXPECT_EQ(pthread_create(&printer, NULL, print_bulk, NULL), 0);
    /* After each read the pipe has room for a moment, while printf still has the lock. */
    for (int i = 0; i < 8; i++) {
        discard_bytes(peer, BULK / 16);
        EXPECT_CHOICE(cml_try_choose(cml_on_stream_write(stream, "x", 1)), -1, CML_AGAIN);
    }
    discard_bytes(peer, BULK / 2 - BUFSIZ);
    EXPECT_EQ(pthread_join(printer, NULL), 0);
    EXPECT_EQ(fflush(stdout), 0);
}

REDIRECTED_TEST(d6_a_close_flushes_what_only_printf_has_written)
{
    cml_io *peer = redirect_output(kind);
    cml_stream *stream = cml_own(standard_stream(STDOUT_FILENO));
    printf("held");
    EXPECT_OK(cml_close(stream));
    EXPECT_EQ(__fpending(stdout), 0);
    expect_text(peer, "held");
}

static int print_line(void *stream)
{
    return cml_stream_printf(stream, "%99d\n", 0);
}

GREEN_TEST(k4_a_limit_ends_a_write_to_a_full_pipe_and_the_close_delivers_the_rest)
{
    cml_io *peer = redirect_output(TO_PIPE);
    cml_stream *stream = standard_stream(STDOUT_FILENO);
    const size_t filling = fill_link((Link){peer, cml_stream_io(stream)});
    EXPECT_OK(print_line(stream));
    EXPECT_BLOCKS(cml_on_stream_flush(stream));
    EXPECT_BLOCKS(cml_on_stream_write(stream, pattern_new(BULK), BULK));
    cml_release(stream);
    discard_bytes(peer, filling + 98);
    expect_text(peer, "0\n");
}

static int release_at_a_stopped_terminal(void *unused)
{
    (void)unused;
    cml_io *screen = redirect_output(TO_TERMINAL);
    cml_stream *stream = standard_stream(STDOUT_FILENO);
    EXPECT_EQ(tcflow(STDOUT_FILENO, TCOOFF), 0);
    printf("held");
    stderr_capture_begin();
    cml_release(stream);
    EXPECT_OK(cml_sleep(CML_SECONDS(10)));
    EXPECT_EQ(strlen(stderr_capture_end()), 0);
    EXPECT_EQ(tcflow(STDOUT_FILENO, TCOON), 0);
    EXPECT_EQ(fflush(stdout), 0);
    expect_text(screen, "held");
    return CML_OK;
}

SINGLE_TEST(d4_output_that_stdio_still_holds_is_not_reported_as_lost)
{
    EXPECT_OK(cml_run(release_at_a_stopped_terminal, NULL, &(cml_options){.virtual_time = true}));
}

GREEN_TEST(d2_a_broken_pipe_returns_a_status_and_raises_no_signal)
{
    EXPECT_OK(cml_close(redirect_output(TO_PIPE)));
    cml_stream *stream = cml_own(standard_stream(STDOUT_FILENO));
    EXPECT_OK(print_line(stream));
    EXPECT_EQ(cml_stream_flush(stream), -EPIPE);
    EXPECT_EQ(cml_stream_write(stream, pattern_new(BULK), BULK), -EPIPE);
}

GREEN_TEST(output_that_stdio_has_lost_fails_the_flush)
{
    redirect_output(TO_FILE);
    EXPECT_EQ(dup2(cml_io_fd(adopted(open("/dev/full", O_WRONLY))), STDOUT_FILENO), STDOUT_FILENO);
    cml_stream *stream = cml_own(standard_stream(STDOUT_FILENO));
    EXPECT_OK(print_line(stream));
    EXPECT_EQ(cml_stream_flush(stream), -ENOSPC);
    EXPECT_OK(print_line(stream));
    EXPECT_EQ(fflush(stdout), EOF);
    EXPECT_EQ(cml_close(stream), -EIO);
}

GREEN_TEST(standard_error_is_not_buffered)
{
    stderr_capture_begin();
    cml_stream *stream = cml_own(standard_stream(STDERR_FILENO));
    EXPECT_OK(cml_stream_printf(stream, "one "));
    EXPECT_EQ(write(STDERR_FILENO, "two", 3), 3);
    EXPECT_CONTAINS(stderr_capture_end(), "one two");
}

static void expect_stdio_line(const char *expected)
{
    char line[32];
    EXPECT(fgets(line, sizeof line, stdin));
    EXPECT_EQ(strcmp(line, expected), 0);
}

REDIRECTED_TEST(input_passes_from_stdio_to_the_stream_and_back)
{
    cml_io *peer = redirect(STDIN_FILENO, kind);
    const int flags = fcntl(STDIN_FILENO, F_GETFL);
    write_text(peer, "one\ntwo\nthr");
    expect_stdio_line("one\n");
    EXPECT_EQ(ungetc('>', stdin), '>');
    cml_stream *stream = standard_stream(STDIN_FILENO);
    expect_line(stream, ">two\n");
    if (kind != TO_FILE)
        EXPECT_BLOCKS(cml_on_read_until(stream, &(cml_line){0}));
    write_text(peer, "ee\nfour\nfive\n");
    expect_line(stream, "three\n");
    cml_release(stream);
    expect_stdio_line("four\n");
    stream = standard_stream(STDIN_FILENO);
    expect_line(stream, "five\n");
    EXPECT_OK(cml_close(stream));
    cml_release(stream);
    EXPECT_EQ(fcntl(STDIN_FILENO, F_GETFL), flags);
}

GREEN_TEST(input_that_stdio_takes_in_later_makes_a_read_ready)
{
    cml_io *peer = redirect(STDIN_FILENO, TO_PIPE);
    cml_stream *stream = cml_own(standard_stream(STDIN_FILENO));
    EXPECT_BLOCKS(cml_on_stream_peek(stream, NULL, 1));
    write_text(peer, "one\ntwo\n");
    expect_stdio_line("one\n");
    expect_line(stream, "two\n");
}

GREEN_TEST(a_read_shows_the_prompt)
{
    cml_io *screen = redirect_output(TO_TERMINAL);
    redirect(STDIN_FILENO, TO_TERMINAL);
    printf("Name: ");
    EXPECT_BLOCKS(cml_on_stream_peek(cml_own(standard_stream(STDIN_FILENO)), NULL, 1));
    expect_text(screen, "Name: ");
}

GREEN_TEST(d2_a_connection_on_standard_input_and_output_keeps_its_options_and_input)
{
    const Link link = link_new(LINK_TCP);
    int value = 0;
    redirect_output(TO_PIPE);
    EXPECT_EQ(dup2(cml_io_fd(link.reader), STDOUT_FILENO), STDOUT_FILENO);
    EXPECT_EQ(setsockopt(STDOUT_FILENO, IPPROTO_TCP, TCP_NODELAY, &value, sizeof value), 0);
    write_text(link.writer, "request");
    cml_stream *stream = standard_stream(STDOUT_FILENO);
    EXPECT_OK(cml_stream_write_all(stream, pattern_new(5000), 5000, NULL));
    cml_release(stream);
    discard_bytes(link.writer, 5000);
    expect_text(link.reader, "request");
    EXPECT_BLOCKS(cml_on_hangup(link.writer));
    EXPECT_EQ(getsockopt(STDOUT_FILENO, IPPROTO_TCP, TCP_NODELAY, &value, &(socklen_t){sizeof value}), 0);
    EXPECT_EQ(value, 0);
}

GREEN_TEST(m1_only_an_open_standard_descriptor_makes_a_standard_stream)
{
    cml_stream *stream = NULL;
    EXPECT_EQ(cml_stream_open_standard(&stream, 3), -EINVAL);
    EXPECT_EQ(cml_stream_open_standard(&stream, -1), -EINVAL);
    EXPECT_EQ(cml_stream_open_standard(NULL, STDIN_FILENO), -EINVAL);
    close(STDIN_FILENO);
    EXPECT_EQ(cml_stream_open_standard(&stream, STDIN_FILENO), -EBADF);
    EXPECT(!stream);
}

SINGLE_TEST(r7_a_standard_stream_needs_a_run)
{
    const int descriptors = process_descriptor_count();
    EXPECT_EQ(cml_stream_open_standard(&(cml_stream *){NULL}, STDOUT_FILENO), CML_NO_RUN);
    EXPECT_EQ(process_descriptor_count(), descriptors);
}
