/* A buffered stream, and the way in which its calls become events.
 *
 * A call is a step function. It moves what it can between the buffers and the transport, which commits nobody, and
 * gives either its result or the direction in which it is stuck. Only with a result does it touch the caller's bytes.
 */
#ifndef IO_STREAM_H
#define IO_STREAM_H

#include "io/bytes.h"
#include "reactor/operation.h"

/* The reader's or the writer's own state. */
typedef struct {
    Bytes bytes;
    Direction stuck_on; /* a transport may need to read in order to write, and the reverse */
    uint64_t shut_at;   /* that of the gate for which the transport last told it to wait */
    bool has_committed; /* so it may make calls that are served after the commit */
} Half;

struct cml_stream {
    Object object;
    cml_io *io;
    const cml_transport *transport; /* NULL: the descriptor itself */
    void *state;
    pthread_mutex_t mutex; /* covers calls of the transport */
    Half halves[DIRECTIONS];
    size_t scanned; /* so many bytes of the input hold no '\n' */
};

typedef struct {
    Source source;
    Direction direction;
    /* Gives the result, CML_WANT_READ or CML_WANT_WRITE. */
    ssize_t (*step)(cml_stream *stream, void *buffer, size_t size);
    /* Whether the buffers alone could give a result. */
    bool (*is_settled)(cml_stream *stream, size_t size);
} StreamCall;

bool cml_stream_peek(Host *host, const cml_event *event);
ssize_t cml_stream_attempt(Host *host, const cml_event *event);
bool cml_stream_enrol(Host *host, Offer *offer);
void cml_stream_withdraw(Host *host, Offer *offer);
ssize_t cml_stream_finish(const cml_event *event);

#define STREAM_SOURCE(purpose)                                                                                       \
    {                                                                                                                \
        cml_stream_peek, cml_stream_attempt, cml_stream_enrol, cml_stream_withdraw, purpose, cml_stream_finish, NULL \
    }

/* One read or write of the transport. They give a count, a status, or what a step passes on. */
ssize_t cml_stream_pull(cml_stream *stream, void *buffer, size_t size);
ssize_t cml_stream_push(cml_stream *stream, const void *buffer, size_t size);

/* Unlocks the mutex after a half's call of the transport, and passes the result on. */
ssize_t cml_stream_leave_transport(cml_stream *stream, Direction half, ssize_t result);

INLINE cml_event stream_event(const StreamCall *call, cml_stream *stream, const void *buffer, size_t size)
{
    return stream && is_valid_buffer(buffer, size) ? source_event(&call->source, stream, buffer, (int64_t)size)
                                                   : invalid_event();
}

#endif
