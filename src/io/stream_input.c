/* The calls that read a stream. */
#include "io/stream.h"

static Bytes *input_of(cml_stream *stream)
{
    return &stream->halves[READING].bytes;
}

/* A fill counts as at least this many bytes, so that a step makes at most 256 system calls. */
enum { LEAST_FILL = STEP_BYTES / 256 };

static ssize_t pull(cml_stream *stream, void *buffer, size_t size)
{
    return cml_stream_pull(stream, &stream->halves[READING], buffer, size);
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

INLINE ssize_t take(cml_stream *stream, void *buffer, size_t size)
{
    Bytes *input = input_of(stream);
    if (size > 0)
        memcpy(buffer, input->memory + input->start, size);
    input->start += size;
    if (unlikely(bytes_length(input) == 0))
        bytes_clear(input);
    stream->scanned -= MIN_OF(stream->scanned, size);
    return (ssize_t)size;
}

static bool has_some(cml_stream *stream, size_t size)
{
    return size == 0 || bytes_length(input_of(stream)) > 0;
}

static ssize_t read_some(cml_stream *stream, void *buffer, size_t size)
{
    if (!has_some(stream, size)) {
        if (size >= BYTES_CAPACITY)
            return pull(stream, buffer, size);
        CML_TRY(fill(stream, &(size_t){0}));
    }
    return take(stream, buffer, MIN_OF(size, bytes_length(input_of(stream))));
}

static bool has_all(cml_stream *stream, size_t size)
{
    return bytes_length(input_of(stream)) >= size;
}

static ssize_t read_all(cml_stream *stream, void *buffer, size_t size)
{
    for (size_t spent = 0; !has_all(stream, size);) {
        const ssize_t result = fill(stream, &spent);
        if (result <= 0)
            return result == 0 && has_some(stream, size) ? -ENODATA : result;
    }
    return take(stream, buffer, size);
}

/* Whether the input has a whole line, or too much of a line. `scanned` then stands at the newline, if there is one. */
static inline bool has_line(cml_stream *stream, size_t size)
{
    const Bytes *input = input_of(stream);
    const size_t length = bytes_length(input);
    if (stream->scanned < length) {
        const char *first = input->memory + input->start;
        const char *newline = memchr(first + stream->scanned, '\n', length - stream->scanned);
        stream->scanned = newline ? (size_t)(newline - first) : length;
    }
    return stream->scanned < length || length >= size;
}

INLINE ssize_t take_line(cml_stream *stream, char *line, size_t size)
{
    const size_t length = MIN_OF(stream->scanned + 1, bytes_length(input_of(stream)));
    if (unlikely(length >= size))
        return -EMSGSIZE;
    line[length] = '\0';
    return take(stream, line, length);
}

static ssize_t read_line(cml_stream *stream, void *buffer, size_t size)
{
    size_t spent = 0;
    for (ssize_t result = 1; result > 0 && !has_line(stream, size);)
        CML_TRY(result = fill(stream, &spent));
    return take_line(stream, buffer, size);
}

static const StreamCall reading_some = {STREAM_SOURCE("to read from", READING), read_some, has_some};
static const StreamCall reading_all = {STREAM_SOURCE("to read from", READING), read_all, has_all};
static const StreamCall reading_line = {STREAM_SOURCE("for a line on", READING), read_line, has_line};

cml_event cml_on_stream_read(cml_stream *stream, void *buffer, size_t size)
{
    return buffer_event(&reading_some.gated.source, stream, buffer, size);
}

cml_event cml_on_read_exactly(cml_stream *stream, void *buffer, size_t size)
{
    return buffer_event(&reading_all.gated.source, stream, buffer, size);
}

cml_event cml_on_read_line(cml_stream *stream, char *line, size_t size)
{
    return size >= 2 ? buffer_event(&reading_line.gated.source, stream, line, size) : invalid_event();
}

INLINE bool is_open_with_buffer(const cml_stream *stream, const void *buffer, size_t size)
{
    return likely(stream && buffer && size <= PTRDIFF_MAX && !io_is_closed(stream->io));
}

ssize_t cml_stream_read(cml_stream *stream, void *buffer, size_t size)
{
    if (is_open_with_buffer(stream, buffer, size) && has_some(stream, size) && may_skip_choice(host_if_any()))
        return take(stream, buffer, MIN_OF(size, bytes_length(input_of(stream))));
    return cml_stream_sync(&reading_some, stream, buffer, size);
}

ssize_t cml_read_exactly(cml_stream *stream, void *buffer, size_t size)
{
    if (is_open_with_buffer(stream, buffer, size) && has_all(stream, size) && may_skip_choice(host_if_any()))
        return take(stream, buffer, size);
    return cml_stream_sync(&reading_all, stream, buffer, size);
}

ssize_t cml_read_line(cml_stream *stream, char *line, size_t size)
{
    if (unlikely(size < 2))
        return cml_sync(invalid_event());
    if (is_open_with_buffer(stream, line, size) && has_line(stream, size) && may_skip_choice(host_if_any()))
        return take_line(stream, line, size);
    return cml_stream_sync(&reading_line, stream, line, size);
}
