/* Redis's protocol, RESP2. A request is an array of bulk strings, or an inline line of words. */
#ifndef PROTOCOL_H
#define PROTOCOL_H

#include <cml.h>

#include "table.h"

#define SPAN(literal) ((Span){(literal), sizeof(literal) - 1})

enum { LONGEST_REQUEST = 64 << 20, LONGEST_INLINE_REQUEST = 64 << 10, MOST_WORDS = 1 << 20 };

/* The statuses for which a client gets an error reply. */
enum {
    MALFORMED = -10020,
    OVERSIZED,
    QUOTED,
    UNKNOWN_COMMAND,
    WRONG_WORD_COUNT,
    BAD_SYNTAX,
    NOT_AN_INTEGER,
    WOULD_OVERFLOW,
    BAD_LIFETIME,
    BAD_TIMEOUT,
    WRONG_TYPE,
    NO_SUCH_CLIENT,
    IS_SUBSCRIBED,
    NO_MEMORY,
};

/* How far the check of an incomplete request has come, so that no byte is checked twice. Starts out zeroed. */
typedef struct {
    size_t checked; /* bytes */
    size_t found;   /* words */
} Parser;

/* The words of a request that have yet to be taken. They lie in the stream's own buffer. */
typedef struct {
    const char *next, *end;
    size_t count;
    bool is_inline;
} Words;

/* Returns the size of the request at the start of the input, 0 if the request is incomplete, or a status. */
ssize_t parse_request(Parser *parser, Span input, Words *words);

/* At least one word must be left. */
Span take_word(Words *words);

/* Compares a word with a name in lower case, ignoring the word's case. */
bool is_word(Span word, const char *name);

int parse_integer(Span word, int64_t *number);

int reply_with(cml_stream *stream, Span bytes);

/* The type is ':' for an integer, '*' for the size of an array, or '$' for the size of a bulk string. */
int reply_number(cml_stream *stream, char type, int64_t number);

int reply_bulk(cml_stream *stream, Span bytes);

/* Replies to one of the statuses above. Returns any other result as it is. */
int reply_if_error(cml_stream *stream, int status);

#endif
