/* The echo workload with no library: one epoll loop, and one recv and one send for each request. It shows what the
 * kernel alone costs. WORKERS is ignored. */
#include "../../common/echo.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

static ssize_t must(ssize_t result)
{
    if (result < 0) {
        perror("epoll-loop");
        _Exit(EXIT_FAILURE);
    }
    return result;
}

static int listen_on_loopback(uint16_t *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = (int)must(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    /* Accepted sockets inherit it. */
    must(setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
    must(bind(listener, (struct sockaddr *)&address, sizeof address));
    must(listen(listener, SOMAXCONN));
    must(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    *port = ntohs(address.sin_port);
    return listener;
}

static void watch(int epoll, int fd, uint32_t events)
{
    must(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = events, .data.fd = fd}));
}

/* A connection has one small request in flight, so one recv drains it and the send never blocks. */
static ssize_t echo_once(int fd)
{
    char buffer[ECHO_BUFFER_BYTES];
    ssize_t got = must(recv(fd, buffer, sizeof buffer, 0));
    return got > 0 ? must(send(fd, buffer, (size_t)got, MSG_NOSIGNAL)) : must(close(fd));
}

/* Echoes until the client's output ends, as it does at its exit, and gives the count of bytes. */
static int64_t serve(int listener, int client_output)
{
    int epoll = (int)must(epoll_create1(0));
    watch(epoll, listener, EPOLLIN);
    watch(epoll, client_output, EPOLLIN);
    for (int64_t total = 0;;) {
        struct epoll_event events[ECHO_CONNECTIONS];
        ssize_t ready = must(epoll_wait(epoll, events, ECHO_CONNECTIONS, -1));
        for (ssize_t i = 0; i < ready; i++) {
            int fd = events[i].data.fd;
            if (fd == client_output)
                return total;
            if (fd == listener)
                watch(epoll, (int)must(accept(listener, NULL, NULL)), EPOLLIN | EPOLLET);
            else
                total += echo_once(fd);
        }
    }
}

int main(int argc, char **argv)
{
    struct args args = parse_args(argc, argv);
    if (strcmp(args.workload, "echo") != 0)
        return EXIT_NO_WORKLOAD;
    uint16_t port = 0;
    int listener = listen_on_loopback(&port);
    char command[ECHO_COMMAND_BYTES];

    double start = cpu_ns();
    FILE *client = allocated(popen(echo_client_command(command, port, args.n), "r"));
    int64_t total = serve(listener, fileno(client));
    if (pclose(client) != 0)
        die("the client failed");
    check(total, args.n * ECHO_MESSAGE_BYTES);
    report(args.workload, (cpu_ns() - start) / (double)args.n, "cpu-ns/request");
}
