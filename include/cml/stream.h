/* Buffered streams. Input that has arrived stays in the stream until a call returns it, so a read that loses its
 * choice, is canceled or runs out of time loses nothing.
 *
 * One thread at a time may read a stream, and one may write it. Each read and write is a wait, needs a run, and can
 * give the statuses of cml_read and cml_write. */
#ifndef CML_STREAM_H
#define CML_STREAM_H

#include "io.h"

/* A counted object. cml_close, or the shutdown of a custodian that owns it, closes its descriptor. Neither they nor the
 * last release flush. */
typedef struct cml_stream cml_stream;

/* A stream on a descriptor; the caller releases it. It takes a reference of its own to io. Never waits. */
CML_API_ int cml_stream_open(cml_stream **out, cml_io *io) CML_CHECKED_;

/* The stream's descriptor, which the caller borrows. */
CML_API_ cml_io *cml_stream_io(const cml_stream *stream);

/* Waits for input, and gives the count of bytes read, or 0 at the end. */
CML_API_ ssize_t cml_stream_read(cml_stream *stream, void *buffer, size_t size) CML_CHECKED_;

/* Waits for a line, stores it with its '\n' and a NUL, and gives its length, or 0 at the end. The last line may lack
 * the
 * '\n'. A line that does not fit gives -EMSGSIZE, and stays in the stream. size must be at least 2. */
CML_API_ ssize_t cml_read_line(cml_stream *stream, char *line, size_t size) CML_CHECKED_;

/* Waits for size bytes and gives size, or 0 at the end. If the input ends part of the way it gives -ENODATA, and that
 * part stays in the stream. */
CML_API_ ssize_t cml_read_exactly(cml_stream *stream, void *buffer, size_t size) CML_CHECKED_;

/* Waits for room, and gives the count of bytes taken, perhaps only a part. They may stay buffered until a flush. */
CML_API_ ssize_t cml_stream_write(cml_stream *stream, const void *buffer, size_t size) CML_CHECKED_;

/* As cml_write_all, by cml_stream_write. It does not flush. */
CML_API_ int cml_stream_write_all(cml_stream *stream, const void *buffer, size_t size, size_t *written) CML_CHECKED_;

/* Waits until the system has all that was written. If it is interrupted or loses, the next flush goes on from there. */
CML_API_ int cml_stream_flush(cml_stream *stream) CML_CHECKED_;

/* Flushes, and tells the peer that no more will come; reading goes on. Gives -ENOTSOCK unless it is on a socket. */
CML_API_ int cml_stream_shutdown(cml_stream *stream) CML_CHECKED_;

/* cml_stream_read as an event. */
CML_API_ cml_event cml_on_stream_read(cml_stream *stream, void *buffer, size_t size) CML_CHECKED_;

/* cml_read_line as an event. A part of a line does not make it ready. */
CML_API_ cml_event cml_on_read_line(cml_stream *stream, char *line, size_t size) CML_CHECKED_;

/* cml_read_exactly as an event. A part of the bytes does not make it ready. */
CML_API_ cml_event cml_on_read_exactly(cml_stream *stream, void *buffer, size_t size) CML_CHECKED_;

/* cml_stream_write as an event. If it loses, it has taken no byte. */
CML_API_ cml_event cml_on_stream_write(cml_stream *stream, const void *buffer, size_t size) CML_CHECKED_;

/* cml_stream_flush as an event. */
CML_API_ cml_event cml_on_stream_flush(cml_stream *stream) CML_CHECKED_;

/* cml_stream_shutdown as an event. */
CML_API_ cml_event cml_on_stream_shutdown(cml_stream *stream) CML_CHECKED_;

/* What a transport gives where it cannot go on until the descriptor is ready. */
enum { CML_WANT_READ = -5101, CML_WANT_WRITE = -5102 };

/* What lies between a stream and its descriptor, such as TLS. The stream calls one function at a time. None may wait,
 * yield or fail its thread: of this library they use only cml_transport_read and cml_transport_write, and pass on the
 * CML_WANT_READ or CML_WANT_WRITE that these give. The stream then calls again when the descriptor is ready. */
typedef struct {
    /* Gives the count of bytes, 0 at the end, or a status. */
    ssize_t (*read)(void *state, void *buffer, size_t size);
    /* Gives a count above 0, or a status. Bytes that it did not take are offered again, perhaps at another address and
     * with more after them. */
    ssize_t (*write)(void *state, const void *buffer, size_t size);
    /* Sends what it holds itself, or completes a handshake, and gives CML_OK. May be NULL. */
    int (*flush)(void *state);
    /* Sends its own mark of the end, ahead of the socket's, and gives CML_OK. May be NULL. */
    int (*shutdown)(void *state);
    /* Disposes of the state, on any OS thread. May be NULL. */
    void (*release)(void *state);
} cml_transport;

/* As cml_stream_open, through a transport, which must last as long as the stream. It takes the state over, even on
 * failure. Gives -ENOTSUP for a descriptor that is served after the commit, such as a regular file. */
CML_API_ int cml_stream_open_with(cml_stream **out, cml_io *io, const cml_transport *transport,
                                  void *state) CML_CHECKED_;

/* For transports: as cml_read, but gives CML_WANT_READ where that would block. It is not a wait. */
CML_API_ ssize_t cml_transport_read(cml_io *io, void *buffer, size_t size) CML_CHECKED_;

/* For transports: as cml_write, but gives CML_WANT_WRITE where that would block. It is not a wait. */
CML_API_ ssize_t cml_transport_write(cml_io *io, const void *buffer, size_t size) CML_CHECKED_;

#endif
