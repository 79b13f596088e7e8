/* Reading in the stream's own buffer: cml_stream_peek, cml_stream_consume and cml_read_until. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

static void expect_peek(cml_stream *stream, size_t at_least, const char *expected)
{
    const char *data = NULL;
    EXPECT_EQ(cml_stream_peek(stream, &data, at_least), strlen(expected));
    EXPECT_EQ(memcmp(data, expected, strlen(expected)), 0);
}

static void expect_until(cml_stream *stream, cml_line line, const char *expected, size_t size)
{
    EXPECT_EQ(cml_read_until(stream, &line), size);
    EXPECT_EQ(line.length, strlen(expected));
    EXPECT_EQ(strcmp(line.text, expected), 0);
}

static cml_stream *stream_on_file(const char *bytes, size_t size)
{
    FILE *file = tmpfile();
    EXPECT_EQ(fwrite(bytes, 1, size, file), size);
    rewind(file);
    cml_io *io = adopted(dup(fileno(file)));
    EXPECT_EQ(fclose(file), 0);
    return stream_on(io);
}

LINK_TEST(a_peek_shows_all_that_is_buffered_and_consumes_nothing)
{
    cml_stream *stream = stream_on(link.reader);
    write_text(link.writer, "one two\n");
    expect_peek(stream, 0, "");
    expect_peek(stream, 1, "one two\n");
    EXPECT_EQ(cml_stream_peek(stream, NULL, 8), 8);
    EXPECT_OK(cml_stream_consume(stream, 4));
    EXPECT_EQ(cml_stream_consume(stream, 5), -EINVAL);
    write_text(link.writer, "three");
    expect_peek(stream, 0, "two\n");
    expect_peek(stream, 5, "two\nthree");
    expect_line(stream, "two\n");
    EXPECT_OK(cml_close(link.writer));
    EXPECT_EQ(cml_stream_peek(stream, NULL, SIZE_MAX), -ENODATA);
    expect_peek(stream, 5, "three");
    EXPECT_OK(cml_stream_consume(stream, 5));
    expect_peek(stream, 1, "");
}

GREEN_TEST(e8_a_peek_or_a_line_that_does_not_commit_leaves_everything_alone)
{
    const Link link = link_new(LINK_TCP);
    cml_stream *stream = stream_on(link.reader);
    const char *data = NULL;
    cml_line line = {.delimiter = "\r\n"};
    cml_event events[] = {cml_on_stream_peek(stream, &data, 6), cml_on_read_until(stream, &line)};
    write_text(link.writer, "part\r");
    expect_peek(stream, 5, "part\r");
    for (int i = 0; i < COUNT_OF(events); i++) {
        EXPECT_BLOCKS(events[i]);
        EXPECT_CHOICE(cml_choose(cml_branch(sync_event, &events[i]), cml_after(A_MOMENT)), 1, CML_OK);
    }
    write_text(link.writer, "\n");
    EXPECT_EQ(cml_stream_peek(stream, NULL, 6), 6);
    for (int i = 0; i < COUNT_OF(events); i++) {
        lose(events[i]);
        EXPECT_EQ(call_interrupted(CML_CANCELED, sync_event, &events[i]), CML_CANCELED);
        EXPECT_EQ(call_interrupted(CML_TIMEOUT, sync_event, &events[i]), CML_TIMEOUT);
    }
    EXPECT(!data && !line.text);
    EXPECT_EQ(win_against_always(events[0]), 6);
    EXPECT_EQ(memcmp(data, "part\r\n", 6), 0);
    EXPECT_EQ(win_against_always(events[1]), 6);
    EXPECT_EQ(strcmp(line.text, "part"), 0);
}

static int peek_at_buffer(void *stream)
{
    return (int)cml_stream_peek(stream, NULL, 0);
}

static int read_until_newline(void *stream)
{
    return (int)cml_read_until(stream, &(cml_line){0});
}

GREEN_TEST(k1_buffered_input_does_not_hide_a_cancellation_or_a_close)
{
    cml_stream *stream = stream_on_file("line\nline\n", 10);
    expect_line(stream, "line\n");
    EXPECT_EQ(call_interrupted(CML_CANCELED, peek_at_buffer, stream), CML_CANCELED);
    EXPECT_EQ(call_interrupted(CML_CANCELED, read_until_newline, stream), CML_CANCELED);
    EXPECT_OK(cml_close(stream));
    EXPECT_EQ(peek_at_buffer(stream), CML_CLOSED);
    EXPECT_EQ(read_until_newline(stream), CML_CLOSED);
}

GREEN_TEST(peeked_bytes_outlast_a_consume_a_write_and_another_threads_close)
{
    const Link link = link_new(LINK_TCP);
    cml_stream *stream = stream_on(link.reader);
    const char *data = NULL;
    write_text(link.writer, "request");
    EXPECT_EQ(cml_stream_peek(stream, &data, 7), 7);
    EXPECT_OK(cml_stream_consume(stream, 7));
    write_text(link.writer, "OVERWRITE");
    EXPECT_OK(cml_stream_printf(stream, "got %.7s", data));
    EXPECT_OK(cml_stream_flush(stream));
    EXPECT_OK(cml_stream_write_all(stream, data, 7, NULL));
    Peer closer;
    peer_start(&closer, close_io, link.reader);
    EXPECT_OK(peer_join(&closer));
    EXPECT_EQ(memcmp(data, "request", 7), 0);
    expect_text(link.writer, "got requestrequest");
}

enum { LARGE = 3000000 };

/* Without glibc the heap is measured as resident memory, which includes stacks. */
#ifdef __GLIBC__
#define SLACK KIB(8)
#else
#define SLACK KIB(512)
#endif

static int send_large(void *io)
{
    static const char zeros[LARGE];
    return cml_write_all(io, zeros, sizeof zeros, NULL);
}

static int weigh_buffers(void *unused)
{
    (void)unused;
    const Link link = link_new(LINK_TCP);
    cml_stream *stream = stream_on(link.reader);
    const cml_event announced = cml_on_stream_peek(stream, NULL, MIB(500));
    Peer peer;
    start_waiting(&peer, &announced);
    const int64_t before = process_heap_bytes();
    write_text(link.writer, "x");
    EXPECT_OK(cml_sleep(5 * A_MOMENT));
    EXPECT(process_heap_bytes() - before < SLACK);
    cml_group_cancel(peer.group);
    EXPECT_EQ(peer_join(&peer), CML_CANCELED);

    for (size_t left = 1; left != SIZE_MAX; left--) {
        peer_start(&peer, send_large, link.writer);
        EXPECT_EQ(cml_stream_peek(stream, NULL, LARGE + 1), LARGE + 1);
        EXPECT_OK(peer_join(&peer));
        EXPECT_OK(cml_stream_consume(stream, LARGE + 1 - left));
        EXPECT_EQ(cml_stream_peek(stream, NULL, 0), left);
        EXPECT(process_heap_bytes() - before < SLACK);
    }

    write_text(link.writer, "y");
    expect_peek(stream, 1, "y");
    EXPECT_OK(cml_stream_consume(stream, 1));
    start_waiting(&peer, &announced);
    EXPECT(process_heap_bytes() - before < SLACK);
    EXPECT_OK(cml_close(stream));
    EXPECT_EQ(peer_join(&peer), CML_CLOSED);
    return CML_OK;
}

SINGLE_TEST(the_buffer_follows_what_has_arrived_down_as_well_as_up)
{
    EXPECT_OK(cml_run(weigh_buffers, NULL, &(cml_options){.workers = 1}));
}

GREEN_TEST(a_line_may_end_with_any_delimiter)
{
    static const char input[] = "a\rb\n\nc\r\nd\r\n\r\r\n\r\ne\0f\0\1\0\0g--x--y--ylast";
    cml_stream *stream = stream_on_file(input, sizeof input - 1);
    expect_until(stream, (cml_line){0}, "a\rb", 4);
    expect_until(stream, (cml_line){0}, "", 1);
    expect_until(stream, (cml_line){.delimiter = "\r\n"}, "c", 3);
    expect_until(stream, (cml_line){.delimiter = "\r\n\r\n"}, "d\r\n\r", 8);
    expect_until(stream, (cml_line){.delimiter = ""}, "e", 2);
    cml_line line = {.delimiter = "\0\0", .delimiter_size = 2};
    EXPECT_EQ(cml_read_until(stream, &line), 5);
    EXPECT_EQ(line.length, 3);
    expect_until(stream, (cml_line){.delimiter = "--y--y"}, "g--x", 10);
    expect_until(stream, (cml_line){0}, "last", 4);
    EXPECT_EQ(cml_read_until(stream, &line), 0);
}

GREEN_TEST(a_line_beyond_the_limit_stays_in_the_stream)
{
    const Link link = link_new(LINK_PIPE);
    cml_stream *stream = stream_on(link.reader);
    cml_line line = {.delimiter = "\r\n", .limit = 5};
    write_text(link.writer, "abc\r\nabcd\r\nabcde");
    expect_until(stream, line, "abc", 5);
    EXPECT_EQ(cml_read_until(stream, &line), -EMSGSIZE);
    EXPECT_OK(cml_stream_consume(stream, 1));
    expect_until(stream, line, "bcd", 5);
    EXPECT_BLOCKS(cml_on_read_until(stream, &line));
    EXPECT_OK(cml_close(link.writer));
    expect_until(stream, line, "abcde", 5);

    EXPECT_EQ(read_until_newline(stream_on(adopted(open("/dev/zero", O_RDONLY)))), -EMSGSIZE);
}

/* The sizes lie around the buffer's own, so the last line ends at the very end of the buffer too. */
GREEN_TEST(long_lines_come_whole_from_a_file)
{
    static char input[(1 << 21) + 2];
    memset(input, 'x', sizeof input);
    for (size_t power = 1 << 14; power < sizeof input; power <<= 7) {
        for (size_t size = power - 1; size <= power + 1; size++) {
            cml_line line = {.limit = SIZE_MAX};
            EXPECT_EQ(cml_read_until(stream_on_file(input, size), &line), size);
            EXPECT_EQ(strlen(line.text), size);
        }
    }
}

GREEN_TEST(a_failed_search_says_nothing_of_another_delimiter_or_of_later_lines)
{
    enum { PADDING = 2000 };
    const Link link = link_new(LINK_PIPE);
    cml_stream *stream = stream_on(link.reader);
    char delimiter[] = "ab";
    cml_line line = {.delimiter = delimiter};
    char padding[PADDING + 1] = "";
    memset(padding, '.', PADDING);
    write_text(link.writer, "1ac2");
    write_text(link.writer, padding);
    write_text(link.writer, "a");
    EXPECT_EQ(cml_stream_peek(stream, NULL, PADDING + 5), PADDING + 5);
    EXPECT_BLOCKS(cml_on_read_until(stream, &line));
    delimiter[1] = 'c';
    expect_until(stream, line, "1", 3);
    EXPECT_BLOCKS(cml_on_read_until(stream, &line));
    EXPECT_OK(cml_stream_consume(stream, 1));
    write_text(link.writer, "c3ac");
    expect_until(stream, line, padding, PADDING + 2);
    expect_until(stream, line, "3", 3);
}

enum { TRICKLE = 300000 };

/* Every byte could end the delimiter, so searching from the start each time would take 45 billion comparisons. */
static ssize_t trickle(void *state, void *buffer, size_t size)
{
    (void)size;
    size_t *sent = state;
    *(char *)buffer = ++*sent == TRICKLE - 1 ? '\r' : '\n';
    return 1;
}

static ssize_t write_nothing(void *state, const void *buffer, size_t size)
{
    (void)state;
    (void)buffer;
    (void)size;
    return -EPIPE;
}

static const cml_transport trickling = {.read = trickle, .write = write_nothing};

GREEN_TEST(a_line_that_trickles_in_is_searched_once)
{
    size_t sent = 0;
    cml_stream *stream = NULL;
    EXPECT_OK(cml_stream_open_with(&stream, link_new(LINK_UNIX).reader, &trickling, &sent));
    EXPECT_EQ(cml_read_until(stream, &(cml_line){.delimiter = "\r\n"}), TRICKLE);
    cml_release(stream);
}

/* Like trickle, but each step of a read gets one byte only. */
static ssize_t drip(void *state, void *buffer, size_t size)
{
    static bool is_dry;
    is_dry = !is_dry;
    return is_dry ? CML_WANT_READ : trickle(state, buffer, size);
}

GREEN_TEST(d5_a_line_is_searched_once_for_each_delimiter_of_a_choice)
{
    static const cml_transport dripping = {.read = drip, .write = write_nothing};
    size_t sent = 0;
    cml_stream *stream = NULL;
    EXPECT_OK(cml_stream_open_with(&stream, link_new(LINK_UNIX).reader, &dripping, &sent));
    cml_line lines[] = {{.delimiter = "a\n"}, {.delimiter = "\r\n"}, {.delimiter = "b\n"}};
    EXPECT_CHOICE(cml_choose(cml_on_read_until(stream, &lines[0]), cml_on_read_until(stream, &lines[1]),
                             cml_on_read_until(stream, &lines[2])),
                  1, TRICKLE);
    cml_release(stream);
}

GREEN_TEST(only_its_own_transport_gets_a_streams_state)
{
    size_t sent = 0;
    cml_io *io = link_new(LINK_UNIX).reader;
    cml_stream *stream = NULL;
    EXPECT_OK(cml_stream_open_with(&stream, io, &trickling, &sent));
    const cml_transport copy = trickling;
    EXPECT(cml_transport_state(stream, &copy) == &sent);
    EXPECT(!cml_transport_state(stream, &(cml_transport){.write = write_nothing}));
    EXPECT(!cml_transport_state(stream, NULL));
    EXPECT(!cml_transport_state(stream_on(io), &trickling));
    EXPECT(!cml_transport_state(NULL, &trickling));
    cml_release(stream);
}

GREEN_TEST(m1_a_peek_a_consume_and_a_line_refuse_null)
{
    EXPECT_EQ(cml_stream_peek(NULL, NULL, 0), -EINVAL);
    EXPECT_EQ(cml_stream_consume(NULL, 0), -EINVAL);
    EXPECT_EQ(read_until_newline(NULL), -EINVAL);
    EXPECT_EQ(cml_read_until(stream_on_file("", 0), NULL), -EINVAL);
}
