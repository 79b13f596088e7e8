/* A buffered stream, and the way in which its calls become events.
 *
 * A call is a step function. A step moves what it can between the buffers and the transport, which commits nobody, and
 * returns either the call's result or the reason why it is stuck. Only a step with a result touches the caller's bytes.
 *
 * The input is the reader's alone. The output is the writer's until the stream is closed or released, and then the
 * delivery's (delivery.c). The stream's lock orders that hand-over: the writer touches the output only under the
 * lock or while `is_writing`, and begins neither once the descriptor is closed. */
#ifndef IO_STREAM_H
#define IO_STREAM_H

#include <stdio.h>

#include "io/bytes.h"
#include "io/search.h"
#include "reactor/linger.h"
#include "reactor/operation.h"

/* Besides CML_WANT_READ and CML_WANT_WRITE, a step may be stuck for these reasons. */
enum {
    WANT_COMMIT = CML_WANT_WRITE - 1, /* the descriptor is served only after the commit */
    WANT_TURN = CML_WANT_WRITE - 2,   /* the step has done its share, and timers and other threads come first */
};

/* Whether a step's result is a reason to make the step again later. */
INLINE bool is_stuck(ssize_t result)
{
    return result == CML_WANT_READ || result == CML_WANT_WRITE || result == WANT_TURN;
}

/* The value of `deferred_end` while there is none. */
enum { NO_END = 1 };

/* A step moves about this many bytes at most, so that limits and other threads wait a millisecond or less. */
enum { STEP_BYTES = 1024 * 1024 };

/* The circumstances in which a step is made. */
typedef enum {
    STEP_IN_CHOICE,    /* the choice may give up afterwards, so the step must ask the kernel (E1) */
    STEP_BEFORE_WAIT,  /* the caller waits if the step is stuck, so a shut gate is answer enough */
    STEP_AFTER_COMMIT, /* the step may make calls that are served after the commit */
} StepMode;

/* The reader's or the writer's own state. */
typedef struct {
    Bytes bytes;
    FILE *stdio;        /* constant: the FILE that shares this direction of a standard stream, or NULL */
    uint64_t shut_at;   /* of the gate for which the transport last told this half to wait */
    int32_t surplus;    /* bytes that the transport has read in this step, less those that it has delivered */
    Direction stuck_on; /* a transport may need to read in order to write, and the reverse */
    StepMode mode;      /* of the present step */
    bool wants_turn;    /* the latest step returned WANT_TURN */
    bool wants_input;   /* this half's latest call of the transport returned CML_WANT_READ; written under the mutex */
} Half;

struct cml_stream {
    Object object;
    cml_io *io; /* constant, as are the next two fields */
    cml_transport transport;
    void *state;
    Half halves[DIRECTIONS];
    Search *searches;   /* the reader's: how far a long line has been searched for each delimiter */
    int deferred_end;   /* the reader's: the end or error that the transport returned behind some bytes, or NO_END */
    bool has_unflushed; /* part of the output: the transport may hold bytes that it has taken */
    int known_error;    /* part of the output: the status of the writer's latest write to a plain descriptor */

    Lock lock;             /* orders the hand-over of the output */
    bool is_writing;       /* under the lock */
    pthread_mutex_t mutex; /* covers calls of the transport */

    List link;                /* among the descriptor's members or in its queue, under their lock */
    Linger delivery;          /* belongs to whoever has taken the stream off that list */
    cml_time queued_at;       /* on the real clock; belongs to the delivery */
    bool is_delivered;        /* part of the output: the delivery has taken over from the writer */
    atomic_bool is_aborted;   /* the delivery is to give up */
    _Atomic unsigned holders; /* of the memory: the counted object, and the delivery */
};

typedef struct {
    GatedSource gated;
    /* Returns the result, or the reason why the step is stuck. `data` and `size` are the event's. */
    ssize_t (*step)(cml_stream *stream, void *data, size_t size);
    /* Whether the buffers alone could give a result. */
    bool (*is_settled)(cml_stream *stream, const void *data, size_t size);
} StreamCall;

/* The functions of every StreamCall's Source. */
bool cml_stream_may_be_ready(Host *host, const cml_event *event);
ssize_t cml_stream_attempt(Host *host, const cml_event *event);
bool cml_stream_enrol(Host *host, Offer *offer);
ssize_t cml_stream_finish(const cml_event *event);

#define STREAM_SOURCE(purpose, direction)                                                              \
    {                                                                                                  \
        {cml_stream_may_be_ready,    cml_stream_attempt, cml_stream_enrol, cml_gate_withdraw, purpose, \
         .finish = cml_stream_finish},                                                                 \
            direction                                                                                  \
    }

/* Like cml_sync, for a stream's event or an invalid event, but avoids a general choice where it can. */
ssize_t cml_stream_sync(cml_event event);

/* Make one read or write of the transport, or of the descriptor if there is no transport. They return a count, a
 * status, or the reason why the step is stuck. `half` is the half on whose behalf the read is made. */
ssize_t cml_stream_pull(cml_stream *stream, Half *half, void *buffer, size_t size);
ssize_t cml_stream_push(cml_stream *stream, const void *buffer, size_t size);

/* Does an operation that writes to the stream's descriptor, for a stream that has no transport. Returns as
 * cml_stream_push does. */
ssize_t cml_stream_write_descriptor(cml_stream *stream, cml_event event);

/* Calls the transport's `flush` or `shutdown`, which may be NULL. */
int cml_stream_call_transport(cml_stream *stream, int (*function)(void *state));

INLINE Bytes *input_of(cml_stream *stream)
{
    return &stream->halves[READING].bytes;
}

INLINE Bytes *output_of(cml_stream *stream)
{
    return &stream->halves[WRITING].bytes;
}

INLINE void release_transport_state(const cml_transport *transport, void *state)
{
    if (transport->release)
        transport->release(state);
}

INLINE bool has_transport(const cml_stream *stream)
{
    return stream->transport.read != NULL;
}

#endif
