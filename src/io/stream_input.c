/* The calls that read a stream. Each call has a quick path, for input that is already buffered, and a StreamCall. */
#include "io/standard.h"

enum {
    LEAST_FILL =
        STEP_BYTES / 256, /* a fill counts as so many bytes or more, so a step makes at most 256 system calls */
    DEFAULT_LINE_LIMIT = 1024 * 1024, /* holds any line of text, and bounds the memory that a peer can claim */
};

static size_t buffered(cml_stream *stream)
{
    return bytes_length(input_of(stream));
}

static ssize_t pull(cml_stream *stream, void *buffer, size_t size)
{
    Half *half = &stream->halves[READING];
    return unlikely(half->stdio) ? cml_standard_pull(stream, buffer, size)
                                 : cml_stream_pull(stream, half, buffer, size);
}

/* Returns the count of bytes added, or what the step is to pass on. `spent` counts the step's bytes so far. A call that
 * is made after the commit may take any time, and so uses the whole step up. */
static ssize_t fill(cml_stream *stream, size_t *spent)
{
    Bytes *input = input_of(stream);
    if (*spent >= STEP_BYTES)
        return WANT_TURN;
    if (!bytes_make_room(input))
        return -ENOMEM;
    const ssize_t result = pull(stream, input->memory + input->end, bytes_room(input));
    if (result > 0) {
        input->end += (size_t)result;
        *spent += stream->io->traits.access == ACCESS_DIRECT ? MAX_OF((size_t)result, LEAST_FILL) : STEP_BYTES;
    } else if (result != WANT_COMMIT && result != WANT_TURN) {
        bytes_trim(input);
    }
    return result;
}

/* Returns 1 once the buffer holds `size` bytes, 0 at a clean end, or what the step is to pass on. */
static ssize_t fill_to(cml_stream *stream, size_t size)
{
    for (size_t spent = 0; buffered(stream) < size;) {
        const ssize_t result = fill(stream, &spent);
        if (result <= 0)
            return result == 0 && buffered(stream) > 0 ? -ENODATA : result;
    }
    return 1;
}

/* Leaves the bytes in memory, since the caller may still point at them. */
INLINE void consume(cml_stream *stream, size_t size)
{
    input_of(stream)->start += size;
    if (unlikely(stream->searches))
        cml_search_drop(&stream->searches, size);
}

/* Whether the buffer is empty, or has grown and is now mostly unused. */
INLINE bool has_excess_memory(cml_stream *stream)
{
    const size_t capacity = input_of(stream)->capacity;
    return unlikely(buffered(stream) == 0) ||
           (unlikely(capacity > BYTES_CAPACITY) && buffered(stream) <= capacity / BYTES_SLACK);
}

static NOINLINE void trim(cml_stream *stream)
{
    bytes_trim(input_of(stream));
}

INLINE ssize_t copy_out(cml_stream *stream, void *buffer, size_t size)
{
    if (size > 0)
        memcpy(buffer, bytes_first(input_of(stream)), size);
    consume(stream, size);
    if (has_excess_memory(stream))
        trim(stream);
    return (ssize_t)size;
}

/* Whether a call may take buffered input without a choice. Counts the wait if so. */
INLINE bool may_take_at_once(const cml_stream *stream)
{
    return likely(!io_is_closed(stream->io)) && may_skip_choice(host_if_any());
}

INLINE bool are_valid(const cml_stream *stream, const void *buffer, size_t size)
{
    return likely(stream && buffer && size <= PTRDIFF_MAX);
}

/* Whatever has arrived. */

static bool has_some(cml_stream *stream, const void *buffer, size_t size)
{
    (void)buffer;
    return size == 0 || buffered(stream) > 0;
}

static ssize_t read_some(cml_stream *stream, void *buffer, size_t size)
{
    if (!has_some(stream, buffer, size)) {
        if (size >= BYTES_CAPACITY) {
            trim(stream);
            return pull(stream, buffer, size);
        }
        CML_TRY(fill_to(stream, 1));
    }
    return copy_out(stream, buffer, MIN_OF(size, buffered(stream)));
}

static const StreamCall reading_some = {STREAM_SOURCE("to read from", READING), read_some, has_some};

cml_event cml_on_stream_read(cml_stream *stream, void *buffer, size_t size)
{
    return buffer_event(&reading_some.gated.source, stream, buffer, size);
}

ssize_t cml_stream_read(cml_stream *stream, void *buffer, size_t size)
{
    if (are_valid(stream, buffer, size) && has_some(stream, buffer, size) && may_take_at_once(stream))
        return copy_out(stream, buffer, MIN_OF(size, buffered(stream)));
    return cml_stream_sync(cml_on_stream_read(stream, buffer, size));
}

/* A given number of bytes. */

static bool has_all(cml_stream *stream, const void *data, size_t size)
{
    (void)data;
    return buffered(stream) >= size;
}

static ssize_t read_all(cml_stream *stream, void *buffer, size_t size)
{
    const ssize_t result = fill_to(stream, size);
    return result > 0 ? copy_out(stream, buffer, size) : result;
}

static const StreamCall reading_all = {STREAM_SOURCE("to read from", READING), read_all, has_all};

cml_event cml_on_read_exactly(cml_stream *stream, void *buffer, size_t size)
{
    return buffer_event(&reading_all.gated.source, stream, buffer, size);
}

ssize_t cml_read_exactly(cml_stream *stream, void *buffer, size_t size)
{
    if (are_valid(stream, buffer, size) && has_all(stream, buffer, size) && may_take_at_once(stream))
        return copy_out(stream, buffer, size);
    return cml_stream_sync(cml_on_read_exactly(stream, buffer, size));
}

/* Peeking. */

INLINE ssize_t show(cml_stream *stream, const char **data)
{
    const size_t length = buffered(stream);
    if (likely(data))
        *data = likely(length > 0) ? bytes_first(input_of(stream)) : "";
    return (ssize_t)length;
}

static NOINLINE ssize_t trim_and_show(cml_stream *stream, const char **data)
{
    trim(stream);
    return show(stream, data);
}

INLINE ssize_t peek_at_buffer(cml_stream *stream, const char **data)
{
    return has_excess_memory(stream) ? trim_and_show(stream, data) : show(stream, data);
}

static ssize_t peek(cml_stream *stream, void *data, size_t at_least)
{
    CML_TRY(fill_to(stream, at_least));
    return peek_at_buffer(stream, data);
}

static const StreamCall peeking = {STREAM_SOURCE("to read from", READING), peek, has_all};

cml_event cml_on_stream_peek(cml_stream *stream, const char **data, size_t at_least)
{
    return stream ? source_event(&peeking.gated.source, stream, data, (int64_t)MIN_OF(at_least, PTRDIFF_MAX))
                  : invalid_event();
}

static NOINLINE ssize_t await_peek(cml_stream *stream, const char **data, size_t at_least)
{
    return cml_stream_sync(cml_on_stream_peek(stream, data, at_least));
}

ssize_t cml_stream_peek(cml_stream *stream, const char **data, size_t at_least)
{
    if (likely(stream && has_all(stream, data, at_least)) && may_take_at_once(stream))
        return peek_at_buffer(stream, data);
    return await_peek(stream, data, at_least);
}

int cml_stream_consume(cml_stream *stream, size_t size)
{
    if (unlikely(!stream || size > buffered(stream)))
        return -EINVAL;
    consume(stream, size);
    return CML_OK;
}

/* Lines. A limit counts the delimiter, and so does a line's size. */

/* Returns the size of the first line if it is whole and within the limit, and otherwise 0. */
INLINE size_t find_line(cml_stream *stream, Delimiter delimiter, size_t limit)
{
    return cml_search_resume(&stream->searches, input_of(stream), MIN_OF(buffered(stream), limit), delimiter);
}

/* Like find_line, for a quick path: also returns 0 if a search is under way, or the call needs a choice. */
INLINE size_t find_line_at_once(cml_stream *stream, Delimiter delimiter, size_t limit)
{
    if (unlikely(stream->searches))
        return 0;
    const size_t size = find_delimiter(input_of(stream), 0, MIN_OF(buffered(stream), limit), delimiter);
    return likely(size > 0) && may_take_at_once(stream) ? size : 0;
}

/* Whether the input has a whole line, or too much of a line. */
static bool has_line(cml_stream *stream, Delimiter delimiter, size_t limit)
{
    return buffered(stream) > limit || find_line(stream, delimiter, limit) > 0;
}

/* Returns the size of the first line once it is whole, 0 if the input ends sooner, or what the step is to pass on. */
static ssize_t fill_line(cml_stream *stream, Delimiter delimiter, size_t limit)
{
    for (size_t spent = 0;;) {
        const size_t size = find_line(stream, delimiter, limit);
        if (size > 0)
            return (ssize_t)size;
        const ssize_t result = buffered(stream) > limit ? -EMSGSIZE : fill(stream, &spent);
        if (result <= 0)
            return result;
    }
}

/* Lines in the caller's buffer. */

#define NEWLINE ((Delimiter){"\n", 1})

static bool has_line_to_copy(cml_stream *stream, const void *line, size_t size)
{
    (void)line;
    return has_line(stream, NEWLINE, size - 1);
}

INLINE ssize_t copy_line_out(cml_stream *stream, char *line, size_t size)
{
    line[size] = '\0';
    return copy_out(stream, line, size);
}

static ssize_t read_line(cml_stream *stream, void *line, size_t size)
{
    const ssize_t found = fill_line(stream, NEWLINE, size - 1);
    CML_TRY(found);
    return copy_line_out(stream, line, found > 0 ? (size_t)found : buffered(stream));
}

static const StreamCall reading_line = {STREAM_SOURCE("for a line on", READING), read_line, has_line_to_copy};

cml_event cml_on_read_line(cml_stream *stream, char *line, size_t size)
{
    return size >= 2 ? buffer_event(&reading_line.gated.source, stream, line, size) : invalid_event();
}

ssize_t cml_read_line(cml_stream *stream, char *line, size_t size)
{
    const size_t found = are_valid(stream, line, size) && size >= 2 ? find_line_at_once(stream, NEWLINE, size - 1) : 0;
    return likely(found > 0) ? copy_line_out(stream, line, found)
                             : cml_stream_sync(cml_on_read_line(stream, line, size));
}

/* Lines in the stream's buffer. */

INLINE Delimiter delimiter_of(const cml_line *line)
{
    if (!line->delimiter)
        return NEWLINE;
    size_t size = line->delimiter_size;
    if (size == 0) /* a call of strlen would cost as much as the search for a short line */
        for (size = 1; line->delimiter[size - 1] != '\0' && line->delimiter[size] != '\0';)
            size++;
    return (Delimiter){line->delimiter, size};
}

INLINE size_t limit_of(const cml_line *line)
{
    return line->limit > 0 ? line->limit : DEFAULT_LINE_LIMIT;
}

static bool has_line_to_lend(cml_stream *stream, const void *line, size_t unused)
{
    (void)unused;
    return has_line(stream, delimiter_of(line), limit_of(line));
}

/* The buffer has a byte after the line's text, for the NUL. */
INLINE ssize_t lend_line(cml_stream *stream, cml_line *line, size_t length, size_t size)
{
    char *text = bytes_first(input_of(stream));
    line->text = text;
    line->length = length;
    consume(stream, size);
    text[length] = '\0';
    return (ssize_t)size;
}

static ssize_t read_until(cml_stream *stream, void *data, size_t unused)
{
    (void)unused;
    cml_line *line = data;
    const Delimiter delimiter = delimiter_of(line);
    if (has_excess_memory(stream))
        trim(stream);
    const ssize_t found = fill_line(stream, delimiter, limit_of(line));
    CML_TRY(found);
    if (found > 0)
        return lend_line(stream, line, (size_t)found - delimiter.size, (size_t)found);
    const size_t rest = buffered(stream);
    if (rest > 0)
        return bytes_make_room(input_of(stream)) ? lend_line(stream, line, rest, rest) : -ENOMEM;
    line->text = NULL;
    line->length = 0;
    return 0;
}

static const StreamCall reading_until = {STREAM_SOURCE("for a line on", READING), read_until, has_line_to_lend};

cml_event cml_on_read_until(cml_stream *stream, cml_line *line)
{
    return buffer_event(&reading_until.gated.source, stream, line, sizeof *line);
}

ssize_t cml_read_until(cml_stream *stream, cml_line *line)
{
    if (likely(stream && line) && !has_excess_memory(stream)) {
        const Delimiter delimiter = delimiter_of(line);
        const size_t found = find_line_at_once(stream, delimiter, limit_of(line));
        if (likely(found > 0))
            return lend_line(stream, line, found - delimiter.size, found);
    }
    return cml_stream_sync(cml_on_read_until(stream, line));
}
