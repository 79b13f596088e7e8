/* Buffered streams. Input that has arrived stays in the stream until a call returns it, so a read that loses its
 * choice, is canceled or runs out of time loses nothing.
 *
 * One thread at a time may read a stream, and one may write it. Any thread may close it. Each read and write is a wait,
 * needs a run, and can return the statuses of cml_read and cml_write. */
#ifndef CML_STREAM_H
#define CML_STREAM_H

#include <stdarg.h>

#include "io.h"

/* A counted object. cml_close, or the shutdown of a custodian that owns the stream, closes its descriptor.
 *
 * Closing the stream or its descriptor delivers the buffered output, as fclose does, and so does the last release. A
 * file is written before the call returns, and cml_close returns the error if that fails. What a socket or pipe cannot
 * take at once is sent in the background, or by the caller if that is an outside thread. A TCP connection that has
 * not taken the rest after 5 s is reset. A pipe or Unix socket is enlarged to hold the rest. A loss that neither a
 * status nor a reset can report is printed on standard error. To learn the outcome or to wait longer, flush first. */
typedef struct cml_stream cml_stream;

/* Opens a stream on a descriptor; the caller releases the stream. The stream takes its own reference to io. Never
 * waits. */
CML_API_ int cml_stream_open(cml_stream **out, cml_io *io) CML_CHECKED_;

/* Opens a stream on STDIN_FILENO, STDOUT_FILENO or STDERR_FILENO that can be mixed with stdio; the caller releases the
 * stream. The stream uses a duplicate, so it never closes fd or changes its flags. Returns -EINVAL for any other fd.
 * Never waits.
 *
 * Output shares stdio's buffer, so it stays in order with printf's and is buffered in the same way; a flush of either
 * flushes both. Input starts with what stdio has buffered, and the last release returns unread input to stdin. */
CML_API_ int cml_stream_open_standard(cml_stream **out, int fd) CML_CHECKED_;

/* Returns the stream's descriptor, which the caller borrows. */
CML_API_ cml_io *cml_stream_io(const cml_stream *stream);

/* Waits for input, and returns the count of bytes read, or 0 at the end. */
CML_API_ ssize_t cml_stream_read(cml_stream *stream, void *buffer, size_t size) CML_CHECKED_;

/* Waits for a line, stores it with its newline and a NUL, and returns its length, or 0 at the end. The last line may
 * lack the newline. A line that does not fit returns -EMSGSIZE, and stays in the stream. size must be at least 2. */
CML_API_ ssize_t cml_read_line(cml_stream *stream, char *line, size_t size) CML_CHECKED_;

/* Waits for size bytes and returns size, or 0 at the end. If the input ends part of the way, returns -ENODATA, and that
 * part stays in the stream. */
CML_API_ ssize_t cml_read_exactly(cml_stream *stream, void *buffer, size_t size) CML_CHECKED_;

/* Describes a line for cml_read_until, which sets the last two fields. A field left at zero takes its default. */
typedef struct {
    const char *delimiter; /* the bytes that end a line; NULL: "\n" */
    size_t delimiter_size; /* 0: the delimiter is a string, and "" stands for one NUL byte */
    size_t limit;          /* the most bytes in a line, with its delimiter; 0: 1 MiB; SIZE_MAX: no limit */
    char *text;            /* the line, with a NUL in place of its delimiter */
    size_t length;         /* the length of text */
} cml_line;

/* Waits for a line that ends with line->delimiter, and points line->text at it. The text lies in the stream's buffer,
 * and stays valid as long as the data of cml_stream_peek does. Returns the number of bytes consumed, or 0 at the end of
 * the input. The last line may lack the delimiter, and then the result equals line->length. A line that exceeds the
 * limit returns -EMSGSIZE and stays in the stream. */
CML_API_ ssize_t cml_read_until(cml_stream *stream, cml_line *line) CML_CHECKED_;

/* Waits until the stream holds at_least bytes or more, points *data at all of the buffered input, and returns its size.
 * Consumes nothing. Returns 0 at the end of the input, and -ENODATA if the input ends with too few bytes. The buffer
 * grows only as bytes arrive. If at_least is 0, the call makes no system call and may return 0. data may be NULL.
 *
 * The bytes stay valid until the next read or peek of the stream is called or offered, or the stream is freed.
 * Consuming, writing and closing, by any thread, leave them in place. */
CML_API_ ssize_t cml_stream_peek(cml_stream *stream, const char **data, size_t at_least) CML_CHECKED_;

/* Removes the first size bytes of the buffered input. Returns -EINVAL if the stream holds fewer. Never waits. */
CML_API_ int cml_stream_consume(cml_stream *stream, size_t size);

/* Waits for room, and returns the count of bytes taken, which may be less than size. The bytes may stay buffered until
 * the stream is flushed, closed or released. */
CML_API_ ssize_t cml_stream_write(cml_stream *stream, const void *buffer, size_t size) CML_CHECKED_;

/* As cml_write_all, but calls cml_stream_write. Does not flush. */
CML_API_ int cml_stream_write_all(cml_stream *stream, const void *buffer, size_t size, size_t *written) CML_CHECKED_;

/* Formats text of any length as printf does, writes it to the stream, and returns CML_OK. The stream takes the whole
 * text or none of it: after CML_CANCELED, CML_TIMEOUT or -ENOMEM nothing has been written, and in a branch taking the
 * text is the commit. A text that is larger than the buffer is then flushed; if that flush is interrupted, the call
 * returns CML_OK and the rest stays buffered. */
CML_API_ int cml_stream_printf(cml_stream *stream, const char *format, ...) CML_CHECKED_
    __attribute__((format(printf, 2, 3)));

/* Like cml_stream_printf, with a va_list. */
CML_API_ int cml_stream_vprintf(cml_stream *stream, const char *format, va_list arguments) CML_CHECKED_
    __attribute__((format(printf, 2, 0)));

/* Waits until the system has all that was written. After a flush that is interrupted or loses its choice, the next
 * flush goes on from there. */
CML_API_ int cml_stream_flush(cml_stream *stream) CML_CHECKED_;

/* Flushes, and tells the peer that no more will come; reading goes on. Only this call sends a transport's mark of the
 * end. Returns -ENOTSOCK unless the stream is on a socket. */
CML_API_ int cml_stream_shutdown(cml_stream *stream) CML_CHECKED_;

/* As cml_close, but discards the buffered output, and resets a TCP connection so that the peer does not take a part for
 * the whole. The caller keeps its reference. */
CML_API_ int cml_stream_abort(cml_stream *stream);

/* cml_stream_read as an event. */
CML_API_ cml_event cml_on_stream_read(cml_stream *stream, void *buffer, size_t size) CML_CHECKED_;

/* cml_read_line as an event. A part of a line does not make the event ready. */
CML_API_ cml_event cml_on_read_line(cml_stream *stream, char *line, size_t size) CML_CHECKED_;

/* cml_read_exactly as an event. A part of the bytes does not make the event ready. */
CML_API_ cml_event cml_on_read_exactly(cml_stream *stream, void *buffer, size_t size) CML_CHECKED_;

/* cml_read_until as an event. A part of a line does not make the event ready. */
CML_API_ cml_event cml_on_read_until(cml_stream *stream, cml_line *line) CML_CHECKED_;

/* cml_stream_peek as an event. */
CML_API_ cml_event cml_on_stream_peek(cml_stream *stream, const char **data, size_t at_least) CML_CHECKED_;

/* cml_stream_write as an event. An event that is not chosen takes no byte. */
CML_API_ cml_event cml_on_stream_write(cml_stream *stream, const void *buffer, size_t size) CML_CHECKED_;

/* cml_stream_flush as an event. */
CML_API_ cml_event cml_on_stream_flush(cml_stream *stream) CML_CHECKED_;

/* cml_stream_shutdown as an event. */
CML_API_ cml_event cml_on_stream_shutdown(cml_stream *stream) CML_CHECKED_;

/* What a transport returns when it cannot go on until the descriptor is ready. */
enum { CML_WANT_READ = -5101, CML_WANT_WRITE = -5102 };

/* What lies between a stream and its descriptor, such as TLS. The stream calls one function at a time, on any OS
 * thread. None may wait, yield or fail its thread: of this library they use only cml_transport_read and
 * cml_transport_write, and pass on the CML_WANT_READ or CML_WANT_WRITE that these return. The stream then calls again
 * when the descriptor is ready. Later versions may add optional functions at the end. */
typedef struct {
    /* Returns the count of bytes, 0 at the end, or a status. */
    ssize_t (*read)(void *state, void *buffer, size_t size);
    /* Returns a count above 0, or a status. Bytes that were not taken are offered again, perhaps at another address and
     * with more after them. */
    ssize_t (*write)(void *state, const void *buffer, size_t size);
    /* Sends what the transport itself holds, or completes a handshake, and returns CML_OK. May be NULL. */
    int (*flush)(void *state);
    /* Sends the transport's mark of the end, ahead of the socket's, and returns CML_OK. May be NULL. */
    int (*shutdown)(void *state);
    /* Disposes of the state, once the stream is released and its output delivered. May be NULL. */
    void (*release)(void *state);
} cml_transport;

CML_API_ int cml_stream_open_with_raw(size_t transport_size, cml_stream **out, cml_io *io,
                                      const cml_transport *transport, void *state) CML_CHECKED_;

/* As cml_stream_open, through a transport, which is copied. Takes the state over, even on failure. Returns -ENOTSUP for
 * a descriptor that is served after the commit, such as a regular file. */
CML_API_ int cml_stream_open_with(cml_stream **out, cml_io *io, const cml_transport *transport,
                                  void *state) CML_CHECKED_;
#define cml_stream_open_with(...) cml_stream_open_with_raw(sizeof(cml_transport), __VA_ARGS__)

/* Returns the stream's state if the stream has this transport's read and write functions, and otherwise NULL. Takes no
 * lock, so the stream's reader or writer may be using the state. */
CML_API_ void *cml_transport_state(const cml_stream *stream, const cml_transport *transport);

/* For transports: as cml_read, but returns CML_WANT_READ where that would block, or where other threads are due a turn.
 * It is not a wait. */
CML_API_ ssize_t cml_transport_read(cml_io *io, void *buffer, size_t size) CML_CHECKED_;

/* For transports: as cml_write, but returns CML_WANT_WRITE where that would block. It is not a wait. */
CML_API_ ssize_t cml_transport_write(cml_io *io, const void *buffer, size_t size) CML_CHECKED_;

#endif
