/* The calls that write a stream. */
#include <stdio.h>
#include <sys/socket.h>

#include "io/standard.h"
#include "reactor/socket_close.h"

INLINE bool writes_to_stdio(const cml_stream *stream)
{
    return unlikely(stream->halves[WRITING].stdio);
}

static ssize_t push(cml_stream *stream, const void *buffer, size_t size)
{
    return (writes_to_stdio(stream) ? cml_standard_push : cml_stream_push)(stream, buffer, size);
}

/* Returns CML_OK once the buffer is empty, or what the step is to pass on. */
static int drain(cml_stream *stream)
{
    Bytes *output = output_of(stream);
    for (size_t spent = 0; bytes_length(output) > 0;) {
        if (spent >= STEP_BYTES && !stream->is_delivered)
            return WANT_TURN;
        const ssize_t result = push(stream, bytes_first(output), bytes_length(output));
        if (result <= 0)
            return result == 0 ? -EIO : (int)result;
        bytes_drop(output, (size_t)result);
        spent += (size_t)result;
    }
    if (output->capacity > BYTES_CAPACITY)
        bytes_clear(output);
    return CML_OK;
}

/* Whether a stream must leave its buffer empty until the earlier streams on its descriptor have delivered. Otherwise a
 * program that opens a stream for each message would never wait for its peer, until too many deliveries lingered. */
static bool is_held_back(cml_stream *stream)
{
    enum { MOST_DELIVERIES = 8 }; /* lets a few messages go without waiting for the reader */
    const cml_io *io = stream->io;
    const unsigned ended = atomic_load(&io->streams.ended);
    return unlikely(atomic_load(&io->streams.begun) - ended >= MOST_DELIVERIES) &&
           bytes_length(output_of(stream)) == 0 && io->traits.access != ACCESS_FILE && !has_transport(stream);
}

/* Returns CML_OK, an error, or CML_WANT_WRITE with the gate shut. The last delivery opens the gate. */
static int hold_back(cml_stream *stream)
{
    Gate *gate = &stream->io->readiness->gates[WRITING];
    const uint64_t notices = gate_notices(gate);
    if (!is_held_back(stream))
        return CML_OK;
    CML_TRY(cml_io_register(this_host(), stream->io));
    gate_shut(gate, notices);
    return CML_WANT_WRITE;
}

static bool is_full(cml_stream *stream)
{
    return bytes_room(output_of(stream)) == 0 && bytes_length(output_of(stream)) > 0;
}

static bool has_room(cml_stream *stream, const void *buffer, size_t size)
{
    (void)buffer;
    return size == 0 || (!writes_to_stdio(stream) && !is_full(stream) && !is_held_back(stream));
}

/* A transport may have begun on bytes that it has not taken yet, so it never sees the bytes of an event that can lose.
 */
static ssize_t write_some(cml_stream *stream, void *buffer, size_t size)
{
    Bytes *output = output_of(stream);
    if (size == 0)
        return 0;
    CML_TRY(hold_back(stream));
    if (is_full(stream) || writes_to_stdio(stream))
        CML_TRY(drain(stream));
    if (writes_to_stdio(stream))
        return push(stream, buffer, size);
    if (!has_transport(stream) && size >= BYTES_CAPACITY && bytes_length(output) == 0) {
        bytes_clear(output);
        const ssize_t result = push(stream, buffer, size);
        if (result != CML_WANT_WRITE)
            return result;
    }
    if (!bytes_make_room(output))
        return -ENOMEM;
    const size_t count = MIN_OF(size, bytes_room(output));
    memcpy(output->memory + output->end, buffer, count);
    output->end += count;
    return (ssize_t)count;
}

/* A call of cml_stream_vprintf. */
typedef struct {
    const char *format;
    va_list arguments;
    int error_number; /* the caller's errno, for %m */
    size_t needed;    /* the room that the text is known to need, with vsnprintf's NUL */
} Text;

static bool has_room_for_text(cml_stream *stream, const void *data, size_t size)
{
    (void)size;
    const Text *text = data;
    const Bytes *output = output_of(stream);
    return text->needed <= bytes_room(output) || (bytes_length(output) == 0 && !is_held_back(stream));
}

/* Formats the text into the room behind the output, and sets text->needed. Returns CML_OK or -errno. */
static int format_text(const Bytes *output, Text *text)
{
    va_list arguments;
    va_copy(arguments, text->arguments);
    errno = text->error_number;
    const int length = vsnprintf(output->memory + output->end, bytes_room(output), text->format, arguments);
    va_end(arguments);
    text->needed = (size_t)MAX_OF(length, 0) + 1;
    return length < 0 ? -errno : CML_OK;
}

/* Takes the whole text or nothing. A text that does not fit waits for an empty buffer, which then grows to hold it.
 * Returns CML_OK, or the count of buffered bytes if they should go on at once: a close has only seconds to deliver a
 * large buffer, and a later printf would overtake a standard stream's buffer. */
static ssize_t write_text(cml_stream *stream, void *data, size_t size)
{
    (void)size;
    Text *text = data;
    Bytes *output = output_of(stream);
    CML_TRY(hold_back(stream));
    do {
        if (text->needed > bytes_room(output))
            CML_TRY(drain(stream));
        if (text->needed > bytes_room(output) && !bytes_resize(output, MAX_OF(text->needed, BYTES_CAPACITY)))
            return -ENOMEM;
        CML_TRY(format_text(output, text));
    } while (text->needed > bytes_room(output));
    output->end += text->needed - 1;
    if (writes_to_stdio(stream) && cml_standard_put(stream, bytes_first(output), bytes_length(output)))
        bytes_drop(output, bytes_length(output));
    return writes_to_stdio(stream) || output->capacity > BYTES_CAPACITY ? (ssize_t)bytes_length(output) : CML_OK;
}

static bool is_drained(cml_stream *stream, const void *buffer, size_t size)
{
    (void)buffer;
    (void)size;
    return bytes_length(output_of(stream)) == 0;
}

static ssize_t drain_step(cml_stream *stream, void *buffer, size_t size)
{
    (void)buffer;
    (void)size;
    return drain(stream);
}

static bool is_flushed(cml_stream *stream, const void *buffer, size_t size)
{
    return !has_transport(stream) && !writes_to_stdio(stream) && is_drained(stream, buffer, size);
}

int cml_stream_flush_step(cml_stream *stream)
{
    CML_TRY(drain(stream));
    bytes_clear(output_of(stream));
    CML_TRY(writes_to_stdio(stream) ? cml_standard_flush(stream)
                                    : cml_stream_call_transport(stream, stream->transport.flush));
    stream->has_unflushed = false;
    return CML_OK;
}

static ssize_t flush(cml_stream *stream, void *buffer, size_t size)
{
    (void)buffer;
    (void)size;
    return cml_stream_flush_step(stream);
}

static ssize_t end_output(cml_stream *stream, void *buffer, size_t size)
{
    CML_TRY(flush(stream, buffer, size));
    const int status = cml_stream_call_transport(stream, stream->transport.shutdown);
    stream->has_unflushed = status == CML_WANT_WRITE; /* a close then sends the rest of the mark */
    CML_TRY(status);
    CML_TRY(cml_io_shutdown(stream->io, SHUT_WR));
    atomic_fetch_or(&stream->io->streams.history, SOCKET_HAS_SENT_END);
    return CML_OK;
}

static const StreamCall writing = {STREAM_SOURCE("to write to", WRITING), write_some, has_room};
static const StreamCall formatting = {STREAM_SOURCE("to write to", WRITING), write_text, has_room_for_text};
static const StreamCall draining = {STREAM_SOURCE("to write to", WRITING), drain_step, is_drained};
static const StreamCall flushing = {STREAM_SOURCE("to flush", WRITING), flush, is_flushed};
static const StreamCall ending = {STREAM_SOURCE("to shut down", WRITING), end_output, is_flushed};

cml_event cml_on_stream_write(cml_stream *stream, const void *buffer, size_t size)
{
    return buffer_event(&writing.gated.source, stream, buffer, size);
}

cml_event cml_on_stream_flush(cml_stream *stream)
{
    return buffer_event(&flushing.gated.source, stream, NULL, 0);
}

cml_event cml_on_stream_shutdown(cml_stream *stream)
{
    return buffer_event(&ending.gated.source, stream, NULL, 0);
}

/* Takes all of the bytes if the buffer has room for them and the call needs no choice. Otherwise returns false. */
INLINE bool buffer_at_once(cml_stream *stream, const void *buffer, size_t size)
{
    Host *host = host_if_any();
    if (unlikely(!stream || !buffer || !host))
        return false;
    Bytes *output = output_of(stream);
    const bool biased = lock(&host->locker, &stream->lock, RANK_LEAF);
    const bool fits =
        !io_is_closed(stream->io) && size < bytes_room(output) && !writes_to_stdio(stream) && may_skip_choice(host);
    if (likely(fits)) {
        char *end = output->memory + output->end;
        output->end += size;
        if (size <= SMALL_VALUE)
            copy_small(end, buffer, size);
        else
            memcpy(end, buffer, size);
        race_release(&stream->lock);
    }
    unlock_as(&host->locker, &stream->lock, RANK_LEAF, biased);
    return fits;
}

ssize_t cml_stream_write(cml_stream *stream, const void *buffer, size_t size)
{
    return buffer_at_once(stream, buffer, size) ? (ssize_t)size
                                                : cml_stream_sync(cml_on_stream_write(stream, buffer, size));
}

static NOINLINE int write_in_parts(cml_stream *stream, const char *bytes, size_t size, size_t *written)
{
    size_t total = 0;
    ssize_t result = cml_stream_sync(cml_on_stream_write(stream, bytes, size));
    while (result >= 0 && (total += (size_t)result) < size)
        result = cml_stream_sync(cml_on_stream_write(stream, bytes + total, size - total));
    if (written)
        *written = total;
    return (int)MIN_OF(result, CML_OK);
}

int cml_stream_write_all(cml_stream *stream, const void *buffer, size_t size, size_t *written)
{
    if (!buffer_at_once(stream, buffer, size))
        return write_in_parts(stream, buffer, size, written);
    if (written)
        *written = size;
    return CML_OK;
}

int cml_stream_vprintf(cml_stream *stream, const char *format, va_list arguments)
{
    Text text = {.format = format, .error_number = errno, .needed = 1};
    va_copy(text.arguments, arguments);
    ssize_t result =
        cml_stream_sync(format ? buffer_event(&formatting.gated.source, stream, &text, 0) : invalid_event());
    va_end(text.arguments);
    if (likely(result <= 0))
        return (int)result;
    /* The stream has taken the text, however this wait ends. */
    result = cml_stream_sync(buffer_event(&draining.gated.source, stream, NULL, 0));
    return result == CML_CANCELED || result == CML_TIMEOUT ? CML_OK : (int)result;
}

int cml_stream_printf(cml_stream *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int status = cml_stream_vprintf(stream, format, arguments);
    va_end(arguments);
    return status;
}

int cml_stream_flush(cml_stream *stream)
{
    return (int)cml_stream_sync(cml_on_stream_flush(stream));
}

int cml_stream_shutdown(cml_stream *stream)
{
    return (int)cml_stream_sync(cml_on_stream_shutdown(stream));
}
