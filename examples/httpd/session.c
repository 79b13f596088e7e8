#include "session.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LINGER_LIMIT CML_SECONDS(2)

typedef struct {
    const Connection *connection;
    cml_stream *stream;
    Request *request;
    Response response;
    bool is_last; /* the connection ends after this response */
} Session;

Response text_response(enum http_status status, const char *text)
{
    return (Response){.status = status, .body = text, .body_size = strlen(text)};
}

Response status_response(enum http_status status)
{
    return text_response(status, http_status_str(status));
}

/* Returns the result of a peek, but CML_CLOSED at the end of the input. */
static ssize_t unless_ended(ssize_t size)
{
    return size == 0 ? CML_CLOSED : size;
}

/* Only here does a connection heed the server's stop, so a request that has begun is finished. */
static int await_request(void *arg)
{
    enum { INPUT, STOPPING };
    const Session *session = arg;
    const char *input = NULL;
    const cml_event on_input = cml_on_stream_peek(session->stream, &input, 1);
    for (;;) {
        cml_choice choice = cml_choose(on_input, cml_on_ivar(session->connection->stopping, NULL));
        if (choice.index == STOPPING) /* both may have been ready */
            choice = cml_try_choose(on_input);
        CML_TRY(unless_ended(choice.result));
        if (input[0] != '\r' && input[0] != '\n')
            return CML_OK;
        cml_stream_consume(session->stream, 1); /* empty lines may come between requests */
    }
}

static int read_request(void *arg)
{
    Session *session = arg;
    Request *request = session->request;
    while (request->stage != COMPLETE && request->stage != REFUSED) {
        const char *input = NULL;
        const ssize_t size = cml_stream_peek(session->stream, &input, 1);
        CML_TRY(unless_ended(size));
        cml_stream_consume(session->stream, request_feed(request, input, (size_t)size));
        if (request->expects_continue) {
            request->expects_continue = false;
            CML_TRY(cml_stream_printf(session->stream, "HTTP/1.1 100 Continue\r\n\r\n"));
            CML_TRY(cml_stream_flush(session->stream));
        }
    }
    return CML_OK;
}

static int write_response(void *arg)
{
    const Session *session = arg;
    const Response *response = &session->response;
    cml_stream *stream = session->stream;
    char date[32];
    struct tm now;
    strftime(date, sizeof date, "%a, %d %b %Y %T GMT", gmtime_r(&(time_t){time(NULL)}, &now));
    CML_TRY(cml_stream_printf(
        stream, "HTTP/1.1 %d %s\r\nDate: %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nConnection: %s%s%s\r\n\r\n",
        (int)response->status, http_status_str(response->status), date, response->type ? response->type : "text/plain",
        response->body_size, session->is_last ? "close" : "keep-alive", response->allow ? "\r\nAllow: " : "",
        response->allow ? response->allow : ""));
    if (session->request->method != HTTP_HEAD)
        CML_TRY(cml_stream_write_all(stream, response->body, response->body_size, NULL));
    return cml_stream_flush(stream);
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
    const int outcome = cml_within(connection->idle_limit, write_response, session);
    if (outcome < 0)
        cml_stream_abort(session->stream); /* a close would go on sending to a peer that does not read */
    return outcome;
}

/* Closing a socket with unread input resets it, and the peer may then lose the last response (RFC 9112, 9.6). */
static int linger(void *stream)
{
    CML_TRY(cml_stream_shutdown(stream));
    for (;;) {
        const ssize_t size = cml_stream_peek(stream, NULL, 1);
        CML_TRY(unless_ended(size));
        cml_stream_consume(stream, (size_t)size);
    }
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
    Session session = {.connection = connection, .request = calloc(1, sizeof(Request))};
    if (!session.request || !cml_own_with(session.request, free_request))
        return -ENOMEM;
    CML_DEFER_RELEASE(session.stream);
    CML_TRY(cml_stream_open(&session.stream, connection->socket));
    char head[MOST_HEAD_BYTES]; /* on the stack, only the pages that get used cost memory */
    while (!session.is_last) {
        const int status = cml_within(connection->idle_limit, await_request, &session);
        if (status < 0)
            return unless_ordinary(status);
        request_init(session.request, head);
        CML_TRY(exchange(&session, handler));
        request_clear(session.request);
    }
    return unless_ordinary(cml_within(LINGER_LIMIT, linger, session.stream));
}
