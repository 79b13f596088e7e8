/* An HTTP request, put together from bytes as they arrive. Nothing here waits. */
#ifndef REQUEST_H
#define REQUEST_H

#include <http_parser.h>
#include <stdbool.h>

enum { MOST_HEAD_BYTES = 8 * 1024, MOST_BODY_BYTES = 1024 * 1024 };

typedef enum { IN_TARGET, IN_NAME, IN_VALUE, IN_BODY, COMPLETE, REFUSED } Stage;

typedef struct {
    Stage stage;
    enum http_status refusal; /* the reason, at the stage REFUSED */
    enum http_method method;
    /* These fields are set once the head has been accepted. */
    const char *path; /* without the query, not decoded, and with no NUL after it */
    size_t path_size;
    bool keeps_alive;
    bool expects_continue;

    char *body;
    size_t body_size, body_capacity;
    http_parser parser;
    size_t head_size;
    char *head; /* the target, then each header's name and value, each with a NUL after it */
} Request;

/* Begins a request, which keeps its head in the caller's memory. */
void request_init(Request *request, char head[static MOST_HEAD_BYTES]);

/* Frees the body. Calling this function again does no harm. */
void request_clear(Request *request);

/* Parses bytes, at least one, and returns how many it has used. Stops at the end of the head and of the request. */
size_t request_feed(Request *request, const char *bytes, size_t size);

void request_refuse(Request *request, enum http_status why);

/* Returns whether the request has this path. The head must have been accepted. */
bool request_is_for(const Request *request, const char *path);

/* Returns the value of the first header with this name, or NULL. The head must have been accepted. */
const char *request_header(const Request *request, const char *name);

#endif
