/* httpd PORT: an HTTP/1.1 server with a thread for each connection. A handler is plain code, and may wait.
 *
 *   GET /        answers at once
 *   GET /slow    takes a second
 *   POST /echo   sends the request's body back
 *
 * ../server/ accepts the connections, session.c talks HTTP on one, and request.c drives the parser. */
#include "session.h"

#include <stdio.h>
#include <stdlib.h>

static int greet(const Request *request, Response *response)
{
    (void)request;
    *response = text_response(HTTP_STATUS_OK, "Hello from libcml\n");
    return CML_OK;
}

static int dawdle(const Request *request, Response *response)
{
    (void)request;
    CML_TRY(cml_sleep(CML_SECONDS(1)));
    *response = text_response(HTTP_STATUS_OK, "That took a second\n");
    return CML_OK;
}

static int echo(const Request *request, Response *response)
{
    *response = (Response){
        .status = HTTP_STATUS_OK,
        .type = "application/octet-stream",
        .body = request->body,
        .body_size = request->body_size,
    };
    return CML_OK;
}

typedef struct {
    const char *path;
    enum http_method method; /* GET includes HEAD */
    Handler *handler;
} Route;

static const Route routes[] = {
    {"/", HTTP_GET, greet},
    {"/slow", HTTP_GET, dawdle},
    {"/echo", HTTP_POST, echo},
};

static const Route *find_route(const Request *request)
{
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++)
        if (request_is_for(request, routes[i].path))
            return &routes[i];
    return NULL;
}

static int dispatch(const Request *request, Response *response)
{
    const Route *route = find_route(request);
    if (!route) {
        *response = status_response(HTTP_STATUS_NOT_FOUND);
        return CML_OK;
    }
    if (route->method != (request->method == HTTP_HEAD ? HTTP_GET : request->method)) {
        *response = status_response(HTTP_STATUS_METHOD_NOT_ALLOWED);
        response->allow = route->method == HTTP_GET ? "GET, HEAD" : http_method_str(route->method);
        return CML_OK;
    }
    return route->handler(request, response);
}

static int serve(const Connection *connection, const void *arg)
{
    (void)arg;
    return serve_http(connection, dispatch);
}

int main(int argc, char **argv)
{
    Server server = {.name = "httpd", .serve = serve};
    if (!server_parse_arguments(&server, argc, argv, 0)) {
        fputs("usage: httpd " SERVER_USAGE "\n", stderr);
        return EXIT_FAILURE;
    }
    return server_run(&server);
}
