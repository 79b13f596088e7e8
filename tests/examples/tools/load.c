/* load PORT PID CONNECTIONS SECONDS: holds that many connections to the httpd with that process ID, and replaces them
 * all, round after round, for that long. Prints the server's memory after the warm-up and its peak from then on. */
#include "sockets.h"

#include <stdbool.h>
#include <time.h>

enum { BATCH = 100, WARM_UP_ROUNDS = 2, LEAST_ROUNDS = 3, MOST_CONNECTIONS = 10000, MOST_SECONDS = 100 };

static int connections[MOST_CONNECTIONS];

static long resident_kib(int pid)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    FILE *status = fopen(line, "re");
    REQUIRE(status);
    do
        REQUIRE(fgets(line, sizeof line, status));
    while (strncmp(line, "VmRSS:", strlen("VmRSS:")) != 0);
    fclose(status);
    return positive_number(line + strlen("VmRSS:"));
}

static void send_request(int fd)
{
    send_text(fd, "POST /echo HTTP/1.1\r\nHost: load\r\nContent-Length: 5\r\n\r\nping$");
}

static void expect_response(int fd)
{
    char response[512];
    size_t size = 0;
    do {
        const ssize_t got = recv(fd, response + size, sizeof response - 1 - size, 0);
        REQUIRE(got > 0);
        size += (size_t)got;
    } while (response[size - 1] != '$');
    response[size] = '\0';
    REQUIRE(strstr(response, "HTTP/1.1 200 OK\r\n") == response && strstr(response, "\r\n\r\nping$"));
}

/* Most are reset, since an orderly close keeps its port for a minute. */
static void leave(int fd, int number)
{
    enum { IN_ORDER, IN_A_HEAD, IN_A_BODY, WAYS = 64 };
    switch (number % WAYS) {
    case IN_ORDER:
        REQUIRE(close(fd) == 0);
        return;
    case IN_A_HEAD:
        send_text(fd, "GET / HTTP/1.1\r\nHo");
        break;
    case IN_A_BODY:
        send_text(fd, "POST /echo HTTP/1.1\r\nHost: load\r\nContent-Length: 9\r\n\r\nhalf");
        break;
    default:
        break;
    }
    reset(fd);
}

static void open_all(int port, int count, bool replaces)
{
    for (int first = 0; first < count; first += BATCH) {
        const int end = first + BATCH < count ? first + BATCH : count;
        for (int i = first; i < end; i++) {
            if (replaces)
                leave(connections[i], i);
            connections[i] = connect_to(port);
            send_request(connections[i]);
        }
        for (int i = first; i < end; i++)
            expect_response(connections[i]);
    }
}

/* Shows that all are open at once. */
static void use_all(int count)
{
    for (int i = 0; i < count; i++)
        send_request(connections[i]);
    for (int i = 0; i < count; i++)
        expect_response(connections[i]);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 5);
    const int port = positive_number(argv[1]);
    const int pid = positive_number(argv[2]);
    const int count = positive_number(argv[3]);
    const int seconds = positive_number(argv[4]);
    REQUIRE(count <= MOST_CONNECTIONS && seconds <= MOST_SECONDS);

    for (int round = 0; round < WARM_UP_ROUNDS; round++) {
        open_all(port, count, round > 0);
        use_all(count);
    }
    const long warm = resident_kib(pid);
    long peak = warm;
    long rounds = 0;
    for (const time_t end = time(NULL) + seconds; rounds < LEAST_ROUNDS || time(NULL) < end; rounds++) {
        open_all(port, count, true);
        const long now = resident_kib(pid);
        peak = now > peak ? now : peak;
    }
    use_all(count);
    printf("open %d\nreplaced %ld\nwarm_kib %ld\npeak_kib %ld\n", count, rounds * count, warm, peak);
    for (int i = 0; i < count; i++)
        reset(connections[i]);
    return EXIT_SUCCESS;
}
