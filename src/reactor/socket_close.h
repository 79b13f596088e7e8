/* Closing a socket without destroying its output.
 *
 * The kernel resets a closed connection that has unread input, or gets more, and TCP then drops the output that
 * it still holds. So a TCP socket is kept open in the background while its output is in danger. */
#ifndef REACTOR_SOCKET_CLOSE_H
#define REACTOR_SOCKET_CLOSE_H

#include <cml.h>

#include "base/compiler.h"

/* What has happened on the connection. */
enum {
    SOCKET_STREAM_WROTE = 1,  /* so the input has had its answer */
    SOCKET_HAD_TRANSPORT = 2, /* so the peer may send input that the program knows nothing of */
    SOCKET_HAS_SENT_END = 4,
    SOCKET_LOST_OUTPUT = 8, /* the peer must not take the close for the end */
    SOCKET_IS_EXPOSED =
        16, /* the program has had the system's descriptor or has forked, and so may have passed it on */
    SOCKET_END_IS_DUE = 32, /* cml_io_shutdown has left the end of the output to the last delivery */
    SOCKET_WAS_WRITTEN = 64,
    SOCKET_IS_WITH_CHILD = 128, /* cml_process_start has passed the socket on */
};

/* Takes fd over. `spent` is the time for which its streams have lingered already. Never switches threads, but may
 * block an outside thread. */
void cml_socket_close(int fd, bool is_tcp, unsigned history, cml_time spent);

#endif
