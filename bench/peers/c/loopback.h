/* Blocking TCP sockets on 127.0.0.1. */
#ifndef BENCH_LOOPBACK_H
#define BENCH_LOOPBACK_H

#include "../../common/bench.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

static inline struct sockaddr_in loopback_address(uint16_t port)
{
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static inline void send_at_once(int fd)
{
    if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0)
        die("cannot set TCP_NODELAY");
}

/* Returns a connected socket that has TCP_NODELAY set. */
static inline int connect_to_loopback(uint16_t port)
{
    const struct sockaddr_in address = loopback_address(port);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) != 0)
        die("cannot connect");
    send_at_once(fd);
    return fd;
}

#endif
