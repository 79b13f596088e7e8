#include "io/stream.h"

#include "base/exceptions.h"

/* For steps to pass on, like the other two: the descriptor is served only after the commit. */
enum { WANT_COMMIT = CML_WANT_WRITE - 1 };

static int want(Direction direction)
{
    return direction == READING ? CML_WANT_READ : CML_WANT_WRITE;
}

static ssize_t transfer_now(cml_event event, Direction direction)
{
    const cml_io *io = event.object_;
    if (!io)
        return -EINVAL;
    if (io->traits.access != ACCESS_DIRECT)
        return -ENOTSUP;
    const ssize_t result = event.source_->attempt(this_host(), &event);
    return result == NOT_READY ? want(direction) : result;
}

ssize_t cml_transport_read(cml_io *io, void *buffer, size_t size)
{
    const ssize_t result = transfer_now(cml_on_read(io, buffer, size), READING);
    /* The transport may be doing this for the writer, and now holds what the reader waits for. */
    if (result > 0)
        cml_gate_open(&io->readiness->gates[READING]);
    return result;
}

ssize_t cml_transport_write(cml_io *io, const void *buffer, size_t size)
{
    return transfer_now(cml_on_write(io, buffer, size), WRITING);
}

static ssize_t transfer_plainly(cml_stream *stream, cml_event event, Direction direction)
{
    const Access access = stream->io->traits.access;
    if (access == ACCESS_DIRECT)
        return transfer_now(event, direction);
    /* A file always answers, so a call that has committed on one runs to its end (K1). */
    if (stream->halves[direction].has_committed)
        return cml_sync_aside(access == ACCESS_FILE ? SHIELD_ABSOLUTE : SHIELD_NONE, event);
    const ssize_t readiness = cml_io_probe(this_host(), stream->io, direction);
    if (readiness == NOT_READY)
        return want(direction);
    return readiness == CML_OK ? WANT_COMMIT : readiness;
}

ssize_t cml_stream_leave_transport(cml_stream *stream, Direction half, ssize_t result)
{
    const Gate *gate = &stream->io->readiness->gates[result == CML_WANT_READ ? READING : WRITING];
    stream->halves[half].shut_at = load_relaxed(&gate->shut_at);
    pthread_mutex_unlock(&stream->mutex);
    return result;
}

NOINLINE ssize_t cml_stream_pull(cml_stream *stream, void *buffer, size_t size)
{
    if (!stream->transport)
        return transfer_plainly(stream, cml_on_read(stream->io, buffer, size), READING);
    pthread_mutex_lock(&stream->mutex);
    REFUSE_EXCEPTIONS();
    return cml_stream_leave_transport(stream, READING, stream->transport->read(stream->state, buffer, size));
}

NOINLINE ssize_t cml_stream_push(cml_stream *stream, const void *buffer, size_t size)
{
    if (!stream->transport)
        return transfer_plainly(stream, cml_on_write(stream->io, buffer, size), WRITING);
    pthread_mutex_lock(&stream->mutex);
    REFUSE_EXCEPTIONS();
    return cml_stream_leave_transport(stream, WRITING, stream->transport->write(stream->state, buffer, size));
}

static const StreamCall *call_of(const Source *source)
{
    return (const StreamCall *)source;
}

/* What a transport holds cannot be seen from here. */
bool cml_stream_peek(Host *host, const cml_event *event)
{
    cml_stream *stream = event->object_;
    const StreamCall *call = call_of(event->source_);
    return stream->transport || io_may_be_ready(host, stream->io, call->direction) ||
           call->is_settled(stream, (size_t)event->amount_);
}

ssize_t cml_stream_attempt(Host *host, const cml_event *event)
{
    cml_stream *stream = event->object_;
    const StreamCall *call = call_of(event->source_);
    if (!host->worker)
        return CML_NO_RUN;
    if (io_is_closed(stream->io))
        return CML_CLOSED;
    const ssize_t result = call->step(stream, event->data_, (size_t)event->amount_);
    if (result != CML_WANT_READ && result != CML_WANT_WRITE)
        return result == WANT_COMMIT ? AFTER_COMMIT : result;
    stream->halves[call->direction].stuck_on = result == CML_WANT_READ ? READING : WRITING;
    return NOT_READY;
}

/* If the other half has shut the gate anew, it may have moved the very bytes that this one was stuck on. */
static bool enrol_for_transport(Host *host, cml_stream *stream, const Half *half, Offer *offer)
{
    const Gate *gate = offer->data;
    pthread_mutex_lock(&stream->mutex);
    const bool must_wait =
        load_relaxed(&gate->shut_at) == half->shut_at && io_enrol(host, stream->io, half->stuck_on, offer);
    pthread_mutex_unlock(&stream->mutex);
    return must_wait;
}

/* From here on the offer's data is its gate. Another event of the same choice may have filled the buffer. */
bool cml_stream_enrol(Host *host, Offer *offer)
{
    cml_stream *stream = (cml_stream *)offer->object;
    const StreamCall *call = call_of(offer->source);
    const Half *half = &stream->halves[call->direction];
    offer->data = &stream->io->readiness->gates[half->stuck_on];
    if (call->is_settled(stream, (size_t)offer->amount))
        return false;
    return stream->transport ? enrol_for_transport(host, stream, half, offer)
                             : io_enrol(host, stream->io, half->stuck_on, offer);
}

void cml_stream_withdraw(Host *host, Offer *offer)
{
    cml_gate_withdraw(host, offer->data, offer);
}

ssize_t cml_stream_finish(const cml_event *event)
{
    cml_stream *stream = event->object_;
    const StreamCall *call = call_of(event->source_);
    Half *half = &stream->halves[call->direction];
    half->has_committed = true;
    const ssize_t result = call->step(stream, event->data_, (size_t)event->amount_);
    half->has_committed = false;
    return result;
}

static int close_stream(Object *object)
{
    return cml_close(((cml_stream *)object)->io);
}

static void shut_down(void *object)
{
    close_stream(object);
}

static void release_state(const cml_transport *transport, void *state)
{
    if (transport && transport->release)
        transport->release(state);
}

static void destroy(Object *object)
{
    cml_stream *stream = (cml_stream *)object;
    release_state(stream->transport, stream->state);
    cml_release(stream->io);
    memory_free(stream->halves[READING].bytes.memory);
    memory_free(stream->halves[WRITING].bytes.memory);
    pthread_mutex_destroy(&stream->mutex);
    memory_free(stream);
}

static const Kind stream_kind = {.close = close_stream, .destroy = destroy, .shut_down = shut_down};

static int open_stream(cml_stream **out, cml_io *io, const cml_transport *transport, void *state)
{
    if (!out || !io)
        return -EINVAL;
    if (transport && io->traits.access != ACCESS_DIRECT)
        return -ENOTSUP;
    cml_stream *stream = memory_new(sizeof *stream, 0, 0);
    if (!stream)
        return -ENOMEM;
    *stream = (cml_stream){
        .io = cml_retain(io),
        .transport = transport,
        .state = state,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .halves = {{.stuck_on = READING}, {.stuck_on = WRITING}},
    };
    object_init(&stream->object, &stream_kind, "a stream");
    *out = stream;
    return CML_OK;
}

int cml_stream_open(cml_stream **out, cml_io *io)
{
    return open_stream(out, io, NULL, NULL);
}

int cml_stream_open_with(cml_stream **out, cml_io *io, const cml_transport *transport, void *state)
{
    const bool is_valid = transport && transport->read && transport->write;
    const int status = is_valid ? open_stream(out, io, transport, state) : -EINVAL;
    if (status != CML_OK)
        release_state(transport, state);
    return status;
}

cml_io *cml_stream_io(const cml_stream *stream)
{
    return stream ? stream->io : NULL;
}
