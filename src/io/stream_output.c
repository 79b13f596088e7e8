/* The calls that write bytes to a stream, flush it and shut it down. */
#include "io/stream_output.h"

#include <sys/socket.h>

#include "reactor/socket_close.h"

static ssize_t push(cml_stream *stream, const void *buffer, size_t size)
{
    return (writes_to_stdio(stream) ? cml_standard_push : cml_stream_push)(stream, buffer, size);
}

int cml_stream_drain(cml_stream *stream)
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

bool cml_stream_is_held_back(cml_stream *stream)
{
    enum { MOST_DELIVERIES = 8 }; /* lets a few messages go without waiting for the reader */
    const cml_io *io = stream->io;
    const unsigned ended = atomic_load(&io->streams.ended);
    return unlikely(atomic_load(&io->streams.begun) - ended >= MOST_DELIVERIES) &&
           bytes_length(output_of(stream)) == 0 && io->traits.access != ACCESS_FILE && !has_transport(stream);
}

int cml_stream_hold_back(cml_stream *stream)
{
    Gate *gate = &stream->io->readiness->gates[WRITING];
    const uint64_t notices = gate_notices(gate);
    if (!cml_stream_is_held_back(stream))
        return CML_OK;
    CML_TRY(io_shut_gate(this_host(), stream->io, gate, notices));
    return CML_WANT_WRITE;
}

static bool is_full(cml_stream *stream)
{
    return bytes_room(output_of(stream)) == 0 && bytes_length(output_of(stream)) > 0;
}

static bool has_room(cml_stream *stream, const void *buffer, size_t size)
{
    (void)buffer;
    return size == 0 || (!writes_to_stdio(stream) && !is_full(stream) && !cml_stream_is_held_back(stream));
}

/* A large write bypasses an empty buffer, except with a transport. A transport may begin on bytes before it takes them,
 * so it must never see the bytes of an event that may not be chosen. */
static ssize_t write_some(cml_stream *stream, void *buffer, size_t size)
{
    Bytes *output = output_of(stream);
    if (size == 0)
        return 0;
    CML_TRY(cml_stream_hold_back(stream));
    if (is_full(stream) || writes_to_stdio(stream))
        CML_TRY(cml_stream_drain(stream));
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
    return cml_stream_drain(stream);
}

static bool is_flushed(cml_stream *stream, const void *buffer, size_t size)
{
    return !has_transport(stream) && !writes_to_stdio(stream) && is_drained(stream, buffer, size);
}

int cml_stream_flush_step(cml_stream *stream)
{
    CML_TRY(cml_stream_drain(stream));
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

/* Takes all of the bytes if the buffer has room for them and the call needs no choice. The caller holds the lock. */
INLINE bool buffer_under_lock(Host *host, cml_stream *stream, const void *buffer, size_t size)
{
    Bytes *output = output_of(stream);
    if (unlikely(io_is_closed(stream->io) || size >= bytes_room(output) || !may_skip_choice(host)))
        return false;
    char *end = output->memory + output->end;
    output->end += size;
    if (size <= SMALL_VALUE)
        copy_small(end, buffer, size);
    else
        memcpy(end, buffer, size);
    return true;
}

/* The quickest path, for a few bytes. It calls no function, so its callers save no registers. */
INLINE bool buffer_few_bytes(cml_stream *stream, const void *buffer, size_t size)
{
    Host *host = host_if_any();
    if (size > SMALL_VALUE || unlikely(!stream) || unlikely(!buffer) || unlikely(!host) || writes_to_stdio(stream) ||
        !lock_biased(&host->locker, &stream->lock, RANK_LEAF))
        return false;
    const bool is_taken = buffer_under_lock(host, stream, buffer, size);
    race_release(&stream->lock);
    unlock_biased(&host->locker, RANK_LEAF);
    return is_taken;
}

/* Like buffer_under_lock, for a standard stream. */
static bool buffer_in_stdio(Host *host, cml_stream *stream, const void *buffer, size_t size)
{
    return !io_is_closed(stream->io) && size < BYTES_CAPACITY && bytes_length(output_of(stream)) == 0 &&
           may_skip_choice(host) && cml_standard_put(stream, buffer, size);
}

INLINE ssize_t write_once(cml_stream *stream, const void *buffer, size_t size)
{
    Host *host = host_if_any();
    if (likely(stream && buffer && host)) {
        const bool biased = lock(&host->locker, &stream->lock, RANK_LEAF);
        const bool is_taken = writes_to_stdio(stream) ? buffer_in_stdio(host, stream, buffer, size)
                                                      : buffer_under_lock(host, stream, buffer, size);
        race_release(&stream->lock);
        unlock_as(&host->locker, &stream->lock, RANK_LEAF, biased);
        if (likely(is_taken))
            return (ssize_t)size;
    }
    return cml_stream_sync(cml_on_stream_write(stream, buffer, size));
}

static NOINLINE ssize_t write_a_part(cml_stream *stream, const void *buffer, size_t size)
{
    return write_once(stream, buffer, size);
}

ssize_t cml_stream_write(cml_stream *stream, const void *buffer, size_t size)
{
    return buffer_few_bytes(stream, buffer, size) ? (ssize_t)size : write_a_part(stream, buffer, size);
}

static NOINLINE int write_in_parts(cml_stream *stream, const char *bytes, size_t size, size_t *written)
{
    size_t total = 0;
    ssize_t result = write_once(stream, bytes, size);
    while (result >= 0 && (total += (size_t)result) < size)
        result = write_a_part(stream, bytes + total, size - total);
    if (written)
        *written = total;
    return (int)MIN_OF(result, CML_OK);
}

int cml_stream_write_all(cml_stream *stream, const void *buffer, size_t size, size_t *written)
{
    if (!buffer_few_bytes(stream, buffer, size))
        return write_in_parts(stream, buffer, size, written);
    if (written)
        *written = size;
    return CML_OK;
}

int cml_stream_await_drain(cml_stream *stream)
{
    return (int)cml_stream_sync(buffer_event(&draining.gated.source, stream, NULL, 0));
}

int cml_stream_flush(cml_stream *stream)
{
    return (int)cml_stream_sync(cml_on_stream_flush(stream));
}

int cml_stream_shutdown(cml_stream *stream)
{
    return (int)cml_stream_sync(cml_on_stream_shutdown(stream));
}
