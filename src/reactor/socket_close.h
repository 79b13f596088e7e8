/* Closing a socket without destroying its output.
 *
 * The kernel resets a closed connection that has unread input, or gets more, and TCP then drops the output that
 * it still holds. So a TCP socket is kept open in the background while its output is in danger. */
#ifndef REACTOR_SOCKET_CLOSE_H
#define REACTOR_SOCKET_CLOSE_H

#include <cml.h>

#include "base/compiler.h"

/* A socket's history: what has happened on the connection. */
enum {
    SOCKET_STREAM_WROTE = 1,    /* a stream has written, so the input has had its answer */
    SOCKET_HAD_TRANSPORT = 2,   /* the peer's transport may send input that the program knows nothing of */
    SOCKET_HAS_SENT_END = 4,    /* cml_stream_shutdown has ended the output */
    SOCKET_LOST_OUTPUT = 8,     /* output was given up, so the peer must not take the close for the end */
    SOCKET_IS_EXPOSED = 16,     /* the program has had the number or has forked, so others may have the socket */
    SOCKET_END_IS_DUE = 32,     /* cml_io_shutdown has left the end of the output to the last delivery */
    SOCKET_WAS_WRITTEN = 64,    /* the library has written to the socket, with or without a stream */
    SOCKET_IS_WITH_CHILD = 128, /* cml_process_start has passed the socket on */
};

/* Closes fd, now or in the background. `spent` is the time for which the socket's streams have lingered already. Never
 * switches threads, but may block an outside thread. */
void cml_socket_close(int fd, bool is_tcp, unsigned history, cml_time spent);

#endif
