/* Lending O_NONBLOCK to a blocking description for the length of one call, where the call has no flag of its own and
 * the description cannot be opened again: an accept, or a transfer on a terminal's master or another device. */
#ifndef OS_NONBLOCKING_H
#define OS_NONBLOCKING_H

#include <stdbool.h>

/* Sets O_NONBLOCK, and returns the former flags or -errno. The call in between must not switch threads.
 *
 * No thread may restore the flags during another thread's call. A mutex ensures that within the process. Processes that
 * share a socket take a record lock on it, and -EAGAIN says that another process holds that lock. */
int cml_nonblocking_begin(int fd, bool is_socket);

/* Undoes a successful cml_nonblocking_begin. */
void cml_nonblocking_end(int fd, bool is_socket, int flags);

/* Whether fd has O_NONBLOCK for good, and not just for somebody's call. */
bool cml_is_nonblocking(int fd, bool is_socket);

#endif
