#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "scenarios.h"

/* Writes until the socket and the stream's buffer are both full. */
static int fill(cml_stream *stream)
{
    static const char bytes[4096];
    for (;;) {
        const ssize_t count = cml_try_choose(cml_on_stream_write(stream, bytes, sizeof bytes)).result;
        if (count < 0)
            return count == CML_AGAIN ? CML_OK : (int)count;
    }
}

static int read_to_end(void *io)
{
    static char bytes[1 << 16];
    ssize_t count = 0;
    while ((count = cml_read(io, bytes, sizeof bytes)) > 0) {
    }
    return count == -ECONNRESET ? CML_OK : (int)count;
}

static int close_when_full(cml_group *group, void *arg)
{
    cml_io *const *ends = arg;
    cml_stream *stream = NULL;
    CML_TRY(cml_stream_open(&stream, ends[1]));
    int status = fill(stream);
    if (status == CML_OK)
        status = cml_group_spawn(group, read_to_end, ends[0]);
    if (status == CML_OK)
        status = cml_close(stream);
    else
        cml_stream_abort(stream);
    cml_release(stream);
    return status;
}

static int linger_on_tcp(void *unused)
{
    (void)unused;
    const int smallest = 1;
    cml_io *listener = NULL;
    cml_io *ends[2] = {NULL, NULL};
    cml_address address;
    CML_TRY(cml_tcp_listen(&listener, "127.0.0.1", 0));
    NEED(cml_own(listener));
    CML_TRY(cml_local_address(listener, &address));
    CML_TRY(cml_connect(&ends[1], &address, 1));
    NEED(cml_own(ends[1]));
    CML_TRY(cml_accept(listener, &ends[0]));
    NEED(cml_own(ends[0]));
    if (setsockopt(cml_io_fd(ends[1]), SOL_SOCKET, SO_SNDBUF, &smallest, sizeof smallest) != 0)
        return -errno;
    return cml_with_group(CML_TOGETHER, close_when_full, ends);
}

/* The custodian closes the peer, so that the run's end has nothing to wait for. */
int use_lingering(void *unused)
{
    return cml_contained(linger_on_tcp, unused);
}

enum { LONG_LINE = 40000 }; /* makes both buffers grow */

static int parse_lines(void *stream)
{
    const char *data = NULL;
    CML_TRY(cml_stream_peek(stream, &data, 6));
    EXPECT_EQ(memcmp(data, "head\r\n", 6), 0);
    EXPECT_OK(cml_stream_consume(stream, 6));
    cml_line line = {.delimiter = "\r\n"};
    CML_TRY(cml_read_until(stream, &line));
    EXPECT_EQ(line.length, LONG_LINE);
    CML_TRY(cml_sync(cml_on_hangup(cml_stream_io(stream))));
    CML_TRY(cml_read_until(stream, &line));
    EXPECT_EQ(strcmp(line.text, "tail"), 0);
    return CML_OK;
}

static int print_lines(cml_group *group, void *arg)
{
    cml_stream *const *streams = arg;
    CML_TRY(cml_group_spawn(group, parse_lines, streams[0]));
    CML_TRY(cml_stream_printf(streams[1], "head\r\n"));
    CML_TRY(cml_stream_printf(streams[1], "%*d\r\n", LONG_LINE, 0));
    CML_TRY(cml_stream_printf(streams[1], "tail"));
    return cml_stream_shutdown(streams[1]);
}

static int pass_lines(void *unused)
{
    (void)unused;
    cml_io *ends[2] = {NULL, NULL};
    cml_stream *streams[3] = {NULL, NULL, NULL};
    CML_TRY(cml_tcp_listen_with(&ends[0], "127.0.0.1", 0, &(cml_listen_options){.reuse_port = true, .backlog = 1}));
    cml_release(ends[0]);
    CML_TRY(cml_stream_open_standard(&streams[2], STDERR_FILENO));
    cml_release(streams[2]);

    CML_TRY(cml_socket_pair(&ends[0], &ends[1]));
    const bool has_reader = cml_own(ends[0]) != NULL;
    NEED(cml_own(ends[1]) && has_reader);
    for (int i = 0; i < 2; i++) {
        CML_TRY(cml_stream_open(&streams[i], ends[i]));
        NEED(cml_own(streams[i]));
    }
    return cml_with_group(CML_TOGETHER, print_lines, streams);
}

int use_lines(void *unused)
{
    return cml_contained(pass_lines, unused);
}
