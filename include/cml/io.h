/* Descriptors: sockets, pipes, terminals and files.
 *
 * A cml_io is a counted object. The caller that creates one releases it, and the last release closes it. Any number of
 * threads, in any run, may use it at once. Creating, reading, writing and waiting need a libcml thread, and return
 * CML_NO_RUN elsewhere; cml_close and cml_release work on any OS thread.
 *
 * Every call returns CML_CLOSED on a closed descriptor, and -errno for a system error, but never -EINTR or -EAGAIN. A
 * call that creates a descriptor sets *out only on success. New descriptors are close-on-exec, and never 0, 1 or 2. */
#ifndef CML_IO_H
#define CML_IO_H

#include "event.h"

/* A descriptor. */
typedef struct cml_io cml_io;
struct iovec;

/* Takes ownership of fd, and closes it on failure. fd keeps its flags, except that a blocking listener or device, such
 * as a terminal's master, has O_NONBLOCK during each system call. A TCP connection gets the options listed in net.h.
 * For descriptors 0 to 2, see cml_stream_open_standard. Never waits. */
CML_API_ int cml_io_adopt(cml_io **out, int fd) CML_CHECKED_;

/* Like cml_close, but returns the file descriptor, still open, for the caller to close. A descriptor that the library
 * created is non-blocking, unless it is a socket that was passed to a child. The caller keeps its reference to io.
 * Streams on io deliver their output first; if that fails, the call closes the descriptor and returns the error. */
CML_API_ int cml_io_detach(cml_io *io) CML_CHECKED_;

/* Returns the file descriptor, which io still owns. From then on, each short read of a TCP connection costs one more
 * system call, since the program might take urgent data. Never waits. */
CML_API_ int cml_io_fd(const cml_io *io);

/* Shuts down one or both directions of a socket; `how` is SHUT_RD, SHUT_WR or SHUT_RDWR. Never waits. */
CML_API_ int cml_io_shutdown(cml_io *io, int how);

/* Creates a pipe. Never waits. */
CML_API_ int cml_pipe(cml_io **reader, cml_io **writer) CML_CHECKED_;

/* Opens a file with the flags and mode of open(2). Like cml_blocking, the call is a wait that commits immediately.
 * Opening a FIFO does not wait for the other end, but a read waits for the first writer. */
CML_API_ int cml_file_open(cml_io **out, const char *path, int flags, mode_t mode) CML_CHECKED_;

/* Waits for input, and returns the number of bytes read, or 0 at the end of the input. A size of 0 returns 0
 * immediately. */
CML_API_ ssize_t cml_read(cml_io *io, void *buffer, size_t size) CML_CHECKED_;

/* Waits for room, and returns the number of bytes written, which may be less than size. A broken socket or pipe returns
 * -EPIPE or -ECONNRESET, and raises no SIGPIPE. */
CML_API_ ssize_t cml_write(cml_io *io, const void *buffer, size_t size) CML_CHECKED_;

/* Like cml_write, from any number of pieces. On a datagram socket the pieces form one datagram. */
CML_API_ ssize_t cml_writev(cml_io *io, const struct iovec *pieces, size_t count) CML_CHECKED_;

/* Writes all of the bytes, and returns CML_OK. Calls of this function and cml_writev_all on one cml_io take turns, so
 * their bytes never interleave. In a branch the call commits at its first write; a losing branch that then calls it on
 * the same cml_io gets -EDEADLK. Unless written is NULL, *written receives the number of bytes written, even on
 * failure. */
CML_API_ int cml_write_all(cml_io *io, const void *buffer, size_t size, size_t *written) CML_CHECKED_;

/* Like cml_write_all, from several pieces. */
CML_API_ int cml_writev_all(cml_io *io, const struct iovec *pieces, size_t count, size_t *written) CML_CHECKED_;

/* cml_read as an event. An event that is not chosen consumes no data. */
CML_API_ cml_event cml_on_read(cml_io *io, void *buffer, size_t size) CML_CHECKED_;

/* cml_write as an event. An event that is not chosen sends no data. */
CML_API_ cml_event cml_on_write(cml_io *io, const void *buffer, size_t size) CML_CHECKED_;

/* cml_writev as an event. An event that is not chosen sends no data. */
CML_API_ cml_event cml_on_writev(cml_io *io, const struct iovec *pieces, size_t count) CML_CHECKED_;

/* An event that is ready, with CML_OK, once the peer has hung up: it has closed or reset the connection, shut down its
 * output, or closed the other end of the pipe or terminal. Reads nothing, so input may remain, and other threads may
 * read meanwhile. A file has no peer, and never hangs up. */
CML_API_ cml_event cml_on_hangup(cml_io *io) CML_CHECKED_;

/* An event for a descriptor that another library owns. It is ready, with CML_OK, while a read would not block, and with
 * -EBADF if fd is not open. The wait opens no descriptor, and leaves nothing behind after the choice. As with poll(2),
 * closing fd does not end the wait. */
CML_API_ cml_event cml_on_readable(int fd) CML_CHECKED_;

/* Like cml_on_readable, for a write. */
CML_API_ cml_event cml_on_writable(int fd) CML_CHECKED_;

#endif
