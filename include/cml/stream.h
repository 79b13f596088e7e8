/* Buffered streams. Input stays in the stream until a call returns or consumes it, so a read that is not chosen, is
 * canceled or times out loses nothing.
 *
 * One thread at a time may read a stream, and one may write it. Any thread may close it. Every read and write is a
 * wait, must be called from a libcml thread, and can return the statuses of cml_read and cml_write. */
#ifndef CML_STREAM_H
#define CML_STREAM_H

#include <stdarg.h>

#include "io.h"

/* A counted object. cml_close, or the shutdown of a custodian that owns the stream, closes its descriptor.
 *
 * Closing the stream or its descriptor delivers the buffered output, as fclose does, and so does the last release. A
 * file is written before the call returns, and cml_close returns any error. Output that a socket or pipe cannot take
 * immediately is sent in the background, or by the caller on an outside thread. A TCP connection that has not taken the
 * rest after 5 s is reset; a pipe or Unix socket is enlarged to hold it. A loss that neither a status nor a reset can
 * report is printed on standard error. To learn the outcome or to wait longer, flush first. */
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

/* Waits for input, and returns the number of bytes read, or 0 at the end of the input. */
CML_API_ ssize_t cml_stream_read(cml_stream *stream, void *buffer, size_t size) CML_CHECKED_;

/* Waits for a line, stores it with its newline and a NUL, and returns its length, or 0 at the end of the input. The
 * last line may lack the newline. A line that does not fit returns -EMSGSIZE and stays in the stream. size must be at
 * least 2. */
CML_API_ ssize_t cml_read_line(cml_stream *stream, char *line, size_t size) CML_CHECKED_;

/* Waits for size bytes and returns size, or 0 at the end of the input. If the input ends with too few bytes, returns
 * -ENODATA and leaves them in the stream. */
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

/* Waits for room, and returns the number of bytes accepted, which may be less than size. The bytes may stay buffered
 * until the stream is flushed, closed or released. */
CML_API_ ssize_t cml_stream_write(cml_stream *stream, const void *buffer, size_t size) CML_CHECKED_;

/* Like cml_write_all, but calls cml_stream_write. Does not flush. */
CML_API_ int cml_stream_write_all(cml_stream *stream, const void *buffer, size_t size, size_t *written) CML_CHECKED_;

/* Formats text of any length as printf does, writes it to the stream, and returns CML_OK. The stream accepts all of the
 * text or none: after CML_CANCELED, CML_TIMEOUT or -ENOMEM nothing was written, and in a branch accepting the text is
 * the commit. The call then waits to send a text that exceeds the usual buffer; if that wait is interrupted, it returns
 * CML_OK and the rest stays buffered. */
CML_API_ int cml_stream_printf(cml_stream *stream, const char *format, ...) CML_CHECKED_
    __attribute__((format(printf, 2, 3)));

/* Like cml_stream_printf, with a va_list. */
CML_API_ int cml_stream_vprintf(cml_stream *stream, const char *format, va_list arguments) CML_CHECKED_
    __attribute__((format(printf, 2, 0)));

/* Waits until the kernel has all of the output. If a flush is interrupted or not chosen, the next flush continues where
 * it stopped. */
CML_API_ int cml_stream_flush(cml_stream *stream) CML_CHECKED_;

/* Flushes, and tells the peer that no more output will come; reading continues. Only this call sends a transport's
 * end-of-stream marker. Returns -ENOTSOCK unless the stream is on a socket. */
CML_API_ int cml_stream_shutdown(cml_stream *stream) CML_CHECKED_;

/* Like cml_close, but discards the buffered output, and resets a TCP connection so that the peer cannot mistake partial
 * output for all of it. The caller keeps its reference. */
CML_API_ int cml_stream_abort(cml_stream *stream);

/* cml_stream_read as an event. */
CML_API_ cml_event cml_on_stream_read(cml_stream *stream, void *buffer, size_t size) CML_CHECKED_;

/* cml_read_line as an event. A partial line does not make the event ready. */
CML_API_ cml_event cml_on_read_line(cml_stream *stream, char *line, size_t size) CML_CHECKED_;

/* cml_read_exactly as an event. Fewer than size bytes do not make the event ready. */
CML_API_ cml_event cml_on_read_exactly(cml_stream *stream, void *buffer, size_t size) CML_CHECKED_;

/* cml_read_until as an event. A partial line does not make the event ready. */
CML_API_ cml_event cml_on_read_until(cml_stream *stream, cml_line *line) CML_CHECKED_;

/* cml_stream_peek as an event. */
CML_API_ cml_event cml_on_stream_peek(cml_stream *stream, const char **data, size_t at_least) CML_CHECKED_;

/* cml_stream_write as an event. An event that is not chosen accepts no data. */
CML_API_ cml_event cml_on_stream_write(cml_stream *stream, const void *buffer, size_t size) CML_CHECKED_;

/* cml_stream_flush as an event. */
CML_API_ cml_event cml_on_stream_flush(cml_stream *stream) CML_CHECKED_;

/* cml_stream_shutdown as an event. */
CML_API_ cml_event cml_on_stream_shutdown(cml_stream *stream) CML_CHECKED_;

/* A transport returns one of these statuses when it must wait for the descriptor. */
enum { CML_WANT_READ = -5101, CML_WANT_WRITE = -5102 };

/* A layer between a stream and its descriptor, such as TLS. The stream calls one function at a time, on any OS thread.
 * The functions must not wait, yield or fail their thread. From this library they call only cml_transport_read and
 * cml_transport_write, and pass on any CML_WANT_READ or CML_WANT_WRITE. The stream calls again when the descriptor is
 * ready. Later versions may add optional functions at the end. */
typedef struct {
    /* Returns the number of bytes read, 0 at the end of the input, or a status. */
    ssize_t (*read)(void *state, void *buffer, size_t size);
    /* Returns a count above 0, or a status. Bytes that were not taken are offered again, perhaps at another address and
     * with more after them. */
    ssize_t (*write)(void *state, const void *buffer, size_t size);
    /* Sends what the transport itself holds, or completes a handshake, and returns CML_OK. May be NULL. */
    int (*flush)(void *state);
    /* Sends the transport's end-of-stream marker, before the socket's, and returns CML_OK. May be NULL. */
    int (*shutdown)(void *state);
    /* Disposes of the state, once the stream is released and its output delivered. May be NULL. */
    void (*release)(void *state);
} cml_transport;

CML_API_ int cml_stream_open_with_raw(size_t transport_size, cml_stream **out, cml_io *io,
                                      const cml_transport *transport, void *state) CML_CHECKED_;

/* Like cml_stream_open, with a transport, which is copied. Takes ownership of the state, even on failure. Returns
 * -ENOTSUP for a descriptor that has no non-blocking mode, such as a regular file. */
CML_API_ int cml_stream_open_with(cml_stream **out, cml_io *io, const cml_transport *transport,
                                  void *state) CML_CHECKED_;
#define cml_stream_open_with(...) cml_stream_open_with_raw(sizeof(cml_transport), __VA_ARGS__)

/* Returns the stream's state if the stream has this transport's read and write functions, and otherwise NULL. Takes no
 * lock, so the stream's reader or writer may be using the state. */
CML_API_ void *cml_transport_state(const cml_stream *stream, const cml_transport *transport);

/* For transports: like cml_read, but returns CML_WANT_READ instead of waiting, and when other threads are due to run.
 */
CML_API_ ssize_t cml_transport_read(cml_io *io, void *buffer, size_t size) CML_CHECKED_;

/* For transports: like cml_write, but returns CML_WANT_WRITE instead of waiting. */
CML_API_ ssize_t cml_transport_write(cml_io *io, const void *buffer, size_t size) CML_CHECKED_;

#endif
