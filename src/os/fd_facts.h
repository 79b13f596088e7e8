/* Asking the kernel what lies behind a descriptor. */
#ifndef OS_FD_FACTS_H
#define OS_FD_FACTS_H

#include <stdbool.h>

/* Returns true only if fd, which was opened by a path, is a regular file or a directory. The answer may be false for
 * those kinds too. The test costs a third of fstat, which would add 35% to opening and closing a file. */
bool cml_fd_is_surely_file(int fd);

/* Whether fd is a terminal, and not a terminal's master. */
bool cml_fd_is_terminal(int fd);
bool cml_fd_is_controlling_terminal(int fd);

/* Returns CML_OK if fd's peer has hung up, -EAGAIN if it has not, or another -errno. */
int cml_fd_probe_hangup(int fd, bool is_socket);

/* Whether fd is a TCP connection or listener. */
bool cml_fd_is_tcp(int fd);

#endif
