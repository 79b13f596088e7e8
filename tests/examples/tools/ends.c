/* ends SCENARIO: plays both ends of a proxied connection. It prints the port for the proxy to connect to, and then
 * reads the proxy's own port from its input; for "stop", its process ID too. */
#include "sockets.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

enum { STREAM_BYTES = 24 << 20, PIECE_BYTES = 50000 };

/* It does not repeat with any buffer's size, and differs between the directions. */
static char byte_at(size_t offset, int sender)
{
    return (char)((offset + (size_t)sender) * 0x9e3779b97f4a7c15U >> 56);
}

static void *send_stream(void *arg)
{
    const int fd = *(const int *)arg;
    char piece[PIECE_BYTES];
    for (size_t sent = 0; sent < STREAM_BYTES;) {
        const size_t size = STREAM_BYTES - sent < sizeof piece ? STREAM_BYTES - sent : sizeof piece;
        for (size_t i = 0; i < size; i++)
            piece[i] = byte_at(sent + i, fd);
        const ssize_t count = send(fd, piece, size, MSG_NOSIGNAL);
        REQUIRE(count > 0);
        sent += (size_t)count;
    }
    REQUIRE(shutdown(fd, SHUT_WR) == 0);
    return NULL;
}

static pthread_t start_stream(int *fd)
{
    pthread_t sender;
    REQUIRE(pthread_create(&sender, NULL, send_stream, fd) == 0);
    return sender;
}

/* It starts late, so that every buffer on the way has filled. */
static void expect_stream(int fd, int sender)
{
    usleep(200 * 1000);
    char piece[PIECE_BYTES];
    size_t received = 0;
    for (ssize_t count; (count = recv(fd, piece, sizeof piece, 0)) != 0;) {
        REQUIRE(count > 0);
        for (ssize_t i = 0; i < count; i++)
            REQUIRE(piece[i] == byte_at(received++, sender));
    }
    REQUIRE(received == STREAM_BYTES);
}

static void one_way(int from, int to)
{
    const pthread_t sender = start_stream(&from);
    expect_stream(to, from);
    REQUIRE(pthread_join(sender, NULL) == 0);
}

/* The second sends nothing until it has seen the first's end. */
static void in_turn(int first, int second)
{
    one_way(first, second);
    one_way(second, first);
}

/* One direction stays full until the other has ended. */
static void both_ways(int client, int target)
{
    const pthread_t sender = start_stream(&client);
    one_way(target, client);
    expect_stream(target, client);
    REQUIRE(pthread_join(sender, NULL) == 0);
}

static void expect_reset(int fd)
{
    REQUIRE(recv(fd, &(char){0}, 1, 0) == -1 && errno == ECONNRESET);
}

static void break_off(int breaker, int other)
{
    char byte = 0;
    send_text(breaker, "x");
    REQUIRE(recv(other, &byte, 1, 0) == 1 && byte == 'x');
    reset(breaker);
    expect_reset(other);
}

static int number_from_input(void)
{
    char line[16];
    REQUIRE(fgets(line, sizeof line, stdin));
    return positive_number(line);
}

static void play(const char *scenario, int client, int target)
{
    if (strcmp(scenario, "client-first") == 0) {
        in_turn(client, target);
    } else if (strcmp(scenario, "target-first") == 0) {
        in_turn(target, client);
    } else if (strcmp(scenario, "both-ways") == 0) {
        both_ways(client, target);
    } else if (strcmp(scenario, "client-resets") == 0) {
        break_off(client, target);
    } else if (strcmp(scenario, "target-resets") == 0) {
        break_off(target, client);
    } else if (strcmp(scenario, "stop") == 0) {
        REQUIRE(kill(number_from_input(), SIGTERM) == 0);
        in_turn(client, target);
    } else {
        REQUIRE(strcmp(scenario, "silence") == 0);
        expect_reset(client);
        expect_reset(target);
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    const int listener = new_socket();
    struct sockaddr_in address = loopback(0);
    REQUIRE(bind(listener, (struct sockaddr *)&address, sizeof address) == 0);
    REQUIRE(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    const bool refuses = strcmp(argv[1], "refusal") == 0;
    REQUIRE(refuses || listen(listener, 1) == 0);
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);

    const int client = new_socket();
    address = loopback(number_from_input());
    /* A reset can overtake the return from connect. */
    if (connect(client, (struct sockaddr *)&address, sizeof address) != 0) {
        REQUIRE(refuses && errno == ECONNRESET);
    } else if (refuses) {
        expect_reset(client);
    } else {
        const int target = accept(listener, NULL, NULL);
        REQUIRE(target >= 0);
        play(argv[1], client, target);
    }
    return EXIT_SUCCESS;
}
