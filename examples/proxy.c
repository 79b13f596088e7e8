/* proxy PORT TARGET_HOST TARGET_PORT: relays TCP connections to the target. server/server.h has the rest.
 *
 * One thread serves both directions, by choosing between the next step of each. That is safe because a read or write
 * that is not chosen moves no data. Either side may end its output and go on reading. If one side breaks, the
 * other is reset, so that it cannot mistake a truncated stream for a complete one. */
#include "server/server.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

/* One direction. */
typedef struct {
    cml_io *from, *to;
    char *buffer;
    size_t written, size; /* the buffer holds size bytes, and the first `written` of them have been sent */
    bool has_ended;
} Flow;

enum { BUFFER_BYTES = 32 * 1024 };

static bool is_empty(const Flow *flow)
{
    return flow->written == flow->size;
}

/* Nothing is read until the previous bytes have been sent, so a slow receiver slows its sender. */
static cml_event next_step(const Flow *flow)
{
    if (flow->has_ended)
        return cml_never();
    if (is_empty(flow))
        return cml_on_read(flow->from, flow->buffer, BUFFER_BYTES);
    return cml_on_write(flow->to, flow->buffer + flow->written, flow->size - flow->written);
}

/* Notes that the next step has moved count bytes. */
static int advance(Flow *flow, size_t count)
{
    if (!is_empty(flow)) {
        flow->written += count;
        return CML_OK;
    }
    flow->written = 0;
    flow->size = count;
    flow->has_ended = count == 0;
    return flow->has_ended ? cml_io_shutdown(flow->to, SHUT_WR) : CML_OK;
}

static int relay(cml_io *client, cml_io *target, cml_time idle_limit)
{
    enum { UP, DOWN, IDLE };
    char buffers[2][BUFFER_BYTES];
    Flow flows[] = {
        [UP] = {.from = client, .to = target, .buffer = buffers[UP]},
        [DOWN] = {.from = target, .to = client, .buffer = buffers[DOWN]},
    };
    while (!flows[UP].has_ended || !flows[DOWN].has_ended) {
        const cml_choice choice = cml_choose(next_step(&flows[UP]), next_step(&flows[DOWN]), cml_after(idle_limit));
        CML_TRY(choice.result);
        if (choice.index == IDLE)
            return CML_TIMEOUT;
        CML_TRY(advance(&flows[choice.index], (size_t)choice.result));
    }
    return CML_OK;
}

static void reset_on_close(const cml_io *socket)
{
    const struct linger not_at_all = {.l_onoff = 1, .l_linger = 0};
    setsockopt(cml_io_fd(socket), SOL_SOCKET, SO_LINGER, &not_at_all, sizeof not_at_all);
}

static int connect_and_relay(const Connection *connection, cml_connect_request request)
{
    cml_io *target = NULL;
    CML_DEFER_RELEASE(target);
    request.out = &target;
    CML_TRY(cml_sync_for(cml_on_connect(&request), connection->idle_limit));
    const int status = relay(connection->socket, target, connection->idle_limit);
    if (status < 0)
        reset_on_close(target);
    return status;
}

static int serve(const Connection *connection, const void *target)
{
    const int status = connect_and_relay(connection, *(const cml_connect_request *)target);
    if (status < 0)
        reset_on_close(connection->socket);
    return status;
}

int main(int argc, char **argv)
{
    cml_connect_request target = {0};
    Server server = {.name = "proxy", .serve = serve, .arg = &target};
    char **operands = server_parse_arguments(&server, argc, argv, 2);
    if (!operands || !parse_port(operands[1], &target.port)) {
        fputs("usage: proxy " SERVER_USAGE " TARGET_HOST TARGET_PORT\n", stderr);
        return EXIT_FAILURE;
    }
    target.host = operands[0];
    return server_run(&server);
}
