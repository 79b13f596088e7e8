/* What httpd, kv and proxy share: the options, the listener, a thread for each connection, and an orderly stop.
 *
 * SIGTERM or SIGINT closes the listener and gives the open connections a grace period, after which they are canceled.
 * SIGUSR1 reports how many are open. */
#ifndef SERVER_H
#define SERVER_H

#include <cml.h>

#define SERVER_USAGE "[--host HOST] [--idle MS] [--grace MS] PORT"

typedef struct {
    cml_io *socket;
    const char *peer; /* the peer's address as text */
    bool is_on_second_port;
    cml_time idle_limit;     /* how long the peer may keep its thread waiting */
    cml_ivar(bool) stopping; /* written when the grace period begins */
} Connection;

/* An option of one server's own, such as --NAME VALUE. */
typedef struct {
    const char *name;
    const char **value;
} ServerOption;

typedef struct {
    const char *name;            /* for messages */
    const ServerOption *options; /* NULL, or a list that ends with a NULL name */
    const char *host;
    uint16_t port, second_port; /* 0 picks a free port */
    bool has_second_port;
    cml_time idle_limit;
    cml_time grace;
    int (*start)(void);   /* runs before the server listens; may be NULL */
    void (*reload)(void); /* runs at each SIGHUP; may be NULL */
    /* Runs on the connection's own thread, under a custodian that closes the socket, and whatever else the custodian
     * owns, however the call ends. A negative result is reported, and harms no other connection. */
    int (*serve)(const Connection *connection, const void *arg);
    const void *arg;
} Server;

/* Reads SERVER_USAGE and the server's own options from the command line. Returns the operands after the port, or NULL
 * if the command line is wrong or has another number of them. */
char **server_parse_arguments(Server *server, int argc, char **argv, int more_operands);

bool parse_port(const char *text, uint16_t *port);

/* Prints the addresses on which the server listens, serves until a signal comes, and returns the process's exit status.
 */
int server_run(const Server *server);

#endif
