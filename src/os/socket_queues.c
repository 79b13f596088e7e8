#include "os/socket_queues.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>

#include "os/syscalls.h"

enum {
    UNSENT_BYTES = 0x894B, /* SIOCOUTQNSD, which musl's headers lack */
    DROP_SIZE = 4096,      /* small enough for any thread's stack */
    MOST_DROPS = 64,       /* so that a flood of input cannot hold the worker */
};

bool cml_tcp_has_unread_input(int fd)
{
    int count = 0;
    return ioctl(fd, FIONREAD, &count) == 0 && count > 0;
}

bool cml_tcp_has_unacknowledged_output(int fd)
{
    int count = 0;
    return ioctl(fd, TIOCOUTQ, &count) == 0 && count > 0;
}

/* Where the kernel cannot tell unsent output from unacknowledged output, both count. */
bool cml_tcp_has_unsent_output(int fd)
{
    int count = 0;
    return ioctl(fd, UNSENT_BYTES, &count) == 0 ? count > 0 : cml_tcp_has_unacknowledged_output(fd);
}

bool cml_socket_drop_input(int fd)
{
    char bytes[DROP_SIZE];
    ssize_t count = 1;
    for (int i = 0; i < MOST_DROPS && count > 0; i++)
        count = or_errno(recv(fd, bytes, sizeof bytes, MSG_DONTWAIT));
    return count > 0 || count == -EAGAIN || count == -EINTR;
}

bool cml_tcp_is_doomed(int fd)
{
    struct sockaddr_storage peer;
    struct linger linger = {0};
    (void)getsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, &(socklen_t){sizeof linger});
    return (linger.l_onoff && linger.l_linger == 0) ||
           getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) != 0;
}

void cml_tcp_doom(int fd)
{
    (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}

bool cml_fd_enlarge_buffer(int fd, int more)
{
    const int pipe_size = fcntl(fd, F_GETPIPE_SZ);
    if (pipe_size > 0)
        return pipe_size <= INT_MAX - more && fcntl(fd, F_SETPIPE_SZ, pipe_size + more) > 0;
    /* The kernel doubles the number that it is given, to allow for its bookkeeping. */
    const int size = socket_option(fd, SOL_SOCKET, SO_SNDBUF);
    return size > 0 && size <= INT_MAX - more &&
           setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){size + more}, sizeof(int)) == 0 &&
           socket_option(fd, SOL_SOCKET, SO_SNDBUF) > size;
}
