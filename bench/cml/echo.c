/* A TCP echo server, with a thread for each connection. */
#include "../common/echo.h"
#include "workloads.h"

struct connection {
    cml_io *socket;
    int_chan totals;
};

static int serve(void *arg)
{
    const struct connection *connection = arg;
    char buffer[ECHO_BUFFER_BYTES];
    int64_t total = 0;
    for (ssize_t got; (got = must(cml_read(connection->socket, buffer, sizeof buffer))) > 0; total += got)
        must(cml_write_all(connection->socket, buffer, (size_t)got, NULL));
    return (int)must(cml_send(connection->totals, total));
}

static int accept_all(void *arg)
{
    const struct connection *listener = arg;
    for (int i = 0; i < ECHO_CONNECTIONS; i++) {
        struct connection connection = {.totals = listener->totals};
        must(cml_accept(listener->socket, &connection.socket));
        must(cml_spawn_copy(serve, &connection));
    }
    return CML_OK;
}

double echo(int64_t n)
{
    struct connection listener = {.totals = int_chan_new(0)};
    cml_address address;
    must(cml_tcp_listen(&listener.socket, "127.0.0.1", 0));
    must(cml_local_address(listener.socket, &address));
    char command[ECHO_COMMAND_BYTES];
    const char *const argv[] = {"sh", "-c", echo_client_command(command, cml_address_port(&address), n), NULL};

    double start = cpu_ns();
    cml_process *client = NULL;
    must(cml_process_start(&client, argv, NULL));
    must(cml_spawn_copy(accept_all, &listener));
    if (must(cml_process_wait(client)) != EXIT_SUCCESS)
        die("the client failed");
    check(recv_sum(listener.totals, ECHO_CONNECTIONS), n * ECHO_MESSAGE_BYTES);
    return (cpu_ns() - start) / (double)n;
}
