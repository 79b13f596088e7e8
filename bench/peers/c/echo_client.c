/* Load client for the echo workload: echo-client PORT N.
 * Sends N requests to 127.0.0.1 over 64 connections, one in flight on each,
 * and checks every echoed byte. */
#include "../../common/echo.h"
#include "loopback.h"

#include <sys/epoll.h>

enum { STALL_MS = 10000 };

struct conn {
    int fd;
    size_t received;
    uint64_t request[ECHO_MESSAGE_BYTES / 8];
    char reply[ECHO_MESSAGE_BYTES];
};

static void require(int ok, const char *what)
{
    if (!ok) {
        fprintf(stderr, "echo-client: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static void open_conn(struct conn *c, int epoll, int port)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = c};
    c->fd = connect_to_loopback((uint16_t)port);
    require(epoll_ctl(epoll, EPOLL_CTL_ADD, c->fd, &event) == 0, "epoll_ctl failed");
}

/* Every request has different bytes. */
static void send_request(struct conn *c, int64_t serial)
{
    for (size_t i = 0; i < ECHO_MESSAGE_BYTES / 8; i++)
        c->request[i] = ((uint64_t)serial * 8 + i) * 0x9e3779b97f4a7c15U;
    c->received = 0;
    require(send(c->fd, c->request, ECHO_MESSAGE_BYTES, MSG_NOSIGNAL) == ECHO_MESSAGE_BYTES, "send failed");
}

/* Returns whether the reply is now complete. */
static int read_reply(struct conn *c)
{
    ssize_t got = recv(c->fd, c->reply + c->received, ECHO_MESSAGE_BYTES - c->received, 0);
    require(got > 0, "connection lost, or too many bytes");
    c->received += (size_t)got;
    if (c->received < ECHO_MESSAGE_BYTES)
        return 0;
    require(memcmp(c->reply, c->request, ECHO_MESSAGE_BYTES) == 0, "wrong bytes echoed");
    return 1;
}

int main(int argc, char **argv)
{
    int port = argc == 3 ? parse_count(argv[1]) : 0;
    int64_t n = argc == 3 ? parse_count(argv[2]) : 0;
    require(port > 0 && port < 65536 && n > 0, "usage: echo-client PORT N");

    static struct conn conns[ECHO_CONNECTIONS];
    int epoll = epoll_create1(0);
    for (int i = 0; i < ECHO_CONNECTIONS; i++)
        open_conn(&conns[i], epoll, port);

    int64_t sent = 0, done = 0;
    for (int i = 0; i < ECHO_CONNECTIONS && sent < n; i++)
        send_request(&conns[i], sent++);
    while (done < n) {
        struct epoll_event events[ECHO_CONNECTIONS];
        int ready = epoll_wait(epoll, events, ECHO_CONNECTIONS, STALL_MS);
        require(ready > 0, "the server stalled");
        for (int i = 0; i < ready; i++) {
            struct conn *c = events[i].data.ptr;
            if (!read_reply(c))
                continue;
            done++;
            if (sent < n)
                send_request(c, sent++);
        }
    }
    return EXIT_SUCCESS;
}
