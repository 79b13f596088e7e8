/* The parts of writing a stream that formatted output and the delivery share with the plain calls. All but
 * cml_stream_await_drain are for use inside a step. */
#ifndef IO_STREAM_OUTPUT_H
#define IO_STREAM_OUTPUT_H

#include "io/standard.h"

INLINE bool writes_to_stdio(const cml_stream *stream)
{
    return unlikely(stream->halves[WRITING].stdio);
}

/* Passes the buffered output on. Returns CML_OK once the buffer is empty, or what the step is to return. */
int cml_stream_drain(cml_stream *stream);

/* Waits until cml_stream_drain has emptied the buffer. */
int cml_stream_await_drain(cml_stream *stream);

/* The step of cml_stream_flush. */
int cml_stream_flush_step(cml_stream *stream);

/* Whether a stream must leave its buffer empty until the earlier streams on its descriptor have delivered. Otherwise a
 * program that opens a stream for each message would never wait for its peer, until too many deliveries lingered. */
bool cml_stream_is_held_back(cml_stream *stream);

/* Returns CML_OK if the stream is not held back. Otherwise returns an error, or CML_WANT_WRITE with the gate shut. The
 * last delivery opens the gate. */
int cml_stream_hold_back(cml_stream *stream);

#endif
