/* A stream's transport, shaped like TLS and written on the public interface alone. Each end greets first, whichever
 * call comes first. Bytes then go inverted, in records with a length in front. An empty record is the end. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

enum { LONGEST_RECORD = 255, BULK = 400000 };

typedef struct {
    cml_io *io;
    bool is_greeted, is_ending;
    unsigned char in[2 * (LONGEST_RECORD + 1)], out[LONGEST_RECORD + 1];
    size_t received, unsent;
} Records;

static int send_held(Records *records)
{
    while (records->unsent > 0) {
        const ssize_t count = cml_transport_write(records->io, records->out, records->unsent);
        CML_TRY(count);
        records->unsent -= (size_t)count;
        memmove(records->out, records->out + count, records->unsent);
    }
    return CML_OK;
}

/* It reads ahead, so the writer's handshake may take in the reader's first record. */
static int receive_more(Records *records)
{
    const ssize_t count =
        cml_transport_read(records->io, records->in + records->received, sizeof records->in - records->received);
    CML_TRY(count);
    records->received += (size_t)count;
    return count > 0 ? CML_OK : -EPROTO;
}

static void drop_received(Records *records, size_t count)
{
    records->received -= count;
    memmove(records->in, records->in + count, records->received);
}

static int shake_hands(Records *records)
{
    if (records->is_greeted)
        return CML_OK;
    CML_TRY(send_held(records));
    CML_TRY(receive_more(records));
    drop_received(records, 1);
    records->is_greeted = true;
    return CML_OK;
}

static ssize_t read_record(void *state, void *buffer, size_t size)
{
    Records *records = state;
    CML_TRY(shake_hands(records));
    while (records->received == 0 || records->received <= records->in[0])
        CML_TRY(receive_more(records));
    const size_t length = records->in[0];
    const size_t count = length < size ? length : size;
    for (size_t i = 0; i < count; i++)
        ((unsigned char *)buffer)[i] = (unsigned char)~records->in[1 + i];
    records->in[count] = (unsigned char)(length - count);
    drop_received(records, count + (count > 0 && count == length));
    return (ssize_t)count;
}

static int flush_records(void *state)
{
    CML_TRY(shake_hands(state));
    return send_held(state);
}

static ssize_t write_record(void *state, const void *buffer, size_t size)
{
    Records *records = state;
    CML_TRY(flush_records(records));
    const size_t length = size < LONGEST_RECORD ? size : LONGEST_RECORD;
    records->out[0] = (unsigned char)length;
    for (size_t i = 0; i < length; i++)
        records->out[1 + i] = (unsigned char)~((const unsigned char *)buffer)[i];
    records->unsent = length + 1;
    return (ssize_t)length;
}

static int end_records(void *state)
{
    Records *records = state;
    if (!records->is_ending)
        CML_TRY(write_record(records, "", 0));
    records->is_ending = true;
    return send_held(records);
}

static const cml_transport in_records = {read_record, write_record, flush_records, end_records, free};

static cml_stream *records_through(const cml_transport *transport, cml_io *io)
{
    Records *records = malloc(sizeof *records);
    *records = (Records){.io = io, .out = "G", .unsent = 1};
    cml_stream *stream = NULL;
    EXPECT_OK(cml_stream_open_with(&stream, io, transport, records));
    return cml_own(stream);
}

static cml_stream *records_on(cml_io *io)
{
    return records_through(&in_records, io);
}

static int send_pattern(void *stream)
{
    CML_TRY(cml_stream_write_all(stream, pattern_new(BULK), BULK, NULL));
    return cml_stream_shutdown(stream);
}

static int receive_pattern(void *stream)
{
    char bytes[1000];
    for (size_t total = 0; total < BULK;) {
        EXPECT_EQ(cml_read_exactly(stream, bytes, sizeof bytes), sizeof bytes);
        for (size_t i = 0; i < sizeof bytes; i++)
            EXPECT_EQ(bytes[i], pattern_at(total++));
    }
    return (int)cml_stream_read(stream, bytes, 1);
}

GREEN_TEST(both_ends_read_and_write_at_once)
{
    const Link link = link_new(LINK_UNIX);
    cml_stream *ends[] = {records_on(link.reader), records_on(link.writer)};
    Peer peers[4];
    for (int i = 0; i < COUNT_OF(peers); i++)
        peer_start(&peers[i], i % 2 ? receive_pattern : send_pattern, ends[i / 2]);
    for (int i = 0; i < COUNT_OF(peers); i++)
        EXPECT_EQ(peer_join(&peers[i]), 0);
}

GREEN_TEST(a_flush_may_wait_for_input)
{
    const Link link = link_new(LINK_TCP);
    cml_stream *stream = records_on(link.writer);
    EXPECT_EQ(cml_stream_write(stream, "\xbe", 1), 1);
    const cml_event flush = cml_on_stream_flush(stream);
    EXPECT_BLOCKS(flush);
    Peer writer;
    start_waiting(&writer, &flush);
    write_text(link.reader, "G");
    EXPECT_OK(peer_join(&writer));
    expect_text(link.reader, "G\1A");
}

GREEN_TEST(the_reader_gets_what_the_writer_took_in)
{
    const Link link = link_new(LINK_UNIX);
    cml_stream *stream = records_on(link.reader);
    char line[8];
    const cml_event read = cml_on_read_line(stream, line, sizeof line);
    Peer reader;
    start_waiting(&reader, &read);
    write_text(link.writer, "G\2\xbe\xf5");
    EXPECT_OK(cml_stream_flush(stream));
    EXPECT_EQ(peer_join(&reader), 2);
    EXPECT_CONTAINS(line, "A\n");
}

static int greeter; /* the peer's descriptor, until it has greeted */

/* The greeting comes just after the writer has looked for it. */
static int flush_then_be_greeted(void *state)
{
    const int status = flush_records(state);
    if (greeter >= 0)
        EXPECT_EQ(write(greeter, "G", 1), 1);
    greeter = -1;
    return status;
}

GREEN_TEST(the_writer_does_not_wait_for_what_the_reader_took_in)
{
    static const cml_transport late = {read_record, write_record, flush_then_be_greeted, NULL, free};
    for (int round = 0; round < 50; round++) {
        const Link link = link_new(LINK_UNIX);
        cml_stream *stream = records_through(&late, link.reader);
        greeter = cml_io_fd(link.writer);
        char byte;
        EXPECT_CHOICE(cml_choose(cml_on_stream_flush(stream), cml_on_stream_read(stream, &byte, 1)), 0, CML_OK);
    }
}

GREEN_TEST(e8_a_part_of_a_record_commits_nothing_and_errors_pass_through)
{
    const Link link = link_new(LINK_TCP);
    cml_stream *stream = records_on(link.reader);
    char line[8];
    for (const char *next = "G\2\xbe\xf5"; *next != '\0'; next++) {
        EXPECT_BLOCKS(cml_on_read_line(stream, line, sizeof line));
        EXPECT_EQ(cml_write(link.writer, next, 1), 1);
    }
    expect_line(stream, "A\n");
    expect_text(link.writer, "G");
    EXPECT_OK(cml_close(link.writer));
    EXPECT_EQ(cml_read_line(stream, line, sizeof line), -EPROTO);
}

/* Fails only once, where its input has a '!'. */
static ssize_t read_until_bang(void *state, void *buffer, size_t size)
{
    Records *records = state;
    (void)size;
    if (records->received == 0)
        CML_TRY(receive_more(records));
    const char byte = *(char *)buffer = (char)records->in[0];
    drop_received(records, 1);
    return byte == '!' ? -EBADMSG : 1;
}

GREEN_TEST(an_error_that_comes_right_behind_some_bytes_is_returned_after_them)
{
    const Link link = link_new(LINK_TCP);
    cml_stream *stream = records_through(&(cml_transport){read_until_bang, write_record, .release = free}, link.reader);
    write_text(link.writer, "ab\n!");
    expect_line(stream, "ab\n");
    EXPECT_CHOICE(cml_choose(cml_on_stream_peek(stream, NULL, 1), cml_never()), 0, -EBADMSG);
}

GREEN_TEST(m1_the_state_is_released_even_where_the_open_fails)
{
    const cml_transport traced = {.read = read_record, .write = write_record, .release = trace};
    cml_stream *stream = NULL;
    EXPECT_EQ(cml_stream_open_with(&stream, NULL, &traced, "null"), -EINVAL);
    EXPECT_EQ(cml_stream_open_with(&stream, adopted(open("/dev/null", O_RDONLY)), &traced, "file"), -ENOTSUP);
    EXPECT_OK(cml_stream_open_with(&stream, link_new(LINK_UNIX).reader, &traced, "used"));
    EXPECT_TRACE("null file");
    cml_release(stream);
    EXPECT_TRACE("null file used");
}
