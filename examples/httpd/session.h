/* HTTP/1.1 on one connection. */
#ifndef SESSION_H
#define SESSION_H

#include "../server/server.h"
#include "request.h"

typedef struct {
    enum http_status status;
    const char *allow; /* the methods to name in a 405 */
    const char *type;  /* NULL: plain text */
    const char *body;  /* may point into the request */
    size_t body_size;
} Response;

/* Fills in the response, and may wait. A negative result ends the connection without a response. */
typedef int Handler(const Request *request, Response *response);

/* Returns a response of plain text. The text must outlive the handler. */
Response text_response(enum http_status status, const char *text);

/* Returns a response whose text is the name of its status. */
Response status_response(enum http_status status);

/* Answers the connection's requests in order, until the peer leaves or idles, or the server stops. The idle limit
 * applies separately to waiting for a request, reading it, and writing its response. */
int serve_http(const Connection *connection, Handler *handler);

#endif
