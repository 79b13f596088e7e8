#include "server.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* A server while it runs. */
typedef struct {
    const Server *server;
    cml_io *listener;
    cml_signals *signals;
    cml_ivar(bool) stopping;
    atomic_size_t open_connections;
} Service;

typedef struct {
    Service *service;
    cml_io *socket;
} Accepted;

static void report(const Server *server, const char *subject, int status)
{
    fprintf(stderr, "%s: %s: %s\n", server->name, subject, cml_strerror(status));
}

static int serve_contained(void *arg)
{
    const Accepted *accepted = arg;
    const Service *service = accepted->service;
    const Server *server = service->server;
    const Connection connection = {cml_own(cml_retain(accepted->socket)), server->idle_limit, service->stopping};
    return connection.socket ? server->serve(&connection, server->arg) : -ENOMEM;
}

static int run_connection(void *arg)
{
    Accepted *accepted = arg;
    Service *service = accepted->service;
    /* Asked now, since a socket that has been reset no longer knows its peer. */
    cml_address peer;
    const bool knows_peer = cml_peer_address(accepted->socket, &peer) == CML_OK;

    service->open_connections++;
    const int status = cml_contained(serve_contained, accepted);
    service->open_connections--;
    cml_release(accepted->socket);

    char text[CML_ADDRESS_TEXT_SIZE];
    if (status < 0)
        report(service->server, knows_peer ? cml_address_text(&peer, text) : "a client", status);
    return CML_OK;
}

static int start_connection(cml_group *connections, Accepted accepted)
{
    const int status = cml_group_spawn_copy(connections, run_connection, &accepted);
    if (status < 0)
        cml_release(accepted.socket);
    return status;
}

/* Running out of descriptors or memory is no reason to stop. The listener then rests, so the loop does not spin. */
static int accept_until_told(cml_group *connections, Service *service)
{
    enum { ACCEPTED, SIGNALED };
    for (int last_status = CML_OK;;) {
        cml_io *socket = NULL;
        const cml_choice choice =
            cml_choose(cml_on_accept(service->listener, &socket), cml_on_signal(service->signals));
        int status = (int)choice.result;
        if (choice.index == ACCEPTED) {
            if (status == CML_OK)
                status = start_connection(connections, (Accepted){service, socket});
            if (status < 0 && status != last_status)
                report(service->server, "accept", status);
            last_status = status;
        } else if (choice.index == SIGNALED && status == SIGUSR1) {
            fprintf(stderr, "%s: open connections: %zu\n", service->server->name, (size_t)service->open_connections);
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
    if (cml_sync_for(cml_on_group(connections), service->server->grace) == CML_TIMEOUT)
        cml_group_cancel(connections);
    return CML_OK;
}

static int announce(cml_io *listener)
{
    cml_address address;
    CML_TRY(cml_local_address(listener, &address));
    char text[CML_ADDRESS_TEXT_SIZE];
    printf("listening on %s\n", cml_address_text(&address, text));
    return fflush(stdout) == 0 ? CML_OK : -errno;
}

static int start(void *arg)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGUSR1};
    Service *service = arg;
    CML_TRY(cml_signals_open(&service->signals, numbers, sizeof numbers / sizeof *numbers));
    if (!cml_own(service->signals))
        return -ENOMEM;
    CML_TRY(cml_tcp_listen(&service->listener, service->server->host, service->server->port));
    if (!cml_own(service->listener))
        return -ENOMEM;
    service->stopping = cml_own(cml_ivar_new(bool));
    if (!service->stopping)
        return -ENOMEM;
    CML_TRY(announce(service->listener));
    return cml_with_group(CML_INDEPENDENT, serve_and_drain, service);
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

    const int status = cml_run(start, &(Service){.server = server}, NULL);
    if (status < 0)
        fprintf(stderr, "%s: %s port %d: %s\n", server->name, server->host, server->port, cml_strerror(status));
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
