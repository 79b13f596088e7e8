/* Moving a stream's bytes to and from its descriptor, directly or through a transport. */
#include "base/exceptions.h"
#include "io/stream.h"
#include "os/syscalls.h"
#include "reactor/socket_close.h"

enum {
    /* In a step, a transport may read this many bytes more than it delivers. That covers a whole TLS record, and bounds
     * the work that a peer can cause with records that carry no data. */
    MOST_SURPLUS = 16 * 1024 + 512,
    LEAST_CHARGE = 64, /* a read counts as at least this many bytes, for the cost of its system call */
};

static int want(Direction direction)
{
    return direction == READING ? CML_WANT_READ : CML_WANT_WRITE;
}

static bool is_deliverer(const cml_io *io)
{
    return unlikely(load_relaxed(&io->streams.deliverer) == this_thread());
}

/* Makes the event's system call with no regard for the reactor, since a delivery goes on after a close and outside any
 * run. The stream keeps the system's descriptor open. */
static ssize_t transfer_bare(const cml_event *event, Direction direction)
{
    const ssize_t result = call_past_signals((const Operation *)event->source_, event);
    return result == -EAGAIN || result == NOT_READY ? want(direction) : result;
}

static ssize_t transfer_now(cml_event event, Direction direction)
{
    const cml_io *io = event.object_;
    if (!io)
        return -EINVAL;
    if (io->traits.access != ACCESS_DIRECT)
        return -ENOTSUP;
    if (is_deliverer(io))
        return event.amount_ > 0 ? transfer_bare(&event, direction) : 0;
    const ssize_t result = event.source_->attempt(this_host(), &event);
    /* A transport that met a close might count itself broken, though it has output to deliver. The stream's next step
     * reports the close. */
    const bool is_overtaken = result == CML_CLOSED && atomic_load(&io->streams.end_all);
    return result == NOT_READY || is_overtaken ? want(direction) : result;
}

ssize_t cml_transport_read(cml_io *io, void *buffer, size_t size)
{
    if (!io)
        return -EINVAL;
    if (load_relaxed(&io->streams.surplus) > MOST_SURPLUS && atomic_load(&io->streams.end_all))
        return CML_WANT_READ;
    const ssize_t result = transfer_now(cml_on_read(io, buffer, size), READING);
    if (result <= 0)
        return result;
    add_relaxed(&io->streams.surplus, (int32_t)MAX_OF(MIN_OF(result, STEP_BYTES), LEAST_CHARGE));
    /* The transport may be reading for the writer, and now holds what the reader waits for. */
    cml_gate_open(&io->readiness->gates[READING]);
    return result;
}

ssize_t cml_transport_write(cml_io *io, const void *buffer, size_t size)
{
    return transfer_now(cml_on_write(io, buffer, size), WRITING);
}

/* A file needs no choice, since it is always ready. */
static ssize_t transfer_after_commit(const cml_io *io, cml_event event)
{
    if (io->traits.access != ACCESS_FILE)
        return cml_sync_aside(SHIELD_NONE, event);
    const ssize_t result = event.source_->attempt(this_host(), &event);
    return result == AFTER_COMMIT ? event.source_->finish(&event) : result;
}

static ssize_t transfer_plainly(const cml_stream *stream, cml_event event, Direction direction)
{
    cml_io *io = stream->io;
    if (io->traits.access == ACCESS_DIRECT)
        return transfer_now(event, direction);
    if (direction == WRITING && stream->is_delivered)
        return io->traits.access == ACCESS_PROBED && probe(io->own_fd, POLLOUT) == -EAGAIN
                   ? CML_WANT_WRITE
                   : transfer_bare(&event, direction);
    if (stream->halves[direction].has_committed)
        return transfer_after_commit(io, event);
    const ssize_t readiness = cml_io_probe(this_host(), io, direction);
    if (readiness == NOT_READY)
        return want(direction);
    return readiness == CML_OK ? WANT_COMMIT : readiness;
}

static void enter_transport(cml_stream *stream, const Half *half)
{
    pthread_mutex_lock(&stream->mutex);
    store_relaxed(&stream->io->streams.surplus, half->surplus);
}

/* Passes the transport's result on, unless the transport has stopped because of its surplus. */
static ssize_t leave_transport(cml_stream *stream, Half *half, ssize_t result)
{
    const Gate *gate = &stream->io->readiness->gates[result == CML_WANT_READ ? READING : WRITING];
    half->shut_at = load_relaxed(&gate->shut_at);
    half->surplus = load_relaxed(&stream->io->streams.surplus);
    pthread_mutex_unlock(&stream->mutex);
    return result == CML_WANT_READ && half->surplus > MOST_SURPLUS ? WANT_TURN : result;
}

NOINLINE ssize_t cml_stream_pull(cml_stream *stream, Half *half, void *buffer, size_t size)
{
    size = MIN_OF(size, STEP_BYTES);
    if (!has_transport(stream))
        return transfer_plainly(stream, cml_on_read(stream->io, buffer, size), READING);
    enter_transport(stream, half);
    REFUSE_EXCEPTIONS();
    const ssize_t result = leave_transport(stream, half, stream->transport.read(stream->state, buffer, size));
    if (result > 0)
        half->surplus -= (int32_t)result;
    return result;
}

NOINLINE ssize_t cml_stream_push(cml_stream *stream, const void *buffer, size_t size)
{
    streams_note(&stream->io->streams, SOCKET_STREAM_WROTE);
    if (!has_transport(stream)) {
        const ssize_t result =
            transfer_plainly(stream, cml_on_write(stream->io, buffer, MIN_OF(size, STEP_BYTES)), WRITING);
        if (!stream->is_delivered)
            stream->known_error = (int)MIN_OF(result, CML_OK);
        return result;
    }
    Half *half = &stream->halves[WRITING];
    stream->has_unflushed = true;
    enter_transport(stream, half);
    REFUSE_EXCEPTIONS();
    return leave_transport(stream, half, stream->transport.write(stream->state, buffer, size));
}

NOINLINE int cml_stream_call_transport(cml_stream *stream, int (*function)(void *state))
{
    if (!function)
        return CML_OK;
    Half *half = &stream->halves[WRITING];
    enter_transport(stream, half);
    REFUSE_EXCEPTIONS();
    return (int)leave_transport(stream, half, function(stream->state));
}
