/* Plain blocking sockets on the loopback, for peers that owe nothing to libcml. Any surprise ends the process. */
#ifndef TOOLS_SOCKETS_H
#define TOOLS_SOCKETS_H

#include <arpa/inet.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))

__attribute__((noreturn)) static inline void give_up(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: FAILED: %s (errno: %s)\n", file, line, condition, strerror(errno));
    _Exit(EXIT_FAILURE);
}

static inline int positive_number(const char *text)
{
    const long number = strtol(text, NULL, 10);
    REQUIRE(number > 0 && number <= INT32_MAX);
    return (int)number;
}

static inline struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
}

/* Its calls give up rather than hang, as do those on the sockets that it accepts. */
static inline int new_socket(void)
{
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(fd >= 0);
    const struct timeval limit = {.tv_sec = 60};
    REQUIRE(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
    REQUIRE(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0);
    return fd;
}

static inline int connect_to(int port)
{
    const int fd = new_socket();
    const struct sockaddr_in address = loopback(port);
    REQUIRE(connect(fd, (const struct sockaddr *)&address, sizeof address) == 0);
    return fd;
}

static inline void send_text(int fd, const char *text)
{
    REQUIRE(send(fd, text, strlen(text), MSG_NOSIGNAL) == (ssize_t)strlen(text));
}

static inline void reset(int fd)
{
    REQUIRE(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger)) == 0);
    REQUIRE(close(fd) == 0);
}

#endif
