/* What httpd and proxy share: the options, the listener, a thread for each connection, and an orderly stop.
 *
 * SIGTERM or SIGINT closes the listener and gives the open connections a grace period, after which they are canceled.
 * SIGUSR1 reports how many are open. */
#ifndef SERVER_H
#define SERVER_H

#include <cml.h>

#define SERVER_USAGE "[--host HOST] [--idle MS] [--grace MS] PORT"

typedef struct {
    cml_io *socket;
    cml_time idle_limit;     /* how long the peer may keep its thread waiting */
    cml_ivar(bool) stopping; /* written when the grace period begins */
} Connection;

typedef struct {
    const char *name; /* for messages */
    const char *host;
    uint16_t port; /* 0: a free one */
    cml_time idle_limit;
    cml_time grace;
    /* Runs on the connection's own thread, under a custodian that closes the socket, and whatever else it is given,
     * however the call ends. A negative result is reported, and harms no other connection. */
    int (*serve)(const Connection *connection, const void *arg);
    const void *arg;
} Server;

/* Takes SERVER_USAGE from the command line, which must have that many more operands. Gives those, or NULL. */
char **server_parse_arguments(Server *server, int argc, char **argv, int more_operands);

bool parse_port(const char *text, uint16_t *port);

/* Prints the address on which it listens, serves until it is told to stop, and gives the process's exit status. */
int server_run(const Server *server);

#endif
