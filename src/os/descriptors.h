/* Making descriptors. Every descriptor that the library keeps comes from here, is close-on-exec, and is never 0, 1 or
 * 2: a program that has closed its standard output must not print into a socket.
 *
 * A function that makes one descriptor returns it, or -errno. A function that makes two returns CML_OK or -errno. */
#ifndef OS_DESCRIPTORS_H
#define OS_DESCRIPTORS_H

#include <sys/types.h>

/* Takes over the result of a system call that makes a descriptor, and moves the descriptor above 2 if need be. */
int cml_fd_take(long result);

/* As open(2), but never returns -EINTR, and never gives the process a controlling terminal. */
int cml_fd_open(const char *path, int flags, mode_t mode);

int cml_fd_duplicate(int fd);

/* Opens a second, non-blocking description of a pipe, of the controlling terminal, or of a terminal that has a name of
 * its own. Returns -ENOTSUP for anything else. Needs /proc and permission, except for the controlling terminal. */
int cml_fd_reopen(int fd);

/* Returns a descriptor for the same thing as fd that blocks, as programs expect of their standard streams. A pipe or
 * terminal is opened again, if it can be. A socket cannot be, so fd loses O_NONBLOCK too, unless it is a listener. */
int cml_fd_for_child(int fd);

/* The flags are 0 or O_NONBLOCK. */
int cml_fd_pipe(int fds[static 2], int flags);

/* These three functions make non-blocking sockets. */
int cml_fd_socket(int family, int type);
int cml_fd_socket_pair(int fds[static 2]);
int cml_fd_accept(int listener);

/* Makes a bell, for bell_ring and bell_silence. */
int cml_fd_bell(void);

#endif
