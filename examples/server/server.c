#include "server.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

/* A server while it runs. */
typedef struct {
    const Server *server;
    cml_io *listener, *second_listener;
    cml_signals *signals;
    cml_ivar(bool) stopping;
    atomic_size_t open_connections;
} Service;

typedef struct {
    Service *service;
    Connection connection;
} Accepted;

static void report(const Server *server, const char *subject, int status)
{
    fprintf(stderr, "%s: %s: %s\n", server->name, subject, cml_strerror(status));
}

static int serve_contained(void *arg)
{
    const Accepted *accepted = arg;
    const Server *server = accepted->service->server;
    const Connection *connection = &accepted->connection;
    return cml_own(cml_retain(connection->socket)) ? server->serve(connection, server->arg) : -ENOMEM;
}

/* The address has a frame of its own, so that a waiting connection's frames fit in one page. */
__attribute__((noinline)) static const char *describe_peer(cml_io *socket, char text[CML_ADDRESS_TEXT_SIZE])
{
    cml_address peer;
    return cml_peer_address(socket, &peer) == CML_OK ? cml_address_text(&peer, text) : "unknown";
}

static int run_connection(void *arg)
{
    Accepted *accepted = arg;
    Service *service = accepted->service;
    Connection *connection = &accepted->connection;
    char peer[CML_ADDRESS_TEXT_SIZE];
    connection->peer = describe_peer(connection->socket, peer); /* a socket that is reset forgets its peer */

    service->open_connections++;
    const int status = cml_contained(serve_contained, accepted);
    service->open_connections--;
    cml_release(connection->socket);
    if (status < 0)
        report(service->server, connection->peer, status);
    return CML_OK;
}

static int start_connection(cml_group *connections, Service *service, cml_io *socket, bool is_on_second_port)
{
    const Accepted accepted = {service,
                               {socket, NULL, is_on_second_port, service->server->idle_limit, service->stopping}};
    const int status = cml_group_spawn_copy(connections, run_connection, &accepted);
    if (status < 0)
        cml_release(socket);
    return status;
}

/* Running out of descriptors or memory is no reason to stop. The listener then rests, so the loop does not spin. */
static int accept_until_told(cml_group *connections, Service *service)
{
    enum { ACCEPTED, ACCEPTED_ON_SECOND, SIGNALED };
    for (int last_status = CML_OK;;) {
        cml_io *socket = NULL;
        const cml_choice choice =
            cml_choose(cml_on_accept(service->listener, &socket),
                       service->second_listener ? cml_on_accept(service->second_listener, &socket) : cml_never(),
                       cml_on_signal(service->signals));
        int status = (int)choice.result;
        if (choice.index == ACCEPTED || choice.index == ACCEPTED_ON_SECOND) {
            if (status == CML_OK)
                status = start_connection(connections, service, socket, choice.index == ACCEPTED_ON_SECOND);
            if (status < 0 && status != last_status)
                report(service->server, "accept", status);
            last_status = status;
        } else if (choice.index == SIGNALED && status == SIGUSR1) {
            fprintf(stderr, "%s: open connections: %zu\n", service->server->name, (size_t)service->open_connections);
        } else if (choice.index == SIGNALED && status == SIGHUP) {
            service->server->reload();
        } else {
            return status;
        }
    }
}

static int serve_and_drain(cml_group *connections, void *arg)
{
    Service *service = arg;
    CML_TRY(accept_until_told(connections, service));
    cml_ivar_put(service->stopping, true);
    cml_close(service->listener);
    if (service->second_listener)
        cml_close(service->second_listener);
    if (cml_sync_for(cml_on_group(connections), service->server->grace) == CML_TIMEOUT)
        cml_group_cancel(connections);
    return CML_OK;
}

static int open_listener(const Server *server, uint16_t port, cml_io **listener)
{
    const int status = cml_tcp_listen(listener, server->host, port);
    if (status == CML_OK)
        return cml_own(*listener) ? CML_OK : -ENOMEM;
    fprintf(stderr, "%s: %s port %d: %s\n", server->name, server->host, port, cml_strerror(status));
    return CML_CLOSED;
}

static int announce(cml_io *listener)
{
    cml_address address;
    CML_TRY(cml_local_address(listener, &address));
    char text[CML_ADDRESS_TEXT_SIZE];
    printf("listening on %s\n", cml_address_text(&address, text));
    return CML_OK;
}

/* Returns CML_CLOSED for an error that has been reported. */
static int start(void *arg)
{
    Service *service = arg;
    const Server *server = service->server;
    const int numbers[] = {SIGTERM, SIGINT, SIGUSR1, SIGHUP};
    CML_TRY(cml_signals_open(&service->signals, numbers, server->reload ? 4 : 3));
    if (!cml_own(service->signals) || !(service->stopping = cml_own(cml_ivar_new(bool))))
        return -ENOMEM;
    if (server->start)
        CML_TRY(server->start());
    CML_TRY(open_listener(server, server->port, &service->listener));
    if (server->has_second_port)
        CML_TRY(open_listener(server, server->second_port, &service->second_listener));
    CML_TRY(announce(service->listener));
    if (server->has_second_port)
        CML_TRY(announce(service->second_listener));
    return fflush(stdout) == 0 ? cml_with_group(CML_INDEPENDENT, serve_and_drain, service) : -errno;
}

/* The usual soft limit of 1,024 descriptors exists only for the sake of select(2). */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static void exit_at_once(int number)
{
    (void)number;
    _Exit(EXIT_SUCCESS);
}

int server_run(const Server *server)
{
    /* These hold before the subscription and after it, when there is no connection to finish. */
    signal(SIGTERM, exit_at_once);
    signal(SIGINT, exit_at_once);
    signal(SIGUSR1, SIG_IGN);
    /* Sockets raise no SIGPIPE, but standard error may be a pipe whose reader has gone. */
    signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();

    const int status = cml_run(start, &(Service){.server = server}, NULL);
    if (status < 0 && status != CML_CLOSED)
        fprintf(stderr, "%s: %s\n", server->name, cml_strerror(status));
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
