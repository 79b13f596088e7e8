/* The calls that write a stream. */
#include <sys/socket.h>

#include "base/exceptions.h"
#include "io/stream.h"
#include "io/transfer.h"

static Bytes *output_of(cml_stream *stream)
{
    return &stream->halves[WRITING].bytes;
}

/* Gives CML_OK once the buffer is empty, or what the step is to pass on. */
static int drain(cml_stream *stream)
{
    for (Bytes *output = output_of(stream); bytes_length(output) > 0;) {
        const ssize_t result = cml_stream_push(stream, output->memory + output->start, bytes_length(output));
        if (result <= 0)
            return result == 0 ? -EIO : (int)result;
        bytes_drop(output, (size_t)result);
    }
    return CML_OK;
}

static bool has_room(cml_stream *stream, size_t size)
{
    const Bytes *output = output_of(stream);
    return size == 0 || bytes_room(output) > 0 || bytes_length(output) == 0;
}

/* A transport may have begun on bytes that it has not taken yet, so it never sees those of an event that can lose. */
static ssize_t write_some(cml_stream *stream, void *buffer, size_t size)
{
    Bytes *output = output_of(stream);
    if (size == 0)
        return 0;
    if (!has_room(stream, size))
        CML_TRY(drain(stream));
    if (!stream->transport && size >= BYTES_CAPACITY && bytes_length(output) == 0) {
        const ssize_t result = cml_stream_push(stream, buffer, size);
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

static bool is_flushed(cml_stream *stream, size_t size)
{
    (void)size;
    return !stream->transport && bytes_length(output_of(stream)) == 0;
}

static NOINLINE int call_transport(cml_stream *stream, int (*function)(void *state))
{
    if (!function)
        return CML_OK;
    pthread_mutex_lock(&stream->mutex);
    REFUSE_EXCEPTIONS();
    return (int)cml_stream_leave_transport(stream, WRITING, function(stream->state));
}

static ssize_t flush(cml_stream *stream, void *buffer, size_t size)
{
    (void)buffer;
    (void)size;
    CML_TRY(drain(stream));
    return stream->transport ? call_transport(stream, stream->transport->flush) : CML_OK;
}

static ssize_t end_output(cml_stream *stream, void *buffer, size_t size)
{
    CML_TRY(flush(stream, buffer, size));
    if (stream->transport)
        CML_TRY(call_transport(stream, stream->transport->shutdown));
    return cml_io_shutdown(stream->io, SHUT_WR);
}

static const StreamCall writing = {STREAM_SOURCE("to write to"), WRITING, write_some, has_room};
static const StreamCall flushing = {STREAM_SOURCE("to flush"), WRITING, flush, is_flushed};
static const StreamCall ending = {STREAM_SOURCE("to shut down"), WRITING, end_output, is_flushed};

cml_event cml_on_stream_write(cml_stream *stream, const void *buffer, size_t size)
{
    return stream_event(&writing, stream, buffer, size);
}

cml_event cml_on_stream_flush(cml_stream *stream)
{
    return stream_event(&flushing, stream, NULL, 0);
}

cml_event cml_on_stream_shutdown(cml_stream *stream)
{
    return stream_event(&ending, stream, NULL, 0);
}

ssize_t cml_stream_write(cml_stream *stream, const void *buffer, size_t size)
{
    return cml_sync(cml_on_stream_write(stream, buffer, size));
}

int cml_stream_write_all(cml_stream *stream, const void *buffer, size_t size, size_t *written)
{
    return cml_sync_until_written(cml_on_stream_write(stream, buffer, size), written);
}

int cml_stream_flush(cml_stream *stream)
{
    return (int)cml_sync(cml_on_stream_flush(stream));
}

int cml_stream_shutdown(cml_stream *stream)
{
    return (int)cml_sync(cml_on_stream_shutdown(stream));
}
