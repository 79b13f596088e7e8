/* The calls that read a stream. */
#include "io/stream.h"

static Bytes *input_of(cml_stream *stream)
{
    return &stream->halves[READING].bytes;
}

/* Gives the count of bytes added, or what the step is to pass on. */
static ssize_t fill(cml_stream *stream)
{
    Bytes *input = input_of(stream);
    if (!bytes_make_room(input))
        return -ENOMEM;
    const ssize_t result = cml_stream_pull(stream, input->memory + input->end, bytes_room(input));
    if (result > 0)
        input->end += (size_t)result;
    return result;
}

static ssize_t take(cml_stream *stream, void *buffer, size_t size)
{
    Bytes *input = input_of(stream);
    if (size > 0)
        memcpy(buffer, input->memory + input->start, size);
    bytes_drop(input, size);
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
            return cml_stream_pull(stream, buffer, size);
        CML_TRY(fill(stream));
    }
    return take(stream, buffer, MIN_OF(size, bytes_length(input_of(stream))));
}

static bool has_all(cml_stream *stream, size_t size)
{
    return bytes_length(input_of(stream)) >= size;
}

static ssize_t read_all(cml_stream *stream, void *buffer, size_t size)
{
    while (!has_all(stream, size)) {
        const ssize_t result = fill(stream);
        if (result <= 0)
            return result == 0 && has_some(stream, size) ? -ENODATA : result;
    }
    return take(stream, buffer, size);
}

/* Whether there is a whole line, or too much of one. `scanned` then stands at its '\n', if it has one. */
static bool has_line(cml_stream *stream, size_t size)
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

static ssize_t read_line(cml_stream *stream, void *buffer, size_t size)
{
    for (ssize_t result = 1; result > 0 && !has_line(stream, size);)
        CML_TRY(result = fill(stream));
    const size_t length = MIN_OF(stream->scanned + 1, bytes_length(input_of(stream)));
    if (length >= size)
        return -EMSGSIZE;
    ((char *)buffer)[length] = '\0';
    return take(stream, buffer, length);
}

static const StreamCall reading_some = {STREAM_SOURCE("to read from"), READING, read_some, has_some};
static const StreamCall reading_all = {STREAM_SOURCE("to read from"), READING, read_all, has_all};
static const StreamCall reading_line = {STREAM_SOURCE("for a line on"), READING, read_line, has_line};

cml_event cml_on_stream_read(cml_stream *stream, void *buffer, size_t size)
{
    return stream_event(&reading_some, stream, buffer, size);
}

cml_event cml_on_read_exactly(cml_stream *stream, void *buffer, size_t size)
{
    return stream_event(&reading_all, stream, buffer, size);
}

cml_event cml_on_read_line(cml_stream *stream, char *line, size_t size)
{
    return size >= 2 ? stream_event(&reading_line, stream, line, size) : invalid_event();
}

ssize_t cml_stream_read(cml_stream *stream, void *buffer, size_t size)
{
    return cml_sync(cml_on_stream_read(stream, buffer, size));
}

ssize_t cml_read_exactly(cml_stream *stream, void *buffer, size_t size)
{
    return cml_sync(cml_on_read_exactly(stream, buffer, size));
}

ssize_t cml_read_line(cml_stream *stream, char *line, size_t size)
{
    return cml_sync(cml_on_read_line(stream, line, size));
}
