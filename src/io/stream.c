/* A stream's calls as sources of events. */
#include "io/stream.h"

static const StreamCall *call_of(const Source *source)
{
    return (const StreamCall *)source;
}

/* Returns false, and leaves the output to the delivery, if the stream is closed. */
static bool begin_call(Host *host, cml_stream *stream, Direction direction)
{
    if (direction == READING)
        return !io_is_closed(stream->io);
    lock(&host->locker, &stream->lock, RANK_LEAF);
    const bool is_open = !io_is_closed(stream->io);
    stream->is_writing = is_open;
    unlock(&host->locker, &stream->lock, RANK_LEAF);
    return is_open;
}

static void end_call(Host *host, cml_stream *stream, Direction direction)
{
    if (direction == READING)
        return;
    lock(&host->locker, &stream->lock, RANK_LEAF);
    stream->is_writing = false;
    race_release(&stream->lock);
    unlock(&host->locker, &stream->lock, RANK_LEAF);
}

/* Whether the call would return without the descriptor's help. */
static bool is_settled(Host *host, const StreamCall *call, cml_stream *stream, const void *data, size_t size)
{
    if (!begin_call(host, stream, call->gated.direction))
        return true;
    const bool answer = call->is_settled(stream, data, size);
    end_call(host, stream, call->gated.direction);
    return answer;
}

static ssize_t step(const cml_event *event, StepMode mode)
{
    cml_stream *stream = event->object_;
    const StreamCall *call = call_of(event->source_);
    Half *half = &stream->halves[call->gated.direction];
    if (!begin_call(this_host(), stream, call->gated.direction))
        return CML_CLOSED;
    half->mode = mode;
    half->surplus = 0;
    const ssize_t result = call->step(stream, event->data_, (size_t)event->amount_);
    end_call(this_host(), stream, call->gated.direction);
    return result;
}

/* Whether the transport could go on though the gate is shut. A transport holds nothing for the reader once it has asked
 * for input, until the gate has been opened. */
static bool may_transport_go_on(const cml_stream *stream, Direction direction)
{
    const Half *half = &stream->halves[direction];
    return direction == WRITING || !half->wants_input ||
           load_relaxed(&stream->io->readiness->gates[READING].shut_at) != half->shut_at;
}

bool cml_stream_may_be_ready(Host *host, const cml_event *event)
{
    cml_stream *stream = event->object_;
    const StreamCall *call = call_of(event->source_);
    const Direction direction = call->gated.direction;
    return io_may_be_ready(host, stream->io, direction) || stream->halves[direction].stdio ||
           (has_transport(stream) && may_transport_go_on(stream, direction)) ||
           is_settled(host, call, stream, event->data_, (size_t)event->amount_);
}

INLINE ssize_t attempt(const cml_event *event, StepMode mode)
{
    const ssize_t result = step(event, mode);
    if (!is_stuck(result))
        return result == WANT_COMMIT ? AFTER_COMMIT : result;
    Half *half = &((cml_stream *)event->object_)->halves[direction_of(event->source_)];
    half->wants_turn = result == WANT_TURN;
    half->stuck_on = result == CML_WANT_WRITE ? WRITING : READING;
    return NOT_READY;
}

ssize_t cml_stream_attempt(Host *host, const cml_event *event)
{
    return host->worker ? attempt(event, STEP_IN_CHOICE) : CML_NO_RUN;
}

/* If the other half has shut the gate anew, that half may have moved the very bytes that this half was stuck on. */
static bool enrol_for_transport(Host *host, cml_stream *stream, const Half *half, Offer *offer)
{
    const Gate *gate = &stream->io->readiness->gates[half->stuck_on];
    pthread_mutex_lock(&stream->mutex);
    const bool must_wait =
        load_relaxed(&gate->shut_at) == half->shut_at && io_enrol(host, stream->io, half->stuck_on, offer);
    pthread_mutex_unlock(&stream->mutex);
    return must_wait;
}

/* Another event of the same choice may have filled the buffer. */
bool cml_stream_enrol(Host *host, Offer *offer)
{
    cml_stream *stream = (cml_stream *)offer->object;
    const StreamCall *call = call_of(offer->source);
    Half *half = &stream->halves[call->gated.direction];
    if (is_settled(host, call, stream, offer->data, (size_t)offer->amount))
        return false;
    if (half->wants_turn) {
        half->wants_turn = false;
        enrol_for_next_turn(host, offer);
        return true;
    }
    if (call->gated.direction == READING)
        bytes_trim(&half->bytes);
    return has_transport(stream) ? enrol_for_transport(host, stream, half, offer)
                                 : io_enrol(host, stream->io, call->gated.direction, offer);
}

/* A read that is interrupted between its steps leaves its bytes in the stream. */
ssize_t cml_stream_finish(const cml_event *event)
{
    ssize_t result = 0;
    while ((result = step(event, STEP_AFTER_COMMIT)) == WANT_TURN)
        CML_TRY(cml_yield());
    cml_notice_time(this_thread());
    return result;
}

INLINE ssize_t try_call(Host *host, const Source *source, const cml_event *event)
{
    (void)source;
    return cml_stream_may_be_ready(host, event) ? attempt(event, STEP_BEFORE_WAIT) : NOT_READY;
}

ssize_t cml_stream_sync(cml_event event)
{
    return event.object_ ? sync_at_gate(event.source_, &event, try_call) : cml_sync(event);
}
