/* Moving a stream's bytes to and from its descriptor, directly or through a transport. */
#include "base/exceptions.h"
#include "io/stream.h"
#include "os/syscalls.h"
#include "reactor/socket_close.h"

enum {
    /* In a step, a transport may read this many bytes more than it delivers. That covers a whole TLS record, and bounds
     * the work that a peer can cause with records that carry no data. */
    MOST_SURPLUS = 16 * 1024 + 512,
    LEAST_CHARGE = 64,     /* a read counts as at least this many bytes, for the cost of its system call */
    MOST_EXTRA_READS = 16, /* in empty_transport; bounds its time where a transport delivers a few bytes a call */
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
    if (load_relaxed(&io->streams.trusts_gate) && !io_may_be_ready(this_host(), io, READING))
        return CML_WANT_READ;
    const ssize_t result = transfer_now(cml_on_read(io, buffer, size), READING);
    if (result > 0)
        add_relaxed(&io->streams.surplus, (int32_t)MAX_OF(MIN_OF(result, STEP_BYTES), LEAST_CHARGE));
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
    if (stream->halves[direction].mode == STEP_AFTER_COMMIT)
        return transfer_after_commit(io, event);
    const ssize_t readiness = cml_io_probe(this_host(), io, direction);
    if (readiness == NOT_READY)
        return want(direction);
    return readiness == CML_OK ? WANT_COMMIT : readiness;
}

static void enter_transport(cml_stream *stream, const Half *half, bool trusts_gate)
{
    pthread_mutex_lock(&stream->mutex);
    store_relaxed(&stream->io->streams.surplus, half->surplus);
    store_relaxed(&stream->io->streams.trusts_gate, trusts_gate);
}

/* Passes the transport's result on, unless the transport has stopped because of its surplus. */
static ssize_t leave_transport(cml_stream *stream, Half *half, ssize_t result)
{
    cml_io *io = stream->io;
    const int32_t surplus = load_relaxed(&io->streams.surplus);
    if (result == CML_WANT_READ && surplus > MOST_SURPLUS)
        result = WANT_TURN;
    /* The transport may now hold the input that the other half waits for. */
    if (surplus > half->surplus && stream->halves[half == &stream->halves[READING] ? WRITING : READING].wants_input)
        cml_gate_open(&io->readiness->gates[READING]);
    half->surplus = surplus;
    half->wants_input = result == CML_WANT_READ;
    half->stuck_on = half->wants_input ? READING : WRITING;
    half->shut_at = load_relaxed(&io->readiness->gates[half->stuck_on].shut_at);
    store_relaxed(&io->streams.trusts_gate, false);
    pthread_mutex_unlock(&stream->mutex);
    return result;
}

static NOINLINE ssize_t read_transport(cml_stream *stream, Half *half, void *buffer, size_t size, bool trusts_gate)
{
    enter_transport(stream, half, trusts_gate);
    REFUSE_EXCEPTIONS();
    const ssize_t result = leave_transport(stream, half, stream->transport.read(stream->state, buffer, size));
    if (result > 0)
        half->surplus -= (int32_t)result;
    return result;
}

/* Takes the rest of what the transport holds while the descriptor has nothing, and returns the count of bytes. The next
 * read then knows that it must wait, without a system call. */
static size_t empty_transport(cml_stream *stream, char *buffer, size_t size)
{
    size_t total = 0;
    for (int i = 0; i < MOST_EXTRA_READS && total < size && !io_may_be_ready(this_host(), stream->io, READING); i++) {
        const ssize_t result = read_transport(stream, &stream->halves[READING], buffer + total, size - total, true);
        if (result <= 0) {
            stream->deferred_end = is_stuck(result) ? NO_END : (int)result;
            break;
        }
        total += (size_t)result;
    }
    return total;
}

ssize_t cml_stream_pull(cml_stream *stream, Half *half, void *buffer, size_t size)
{
    const bool trusts_gate = half->mode == STEP_BEFORE_WAIT;
    size = MIN_OF(size, STEP_BYTES);
    if (!has_transport(stream))
        return trusts_gate && !io_may_be_ready(this_host(), stream->io, READING)
                   ? CML_WANT_READ
                   : transfer_plainly(stream, cml_on_read(stream->io, buffer, size), READING);
    if (half != &stream->halves[READING])
        return read_transport(stream, half, buffer, size, false);
    const int end = stream->deferred_end;
    stream->deferred_end = NO_END;
    const ssize_t result = end != NO_END ? end : read_transport(stream, half, buffer, size, trusts_gate);
    return result > 0 ? result + (ssize_t)empty_transport(stream, (char *)buffer + result, size - (size_t)result)
                      : result;
}

ssize_t cml_stream_write_descriptor(cml_stream *stream, cml_event event)
{
    const ssize_t result = transfer_plainly(stream, event, WRITING);
    if (!stream->is_delivered)
        stream->known_error = (int)MIN_OF(result, CML_OK);
    return result;
}

NOINLINE ssize_t cml_stream_push(cml_stream *stream, const void *buffer, size_t size)
{
    streams_note(&stream->io->streams, SOCKET_STREAM_WROTE);
    if (!has_transport(stream))
        return cml_stream_write_descriptor(stream, cml_on_write(stream->io, buffer, MIN_OF(size, STEP_BYTES)));
    Half *half = &stream->halves[WRITING];
    stream->has_unflushed = true;
    enter_transport(stream, half, false);
    REFUSE_EXCEPTIONS();
    return leave_transport(stream, half, stream->transport.write(stream->state, buffer, size));
}

NOINLINE int cml_stream_call_transport(cml_stream *stream, int (*function)(void *state))
{
    if (!function)
        return CML_OK;
    Half *half = &stream->halves[WRITING];
    enter_transport(stream, half, false);
    REFUSE_EXCEPTIONS();
    return (int)leave_transport(stream, half, function(stream->state));
}
