#include "scenarios.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "support/process.h"

static const char greeting[] = "hello\n";
enum { LENGTH = sizeof greeting - 1 };

/* Makes an object by the call, and gives it to the custodian. */
#define MAKE(object, call)     \
    do {                       \
        CML_TRY(call);         \
        NEED(cml_own(object)); \
    } while (0)

static int read_greeting(void *io)
{
    cml_stream *stream = NULL;
    MAKE(stream, cml_stream_open(&stream, io));
    char line[16];
    CML_TRY(cml_read_line(stream, line, sizeof line));
    EXPECT_EQ(strcmp(line, greeting), 0);
    return CML_OK;
}

static int write_greeting(cml_io *io)
{
    CML_TRY(cml_writev_all(io, (struct iovec[]){{"h", 1}, {"e", 1}}, 2, NULL));
    cml_stream *stream = NULL;
    MAKE(stream, cml_stream_open(&stream, io));
    CML_TRY(cml_stream_write_all(stream, greeting + 2, LENGTH - 2, NULL));
    return cml_stream_flush(stream);
}

/* The reader most likely has to wait, which takes more calls than finding the bytes there. */
static int pass_greeting_in(cml_group *group, void *arg)
{
    cml_io *const *ends = arg;
    CML_TRY(cml_group_spawn(group, read_greeting, ends[0]));
    CML_TRY(cml_yield());
    return write_greeting(ends[1]);
}

static int own_and_pass_greeting(cml_io *ends[2])
{
    const bool has_reader = cml_own(ends[0]) != NULL;
    NEED(cml_own(ends[1]) && has_reader);
    const ssize_t status = cml_sync_for(cml_on_readable(cml_io_fd(ends[0])), CML_US(100));
    EXPECT(status < 0);
    CML_TRY(status == CML_TIMEOUT ? CML_OK : status);
    return cml_with_group(CML_TOGETHER, pass_greeting_in, ends);
}

int use_pipes_and_files(void *unused)
{
    (void)unused;
    cml_io *ends[2];
    CML_TRY(cml_pipe(&ends[0], &ends[1]));
    CML_TRY(own_and_pass_greeting(ends));
    CML_TRY(cml_socket_pair(&ends[0], &ends[1]));
    CML_TRY(own_and_pass_greeting(ends));

    cml_io *file = NULL;
    MAKE(file, cml_file_open(&file, "/proc/self/exe", O_RDONLY, 0));
    char magic[4];
    CML_TRY(cml_read(file, magic, sizeof magic));
    EXPECT_EQ(memcmp(magic, "\177ELF", sizeof magic), 0);
    return CML_OK;
}

int use_tcp(void *unused)
{
    (void)unused;
    cml_io *listener = NULL;
    MAKE(listener, cml_tcp_listen(&listener, "127.0.0.1", 0));
    cml_address addresses[2];
    CML_TRY(cml_lookup("localhost", 1, addresses, 2));
    CML_TRY(cml_local_address(listener, &addresses[0]));
    cml_io *client = NULL;
    MAKE(client, cml_connect(&client, addresses, 1));
    CML_TRY(cml_peer_address(client, &addresses[1]));
    cml_io *server = NULL;
    MAKE(server, cml_accept(listener, &server));
    CML_TRY(cml_with_group(CML_TOGETHER, pass_greeting_in, (cml_io *[]){server, client}));
    return cml_io_shutdown(client, SHUT_WR);
}

int use_datagrams(void *unused)
{
    (void)unused;
    cml_io *server = NULL;
    MAKE(server, cml_udp_bind(&server, "127.0.0.1", 0));
    char room[16];
    cml_datagram datagram = {.data = room, .size = sizeof room};
    CML_TRY(cml_local_address(server, &datagram.peer));
    cml_io *client = NULL;
    MAKE(client, cml_udp_connect(&client, "127.0.0.1", cml_address_port(&datagram.peer)));
    static const struct iovec pieces[IOV_MAX + 1] = {{"hel", 3}, [IOV_MAX] = {"lo\n", 3}};
    CML_TRY(cml_writev(client, pieces, IOV_MAX + 1));
    CML_TRY(cml_recv_from(server, &datagram));
    datagram.size = LENGTH;
    CML_TRY(cml_send_to(server, &datagram));
    return read_greeting(client);
}

int use_children(void *unused)
{
    (void)unused;
    cml_signals *signals = NULL;
    MAKE(signals, cml_signals_open(&signals, (int[]){SIGUSR1}, 1));
    EXPECT_EQ(raise(SIGUSR1), 0);
    int result = cml_signal_wait(signals);
    CML_TRY(result);
    EXPECT_EQ(result, SIGUSR1);

    const cml_process_options options = {
        .input.kind = CML_STDIO_PIPE, .output.kind = CML_STDIO_PIPE, .errors.kind = CML_STDIO_NULL};
    cml_process *child = NULL;
    MAKE(child, cml_process_start(&child, (const char *[]){"cat", NULL}, &options));
    CML_TRY(write_greeting(cml_process_input(child)));
    CML_TRY(read_greeting(cml_process_output(child)));
    EXPECT_OK(cml_close(cml_process_input(child)));
    result = cml_process_wait(child);
    EXPECT(result <= 0);
    return result;
}
