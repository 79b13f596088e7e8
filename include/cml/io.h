/* Descriptors: sockets, pipes, terminals and files.
 *
 * A cml_io is a counted object. Whoever makes one holds its first reference, and the last release closes it. Any number
 * of threads, of any run, may use it at once. cml_close and cml_release work on any OS thread.
 *
 * Besides the statuses in its own comment, a call on a descriptor returns CML_CLOSED once that is closed, and -errno
 * for an error of the system, but never -EINTR or -EAGAIN. A call that makes a descriptor sets *out only on success.
 * New descriptors are close-on-exec, and are never 0, 1 or 2. */
#ifndef CML_IO_H
#define CML_IO_H

#include "event.h"

/* A descriptor. */
typedef struct cml_io cml_io;
struct iovec;

/* Takes fd over, and closes it on failure. fd keeps its flags, though a blocking listener, or a blocking device such as
 * a terminal's master, has O_NONBLOCK during each system call. A TCP connection gets the options that net.h names.
 * Never waits. Needs a run. */
CML_API_ int cml_io_adopt(cml_io **out, int fd) CML_CHECKED_;

/* As cml_close, but leaves the system's descriptor open and returns it; the caller closes it. One that the library made
 * is non-blocking, unless it is a socket that has been given to a child. The caller keeps its reference.
 * The output of streams on io is delivered first; if that fails, the descriptor is closed and the error returned. */
CML_API_ int cml_io_detach(cml_io *io) CML_CHECKED_;

/* The system's descriptor, which still belongs to io. Never waits. */
CML_API_ int cml_io_fd(const cml_io *io);

/* Ends one or both directions of a socket: how is SHUT_RD, SHUT_WR or SHUT_RDWR. Never waits. */
CML_API_ int cml_io_shutdown(cml_io *io, int how);

/* Makes a pipe; the caller releases both ends. Never waits. Needs a run. */
CML_API_ int cml_pipe(cml_io **reader, cml_io **writer) CML_CHECKED_;

/* Opens a file with the flags and mode of open(2); the caller releases it. It is a wait that commits at once, as
 * cml_blocking is. It does not wait for the other end of a FIFO, but a read waits for the first writer. Needs a run. */
CML_API_ int cml_file_open(cml_io **out, const char *path, int flags, mode_t mode) CML_CHECKED_;

/* Waits for input, and returns the count of bytes read, or 0 at the end. A size of 0 returns 0 at once. Needs a run. */
CML_API_ ssize_t cml_read(cml_io *io, void *buffer, size_t size) CML_CHECKED_;

/* Waits for room, and returns the count of bytes written, perhaps only a part. A broken socket or pipe returns -EPIPE
 * or -ECONNRESET, and no SIGPIPE. Needs a run. */
CML_API_ ssize_t cml_write(cml_io *io, const void *buffer, size_t size) CML_CHECKED_;

/* As cml_write, from any number of pieces. On a datagram socket they make one datagram. */
CML_API_ ssize_t cml_writev(cml_io *io, const struct iovec *pieces, size_t count) CML_CHECKED_;

/* Writes until all is written, and returns CML_OK. Calls of this function and of cml_writev_all on one cml_io take
 * turns, so their bytes never interleave. In a branch it commits at its first write; a losing branch that then calls it
 * on the same cml_io gets -EDEADLK. Whatever the status, *written says how far it got, unless written is NULL. Needs a
 * run. */
CML_API_ int cml_write_all(cml_io *io, const void *buffer, size_t size, size_t *written) CML_CHECKED_;

/* As cml_write_all, from several pieces. */
CML_API_ int cml_writev_all(cml_io *io, const struct iovec *pieces, size_t count, size_t *written) CML_CHECKED_;

/* cml_read as an event. If it loses, it has consumed no byte. */
CML_API_ cml_event cml_on_read(cml_io *io, void *buffer, size_t size) CML_CHECKED_;

/* cml_write as an event. If it loses, it has sent no byte. */
CML_API_ cml_event cml_on_write(cml_io *io, const void *buffer, size_t size) CML_CHECKED_;

/* cml_writev as an event. If it loses, it has sent no byte. */
CML_API_ cml_event cml_on_writev(cml_io *io, const struct iovec *pieces, size_t count) CML_CHECKED_;

/* An event that is ready, with CML_OK, once the peer has hung up: it has closed or reset the connection, shut down its
 * output, or closed the other end of the pipe or terminal. Reads nothing, so input may remain, and other threads may
 * read meanwhile. A file has no peer, and never hangs up. */
CML_API_ cml_event cml_on_hangup(cml_io *io) CML_CHECKED_;

/* For a descriptor that another library owns: ready, with CML_OK, while a read would not block. Returns -EBADF if fd is
 * not open. The wait uses no other descriptor, and nothing of it outlives the choice. As with poll(2), closing fd does
 * not end a wait. Needs a run. */
CML_API_ cml_event cml_on_readable(int fd) CML_CHECKED_;

/* As cml_on_readable, for a write. */
CML_API_ cml_event cml_on_writable(int fd) CML_CHECKED_;

#endif
