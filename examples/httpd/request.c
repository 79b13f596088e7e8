#include "request.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The results of the parser's callbacks. */
enum { GO_ON = 0, STOP = -1 };

void request_refuse(Request *request, enum http_status why)
{
    request->stage = REFUSED;
    request->refusal = why;
    request->keeps_alive = false;
}

static int refuse(Request *request, enum http_status why)
{
    request_refuse(request, why);
    return STOP;
}

/* The parser hands a string over in as many pieces as it arrived in. A change of stage begins the next string. */
static int add_to_head(Request *request, Stage stage, const char *piece, size_t size)
{
    if (request->stage == IN_BODY)
        return GO_ON; /* a trailer, which must not pass for a header */
    const size_t start = request->head_size + (stage == request->stage ? 0 : 1);
    if (start + size >= MOST_HEAD_BYTES)
        return refuse(request,
                      stage == IN_TARGET ? HTTP_STATUS_URI_TOO_LONG : HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE);
    memcpy(request->head + start, piece, size);
    request->head_size = start + size;
    request->head[request->head_size] = '\0';
    request->stage = stage;
    return GO_ON;
}

static int on_target(http_parser *parser, const char *piece, size_t size)
{
    Request *request = parser->data;
    request->method = parser->method;
    return add_to_head(request, IN_TARGET, piece, size);
}

static int on_name(http_parser *parser, const char *piece, size_t size)
{
    return add_to_head(parser->data, IN_NAME, piece, size);
}

static int on_value(http_parser *parser, const char *piece, size_t size)
{
    return add_to_head(parser->data, IN_VALUE, piece, size);
}

/* Returns the next string in the head, or NULL. */
static const char *next_string(const Request *request, const char *string)
{
    const char *end = string + strlen(string);
    return end < request->head + request->head_size ? end + 1 : NULL;
}

const char *request_header(const Request *request, const char *name)
{
    for (const char *found = next_string(request, request->head); found;) {
        const char *value = next_string(request, found);
        if (!value || strcasecmp(found, name) == 0)
            return value;
        found = next_string(request, value);
    }
    return NULL;
}

static int on_head_complete(http_parser *parser)
{
    Request *request = parser->data;
    if (parser->http_major != 1)
        return refuse(request, HTTP_STATUS_HTTP_VERSION_NOT_SUPPORTED);
    const bool is_1_1 = parser->http_minor > 0;
    struct http_parser_url url = {0};
    if (http_parser_parse_url(request->head, strlen(request->head), request->method == HTTP_CONNECT, &url) != 0 ||
        (is_1_1 && !request_header(request, "Host")))
        return refuse(request, HTTP_STATUS_BAD_REQUEST);
    if ((parser->flags & F_CONTENTLENGTH) && parser->content_length > MOST_BODY_BYTES)
        return refuse(request, HTTP_STATUS_PAYLOAD_TOO_LARGE);

    const char *expectation = request_header(request, "Expect");
    request->expects_continue = is_1_1 && expectation && strcasecmp(expectation, "100-continue") == 0;
    request->keeps_alive = http_should_keep_alive(parser);
    request->path = url.field_data[UF_PATH].len > 0 ? request->head + url.field_data[UF_PATH].off : "/";
    request->path_size = url.field_data[UF_PATH].len > 0 ? url.field_data[UF_PATH].len : 1;
    request->stage = IN_BODY;
    http_parser_pause(parser, true);
    return GO_ON;
}

static int on_body(http_parser *parser, const char *piece, size_t size)
{
    Request *request = parser->data;
    const size_t needed = request->body_size + size;
    if (needed > MOST_BODY_BYTES)
        return refuse(request, HTTP_STATUS_PAYLOAD_TOO_LARGE);
    if (needed > request->body_capacity) {
        char *larger = realloc(request->body, 2 * needed);
        if (!larger)
            return refuse(request, HTTP_STATUS_SERVICE_UNAVAILABLE);
        request->body = larger;
        request->body_capacity = 2 * needed;
    }
    memcpy(request->body + request->body_size, piece, size);
    request->body_size = needed;
    return GO_ON;
}

static int on_complete(http_parser *parser)
{
    Request *request = parser->data;
    request->stage = COMPLETE;
    http_parser_pause(parser, true);
    return GO_ON;
}

size_t request_feed(Request *request, const char *bytes, size_t size)
{
    static const http_parser_settings callbacks = {
        .on_url = on_target,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_headers_complete = on_head_complete,
        .on_body = on_body,
        .on_message_complete = on_complete,
    };
    const size_t taken = http_parser_execute(&request->parser, &callbacks, bytes, size);
    const enum http_errno error = HTTP_PARSER_ERRNO(&request->parser);
    if (error == HPE_PAUSED)
        http_parser_pause(&request->parser, false);
    else if (error != HPE_OK && request->stage != REFUSED)
        request_refuse(request, HTTP_STATUS_BAD_REQUEST);
    return taken;
}

bool request_is_for(const Request *request, const char *path)
{
    return strlen(path) == request->path_size && memcmp(path, request->path, request->path_size) == 0;
}

void request_init(Request *request, char head[static MOST_HEAD_BYTES])
{
    *request = (Request){.stage = IN_TARGET, .method = HTTP_GET, .head = head, .parser.data = request};
    head[0] = '\0';
    http_parser_init(&request->parser, HTTP_REQUEST);
}

void request_clear(Request *request)
{
    free(request->body);
    request->body = NULL;
    request->body_size = request->body_capacity = 0;
}
