/* What a stream may cost: memory while it is idle, and a worker's time while its input never ends. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

enum { ENDLESS = 1 << 30 };

static int weigh_idle_streams(void *unused)
{
    (void)unused;
    enum { STREAMS = 20 };
    Link links[STREAMS];
    cml_stream *streams[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        links[i] = link_new(LINK_UNIX);
        streams[i] = stream_on(links[i].reader);
    }
    const int64_t before = process_heap_bytes();
    for (int i = 0; i < STREAMS; i++) {
        char line[16];
        write_text(links[i].writer, i % 2 ? "whole\n" : "whole\npart");
        expect_line(streams[i], "whole\n");
        EXPECT_OK(cml_stream_write_all(streams[i], "reply", 5, NULL));
        EXPECT_OK(cml_stream_flush(streams[i]));
        EXPECT_BLOCKS(cml_on_read_line(streams[i], line, sizeof line));
    }
    EXPECT(process_heap_bytes() - before < STREAMS * KIB(1));
    write_text(links[0].writer, "ly\n");
    expect_line(streams[0], "partly\n");
    return CML_OK;
}

/* A run with one worker starts no spares, whose memory would count too. */
SINGLE_TEST(an_idle_stream_keeps_no_buffers)
{
    EXPECT_OK(cml_run(weigh_idle_streams, NULL, &(cml_options){.workers = 1}));
}

/* The buffer is never touched, since no line ends. */
static cml_event endless_line(cml_stream *stream)
{
    return cml_on_read_line(stream, cml_own_with(malloc(ENDLESS), free), ENDLESS);
}

static int cancel_after_a_moment(cml_event *event)
{
    Peer reader;
    peer_start(&reader, sync_event, event);
    EXPECT_OK(cml_sleep(A_MOMENT));
    cml_group_cancel(reader.group);
    return peer_join(&reader);
}

GREEN_TEST(k4_a_limit_or_a_cancellation_ends_a_long_read_of_a_file_and_loses_nothing)
{
    cml_stream *stream = stream_on(adopted(open("/dev/zero", O_RDONLY)));
    cml_event event = endless_line(stream);
    EXPECT_EQ(cml_within(A_MOMENT, sync_event, &event), CML_TIMEOUT);
    EXPECT_EQ(cancel_after_a_moment(&event), CML_CANCELED);
    char byte = 1;
    EXPECT_EQ(cml_read_exactly(stream, &byte, 1), 1);
    EXPECT_EQ(byte, 0);
}

static ssize_t read_a_byte_at_once(void *state, void *buffer, size_t size)
{
    (void)state;
    (void)size;
    *(char *)buffer = 'x';
    return 1;
}

/* Its peer always has more padding. */
static ssize_t skip_padding(void *state, void *buffer, size_t size)
{
    const Link *link = state;
    for (;;) {
        (void)!write(cml_io_fd(link->writer), "padding", 7);
        CML_TRY(cml_transport_read(link->reader, buffer, size));
    }
}

static ssize_t refuse_write(void *state, const void *buffer, size_t size)
{
    (void)state;
    (void)buffer;
    (void)size;
    return -EPIPE;
}

GREEN_TEST(k4_endless_input_holds_up_no_limit_timer_or_other_thread)
{
    const cml_transport transports[] = {{.read = read_a_byte_at_once, .write = refuse_write},
                                        {.read = skip_padding, .write = refuse_write}};
    for (int i = 0; i < COUNT_OF(transports); i++) {
        Link link = link_new(LINK_UNIX);
        cml_stream *stream = NULL;
        EXPECT_OK(cml_stream_open_with(&stream, link.reader, &transports[i], &link));
        cml_event event = endless_line(stream);
        EXPECT_EQ(cml_within(A_MOMENT, sync_event, &event), CML_TIMEOUT);
        EXPECT_BLOCKS(event);
        EXPECT_CHOICE(cml_choose(event, cml_after(A_MOMENT)), 1, CML_OK);
        EXPECT_CHOICE(cml_choose(cml_branch(sync_event, &event), cml_after(A_MOMENT)), 1, CML_OK);
        EXPECT_EQ(cml_try_choose(event).result, CML_AGAIN);
        EXPECT_EQ(cancel_after_a_moment(&event), CML_CANCELED);
        cml_release(stream);
    }
}

GREEN_TEST(a_transport_may_come_from_an_older_or_a_newer_header)
{
    struct {
        cml_transport known;
        void (*unknown)(void *state);
    } newer = {{.read = read_a_byte_at_once, .write = refuse_write, .release = trace}, NULL};
    cml_io *io = link_new(LINK_UNIX).reader;
    cml_stream *streams[2] = {NULL, NULL};
    EXPECT_OK((cml_stream_open_with)(&streams[0], io, &newer.known, "older"));
    EXPECT_OK(cml_stream_open_with_raw(sizeof newer, &streams[1], io, &newer.known, "newer"));
    newer.unknown = trace;
    EXPECT_EQ(cml_stream_open_with_raw(sizeof newer, &streams[1], io, &newer.known, "refused"), -EINVAL);
    cml_release(streams[0]);
    cml_release(streams[1]);
    EXPECT_TRACE("refused older newer");
}
