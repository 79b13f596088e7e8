#include "protocol.h"

#include <string.h>

enum { LONGEST_NUMBER = sizeof "-9223372036854775808" - 1 };

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* Reads a line such as "$5\r\n". Returns the line's size, 0 if the line is incomplete, or a status. */
static ssize_t parse_header(const char *line, const char *end, char type, size_t most, size_t *number)
{
    if (line < end && *line != type)
        return MALFORMED;
    const char *at = line < end ? line + 1 : end;
    for (*number = 0; at < end && is_digit(*at); at++)
        if ((*number = *number * 10 + (size_t)(*at - '0')) > most || at - line > LONGEST_NUMBER)
            return OVERSIZED;
    if (at == end || (at + 1 == end && *at == '\r'))
        return 0;
    return at > line + 1 && at[0] == '\r' && at[1] == '\n' ? at + 2 - line : MALFORMED;
}

static ssize_t parse_array(Parser *parser, Span input, Words *words)
{
    const char *end = input.bytes + input.size;
    const ssize_t start = parse_header(input.bytes, end, '*', MOST_WORDS, &words->count);
    if (start <= 0)
        return start;
    if (parser->found == 0)
        parser->checked = (size_t)start;
    for (; parser->found < words->count; parser->found++) {
        size_t size = 0;
        const ssize_t header = parse_header(input.bytes + parser->checked, end, '$', LONGEST_REQUEST, &size);
        if (header <= 0)
            return header;
        const size_t word_end = parser->checked + (size_t)header + size + 2;
        if (word_end > LONGEST_REQUEST)
            return OVERSIZED;
        if (word_end > input.size)
            return 0;
        if (memcmp(input.bytes + word_end - 2, "\r\n", 2) != 0)
            return MALFORMED;
        parser->checked = word_end;
    }
    words->next = input.bytes + start;
    words->end = input.bytes + parser->checked;
    return (ssize_t)parser->checked;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static Span take_inline_word(Words *words)
{
    while (words->next < words->end && is_blank(*words->next))
        words->next++;
    const char *first = words->next;
    while (words->next < words->end && !is_blank(*words->next))
        words->next++;
    return (Span){first, (size_t)(words->next - first)};
}

/* Redis would take quotes off a word. Refusing them is better than storing them. */
static ssize_t parse_inline(Parser *parser, Span input, Words *words)
{
    const char *newline = memchr(input.bytes + parser->checked, '\n', input.size - parser->checked);
    parser->checked = newline ? (size_t)(newline - input.bytes) : input.size;
    if (parser->checked > LONGEST_INLINE_REQUEST)
        return OVERSIZED;
    if (!newline)
        return 0;
    if (memchr(input.bytes, '"', parser->checked) || memchr(input.bytes, '\'', parser->checked))
        return QUOTED;
    *words = (Words){input.bytes, newline, 0, true};
    for (Words rest = *words; take_inline_word(&rest).size > 0;)
        words->count++;
    return (ssize_t)parser->checked + 1;
}

ssize_t parse_request(Parser *parser, Span input, Words *words)
{
    if (input.size == 0)
        return 0;
    words->is_inline = *input.bytes != '*';
    const ssize_t result = words->is_inline ? parse_inline(parser, input, words) : parse_array(parser, input, words);
    if (result > 0)
        *parser = (Parser){0};
    return result;
}

Span take_word(Words *words)
{
    words->count--;
    if (words->is_inline)
        return take_inline_word(words);
    Span word = {0};
    word.bytes = words->next + parse_header(words->next, words->end, '$', LONGEST_REQUEST, &word.size);
    words->next = word.bytes + word.size + 2;
    return word;
}

bool is_word(Span word, const char *name)
{
    for (size_t i = 0; i < word.size; i++) {
        const char byte = word.bytes[i];
        if (name[i] == '\0' || name[i] != (byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte))
            return false;
    }
    return name[word.size] == '\0';
}

/* As in Redis, a number has one spelling: no spaces, plus sign or leading zeros. */
int parse_integer(Span word, int64_t *number)
{
    const bool is_negative = word.size > 1 && word.bytes[0] == '-';
    if (word.size == 0 || (word.size > 1 && word.bytes[is_negative] == '0'))
        return NOT_AN_INTEGER;
    *number = 0;
    for (size_t i = is_negative; i < word.size; i++) {
        const int digit = word.bytes[i] - '0';
        if (!is_digit(word.bytes[i]) || __builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, is_negative ? -digit : digit, number))
            return NOT_AN_INTEGER;
    }
    return CML_OK;
}

int reply_with(cml_stream *stream, Span bytes)
{
    return cml_stream_write_all(stream, bytes.bytes, bytes.size, NULL);
}

/* cml_stream_printf would do, but formatting would then be a third of the work of a pipelined GET. */
int reply_number(cml_stream *stream, char type, int64_t number)
{
    char line[1 + LONGEST_NUMBER + 2];
    char *first = line + sizeof line;
    *--first = '\n';
    *--first = '\r';
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--first = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (number < 0)
        *--first = '-';
    *--first = type;
    return reply_with(stream, (Span){first, (size_t)(line + sizeof line - first)});
}

int reply_bulk(cml_stream *stream, Span bytes)
{
    CML_TRY(reply_number(stream, '$', (int64_t)bytes.size));
    CML_TRY(reply_with(stream, bytes));
    return reply_with(stream, SPAN("\r\n"));
}

/* No message quotes the client, whose words could otherwise pass for a further reply. */
int reply_if_error(cml_stream *stream, int status)
{
    static const struct {
        int status;
        const char *message;
    } errors[] = {
        {MALFORMED, "ERR Protocol error: malformed request"},
        {OVERSIZED, "ERR Protocol error: request too large"},
        {QUOTED, "ERR Protocol error: quotes in inline request"},
        {UNKNOWN_COMMAND, "ERR unknown command"},
        {WRONG_WORD_COUNT, "ERR wrong number of arguments"},
        {BAD_SYNTAX, "ERR syntax error"},
        {NOT_AN_INTEGER, "ERR value is not an integer or out of range"},
        {WOULD_OVERFLOW, "ERR increment or decrement would overflow"},
        {BAD_LIFETIME, "ERR invalid expire time in 'set' command"},
        {BAD_TIMEOUT, "ERR timeout is negative or not a number"},
        {WRONG_TYPE, "WRONGTYPE Operation against a key holding the wrong kind of value"},
        {NO_SUCH_CLIENT, "ERR No such client"},
        {IS_SUBSCRIBED, "ERR only SUBSCRIBE, UNSUBSCRIBE, PING and QUIT are allowed in this context"},
        {NO_MEMORY, "OOM out of memory"},
    };
    for (size_t i = 0; status < 0 && i < sizeof errors / sizeof *errors; i++)
        if (errors[i].status == status)
            return cml_stream_printf(stream, "-%s\r\n", errors[i].message);
    return status;
}
