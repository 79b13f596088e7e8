#include "session.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>

#define LINGER_LIMIT CML_SECONDS(2)

enum { INPUT_BYTES = 4096 };

typedef struct {
    const Connection *connection;
    Request *request;
    Response response;
    bool is_last;      /* the connection ends after this response */
    size_t start, end; /* of the input that is not parsed yet, which may hold several requests */
    char *input;
} Session;

Response text_response(enum http_status status, const char *text)
{
    return (Response){.status = status, .body = text, .body_size = strlen(text)};
}

Response status_response(enum http_status status)
{
    return text_response(status, http_status_str(status));
}

static cml_event on_input(Session *session)
{
    return cml_on_read(session->connection->socket, session->input, INPUT_BYTES);
}

/* Takes the result of on_input. Gives CML_CLOSED at the end of the input. */
static int take_input(Session *session, ssize_t result)
{
    CML_TRY(result);
    session->start = 0;
    session->end = (size_t)result;
    return result > 0 ? CML_OK : CML_CLOSED;
}

/* Empty lines may come between requests. */
static bool request_has_begun(Session *session)
{
    for (; session->start < session->end; session->start++)
        if (session->input[session->start] != '\r' && session->input[session->start] != '\n')
            return true;
    return false;
}

/* Only here does a connection heed the server's stop, so a request that has begun is finished. */
static int await_request(void *arg)
{
    enum { INPUT, STOPPING };
    Session *session = arg;
    while (!request_has_begun(session)) {
        cml_choice choice = cml_choose(on_input(session), cml_on_ivar(session->connection->stopping, NULL));
        /* Both may have been ready. */
        if (choice.index == STOPPING)
            choice = cml_try_choose(on_input(session));
        CML_TRY(take_input(session, choice.result));
    }
    return CML_OK;
}

static int read_request(void *arg)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    Session *session = arg;
    Request *request = session->request;
    while (request->stage != COMPLETE && request->stage != REFUSED) {
        if (session->start == session->end)
            CML_TRY(take_input(session, cml_sync(on_input(session))));
        session->start += request_feed(request, session->input + session->start, session->end - session->start);
        if (request->expects_continue) {
            request->expects_continue = false;
            CML_TRY(cml_write_all(session->connection->socket, go_on, sizeof go_on - 1, NULL));
        }
    }
    return CML_OK;
}

static int write_response(void *arg)
{
    const Session *session = arg;
    const Response *response = &session->response;
    char date[32];
    struct tm now;
    strftime(date, sizeof date, "%a, %d %b %Y %T GMT", gmtime_r(&(time_t){time(NULL)}, &now));
    char head[512];
    const int head_size = snprintf(
        head, sizeof head,
        "HTTP/1.1 %d %s\r\nDate: %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nConnection: %s%s%s\r\n\r\n",
        (int)response->status, http_status_str(response->status), date, response->type ? response->type : "text/plain",
        response->body_size, session->is_last ? "close" : "keep-alive", response->allow ? "\r\nAllow: " : "",
        response->allow ? response->allow : "");
    if ((size_t)head_size >= sizeof head)
        return -EMSGSIZE;
    const struct iovec pieces[] = {{head, (size_t)head_size}, {(void *)response->body, response->body_size}};
    return cml_writev_all(session->connection->socket, pieces, session->request->method == HTTP_HEAD ? 1 : 2, NULL);
}

static bool is_stopping(const Connection *connection)
{
    return cml_try_choose(cml_on_ivar(connection->stopping, NULL)).result == CML_OK;
}

static int exchange(Session *session, Handler *handler)
{
    const Connection *connection = session->connection;
    Request *request = session->request;
    const int status = cml_within(connection->idle_limit, read_request, session);
    if (status == CML_TIMEOUT)
        request_refuse(request, HTTP_STATUS_REQUEST_TIMEOUT);
    else if (status == CML_CLOSED)
        request_refuse(request, HTTP_STATUS_BAD_REQUEST);
    else
        CML_TRY(status);

    if (request->stage == REFUSED)
        session->response = status_response(request->refusal);
    else
        CML_TRY(handler(request, &session->response));
    session->is_last = !request->keeps_alive || is_stopping(connection);
    return cml_within(connection->idle_limit, write_response, session);
}

/* Closing a socket with unread input resets it, and the peer may then lose the last response (RFC 9112, 9.6). */
static int linger(void *arg)
{
    Session *session = arg;
    CML_TRY(cml_io_shutdown(session->connection->socket, SHUT_WR));
    for (;;)
        CML_TRY(take_input(session, cml_sync(on_input(session))));
}

/* Between requests, a connection may end in any of these ways with nothing to report. */
static int unless_ordinary(int status)
{
    const bool has_left = status == CML_CLOSED || status == -ECONNRESET || status == -ENOTCONN;
    return has_left || status == CML_TIMEOUT || status == CML_AGAIN ? CML_OK : status;
}

static void free_request(void *request)
{
    request_clear(request);
    free(request);
}

int serve_http(const Connection *connection, Handler *handler)
{
    Request *request = calloc(1, sizeof *request);
    if (!request || !cml_own_with(request, free_request))
        return -ENOMEM;
    /* On the stack, only the pages that get used cost memory. */
    char input[INPUT_BYTES];
    char head[MOST_HEAD_BYTES];
    Session session = {.connection = connection, .request = request, .input = input};
    while (!session.is_last) {
        const int status = cml_within(connection->idle_limit, await_request, &session);
        if (status < 0)
            return unless_ordinary(status);
        request_init(request, head);
        CML_TRY(exchange(&session, handler));
        request_clear(request);
    }
    return unless_ordinary(cml_within(LINGER_LIMIT, linger, &session));
}
