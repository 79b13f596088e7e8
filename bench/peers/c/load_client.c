/* The load of the server workloads: load-client PORT N RATE.
 * Sends N 8-byte requests to 127.0.0.1 over 32 connections, checks the replies, and prints the 99th percentile of the
 * latencies in nanoseconds. RATE is in requests a second, and a latency counts from when the request was due. With a
 * RATE of 0, each connection sends a request as soon as it has the reply to its last. */
#include "../../common/mixed.h"
#include "loopback.h"

#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { CONNECTIONS = 32, TIME_LIMIT_SECONDS = 15, REQUEST_COST = 5 * NS_PER_US };

/* The head start lets the server accept every connection before a request is due. */
static const int64_t head_start_ns = 20000000, longest_wait_ns = 1000000, ns_per_second = 1000000000;

/* Request i goes on connection i mod CONNECTIONS, and carries i + 1. */
static struct {
    int64_t n, rate, start, sent, received;
    int64_t all;    /* the XOR of the replies */
    int64_t *times; /* for each request, when it was due, and after its reply its latency */
    int fds[CONNECTIONS];
    int64_t awaited[CONNECTIONS]; /* the request whose reply comes next */
} load;

static void send_request(int64_t request, int64_t due)
{
    const int64_t value = request + 1;
    load.times[request] = due;
    check(write(load.fds[request % CONNECTIONS], &value, sizeof value), sizeof value);
}

/* Returns how many nanoseconds the caller may wait for replies. */
static int64_t send_due_requests(void)
{
    const int64_t scheduled = load.rate > 0 || load.n < CONNECTIONS ? load.n : CONNECTIONS;
    for (; load.sent < scheduled; load.sent++) {
        const int64_t due = load.start + (load.rate > 0 ? load.sent * ns_per_second / load.rate : 0);
        const int64_t left = due - (int64_t)wall_ns();
        if (left > 0)
            return left < longest_wait_ns ? left : longest_wait_ns;
        send_request(load.sent, due);
    }
    return longest_wait_ns;
}

static void take_reply(uint32_t connection)
{
    int64_t reply = 0;
    check(read(load.fds[connection], &reply, sizeof reply), sizeof reply);
    load.all ^= reply;
    load.received++;
    const int64_t now = (int64_t)wall_ns();
    int64_t *request = &load.awaited[connection];
    load.times[*request] = now - load.times[*request];
    *request += CONNECTIONS;
    if (load.rate == 0 && *request < load.n)
        send_request(*request, now);
}

int main(int argc, char **argv)
{
    const int port = argc == 4 ? parse_count(argv[1]) : 0;
    load.n = argc == 4 ? parse_count(argv[2]) : 0;
    if (port == 0 || port > UINT16_MAX || load.n == 0)
        die("usage: load-client PORT N RATE");
    load.rate = parse_count(argv[3]);
    load.times = allocated(calloc((size_t)load.n, sizeof *load.times));
    alarm(TIME_LIMIT_SECONDS);
    prctl(PR_SET_TIMERSLACK, 1);

    const int epoll = epoll_create1(0);
    for (uint32_t i = 0; i < CONNECTIONS; i++) {
        load.fds[i] = connect_to_loopback((uint16_t)port);
        load.awaited[i] = i;
        check(epoll_ctl(epoll, EPOLL_CTL_ADD, load.fds[i], &(struct epoll_event){EPOLLIN, {.u32 = i}}), 0);
    }
    load.start = (int64_t)wall_ns() + (load.rate > 0 ? head_start_ns : 0);
    while (load.received < load.n) {
        const struct timespec wait = {.tv_nsec = send_due_requests()};
        struct epoll_event events[CONNECTIONS];
        for (int ready = epoll_pwait2(epoll, events, CONNECTIONS, &wait, NULL); ready > 0; ready--)
            take_reply(events[ready - 1].data.u32);
    }
    check(load.all, work(xor_up_to(load.n), REQUEST_COST));
    printf("%" PRId64 "\n", percentile(load.times, (size_t)load.n, 99));
    return EXIT_SUCCESS;
}
