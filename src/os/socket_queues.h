/* What the kernel holds for a connection, and how the connection will close. */
#ifndef OS_SOCKET_QUEUES_H
#define OS_SOCKET_QUEUES_H

#include <stdbool.h>

bool cml_tcp_has_unread_input(int fd);
bool cml_tcp_has_unsent_output(int fd);

/* Whether any output is unsent, or sent and not yet acknowledged. */
bool cml_tcp_has_unacknowledged_output(int fd);

/* Drops the input that has arrived. Returns false if no more can come. */
bool cml_socket_drop_input(int fd);

/* Whether closing the socket will reset its connection, or the connection is over already. */
bool cml_tcp_is_doomed(int fd);

/* Makes closing the socket reset its connection. */
void cml_tcp_doom(int fd);

/* Lets the kernel hold at least `more` further bytes of a socket's or pipe's output. Returns false if it refuses. */
bool cml_fd_enlarge_buffer(int fd, int more);

#endif
