#include "net.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "process.h"

cml_io *adopted(int fd)
{
    cml_io *io = NULL;
    EXPECT_OK(cml_io_adopt(&io, fd));
    return cml_own(io);
}

cml_io *listener_new(void)
{
    cml_io *listener = NULL;
    EXPECT_OK(cml_tcp_listen(&listener, LOOPBACK, 0));
    return cml_own(listener);
}

cml_address address_of(cml_io *socket)
{
    cml_address address;
    EXPECT_OK(cml_local_address(socket, &address));
    return address;
}

uint16_t port_of(cml_io *socket)
{
    const cml_address address = address_of(socket);
    return cml_address_port(&address);
}

cml_io *connected_to(cml_io *listener)
{
    const cml_address address = address_of(listener);
    cml_io *client = NULL;
    EXPECT_OK(cml_connect(&client, &address, 1));
    return cml_own(client);
}

cml_io *accepted_from(cml_io *listener)
{
    cml_io *connection = NULL;
    EXPECT_OK(cml_accept(listener, &connection));
    return cml_own(connection);
}

cml_stream *stream_on(cml_io *io)
{
    cml_stream *stream = NULL;
    EXPECT_OK(cml_stream_open(&stream, io));
    return cml_own(stream);
}

cml_io *refuser_new(void)
{
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    EXPECT_EQ(bind(fd, (const struct sockaddr *)&address, sizeof address), 0);
    return adopted(fd);
}

cml_io *staller_new(void)
{
    cml_io *listener = listener_new();
    EXPECT_EQ(listen(cml_io_fd(listener), 0), 0);
    connected_to(listener);
    EXPECT_OK(cml_sync(cml_on_readable(cml_io_fd(listener))));
    return listener;
}

int open_descriptors(void)
{
    cml_io *ends[2];
    EXPECT_OK(cml_pipe(&ends[0], &ends[1]));
    cml_release(ends[0]);
    cml_release(ends[1]);
    return process_descriptor_count();
}

static struct rlimit usual_limit;

void limit_descriptors(int spare)
{
    int limit = 0;
    while (fcntl(limit, F_GETFD) >= 0 || spare-- > 0)
        limit++;
    EXPECT_EQ(getrlimit(RLIMIT_NOFILE, &usual_limit), 0);
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)limit, usual_limit.rlim_max}), 0);
}

void allow_descriptors(void)
{
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &usual_limit), 0);
}

static Link tcp_link(void)
{
    cml_io *listener = listener_new();
    /* Fixed buffers, so that a link that is full stays full. */
    EXPECT_EQ(setsockopt(cml_io_fd(listener), SOL_SOCKET, SO_RCVBUF, &(int){1 << 17}, sizeof(int)), 0);
    cml_io *writer = connected_to(listener);
    EXPECT_EQ(setsockopt(cml_io_fd(writer), SOL_SOCKET, SO_SNDBUF, &(int){1 << 17}, sizeof(int)), 0);
    return (Link){accepted_from(listener), writer};
}

static Link adopted_link(LinkKind kind)
{
    int fds[2];
    open_descriptors();
    EXPECT_EQ(kind == LINK_BLOCKING_SOCKET ? socketpair(AF_UNIX, SOCK_STREAM, 0, fds) : pipe(fds), 0);
    if (kind == LINK_PROBED)
        limit_descriptors(0);
    const Link link = {adopted(fds[0]), adopted(fds[1])};
    if (kind == LINK_PROBED)
        allow_descriptors();
    return link;
}

Link link_new(LinkKind kind)
{
    if (kind == LINK_TCP)
        return tcp_link();
    if (kind != LINK_UNIX && kind != LINK_PIPE)
        return adopted_link(kind);
    Link link = {NULL, NULL};
    EXPECT_OK((kind == LINK_UNIX ? cml_socket_pair : cml_pipe)(&link.reader, &link.writer));
    return (Link){cml_own(link.reader), cml_own(link.writer)};
}

typedef struct {
    void (*body)(Link link);
    LinkKind kind;
} LinkCase;

static int run_link_case(void *arg)
{
    const LinkCase *test = arg;
    test->body(link_new(test->kind));
    return CML_OK;
}

void for_each_link(void (*body)(Link link))
{
    const int before = open_descriptors();
    for (LinkKind kind = LINK_TCP; kind < LINK_KINDS; kind++)
        EXPECT_OK(cml_contained(run_link_case, &(LinkCase){body, kind}));
    /* A peer's use of the custodian may end a little after its join, but a shutdown closes at once. */
    EXPECT_EQ(process_descriptor_count(), before);
}

void write_text(cml_io *io, const char *text)
{
    EXPECT_OK(cml_write_all(io, text, strlen(text), NULL));
}

void expect_text(cml_io *io, const char *expected)
{
    char got[256] = "";
    EXPECT(strlen(expected) < sizeof got);
    for (size_t length = 0; length < strlen(expected);) {
        const ssize_t count = cml_read(io, got + length, strlen(expected) - length);
        EXPECT(count > 0);
        length += (size_t)count;
    }
    EXPECT_CONTAINS(got, expected);
}

int close_io(void *io)
{
    return cml_close((cml_io *)io);
}

void expect_end(cml_io *io)
{
    char byte = 0;
    EXPECT_EQ(cml_read(io, &byte, 1), 0);
}

void expect_line(cml_stream *stream, const char *expected)
{
    char line[256];
    EXPECT_EQ(cml_read_line(stream, line, sizeof line), strlen(expected));
    EXPECT_EQ(strlen(line), strlen(expected));
    EXPECT_CONTAINS(line, expected);
}

size_t fill_link(Link link)
{
    static const char zeros[1 << 16];
    size_t total = 0;
    ssize_t count = 0;
    while ((count = cml_sync_for(cml_on_write(link.writer, zeros, sizeof zeros), A_MOMENT)) > 0)
        total += (size_t)count;
    EXPECT_EQ(count, CML_TIMEOUT);
    return total;
}

void discard_bytes(cml_io *io, size_t count)
{
    for (char bytes[1 << 14]; count > 0;) {
        const ssize_t got = cml_read(io, bytes, count < sizeof bytes ? count : sizeof bytes);
        EXPECT(got > 0);
        count -= (size_t)got;
    }
}

char pattern_at(size_t offset)
{
    return (char)(offset % 251);
}

char *pattern_new(size_t size)
{
    char *bytes = cml_own_with(malloc(size), free);
    EXPECT(bytes != NULL);
    for (size_t i = 0; i < size; i++)
        bytes[i] = pattern_at(i);
    return bytes;
}

int read_pattern(void *io)
{
    char bytes[1 << 14];
    size_t total = 0;
    ssize_t count = 0;
    while ((count = cml_read(io, bytes, sizeof bytes)) > 0)
        for (ssize_t i = 0; i < count; i++)
            EXPECT_EQ(bytes[i], pattern_at(total++));
    EXPECT_EQ(count, 0);
    return (int)total;
}

ssize_t win_against_always(cml_event event)
{
    for (;;) {
        const cml_choice choice = cml_choose(event, cml_always());
        if (choice.index == 0)
            return choice.result;
        EXPECT_CHOICE(choice, 1, CML_OK);
    }
}

void lose(cml_event event)
{
    Offer offer = offering(event);
    EXPECT_CHOICE(cml_choose(offer_branch(&offer), cml_branch(give_result, &(int){7})), 1, 7);
    EXPECT_LOST(&offer);
}

void start_waiting(Peer *peer, const cml_event *event)
{
    peer_start_blocked(peer, sync_event, (void *)(uintptr_t)event);
}
