#include "os/descriptors.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "os/fd_facts.h"
#include "os/syscalls.h"

/* The major number of /dev/tty, /dev/console and /dev/ptmx. Opening such a device again may give another terminal. */
enum { TERMINAL_ALIAS_MAJOR = 5 };

int cml_fd_duplicate(int fd)
{
    return (int)or_errno(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

int cml_fd_take(long result)
{
    const int fd = (int)or_errno(result);
    if (likely(fd < 0 || fd > STDERR_FILENO))
        return fd;
    const int moved = cml_fd_duplicate(fd);
    close_fd(fd);
    return moved;
}

static int take_both(int fds[static 2])
{
    fds[0] = cml_fd_take(fds[0]);
    fds[1] = cml_fd_take(fds[1]);
    if (fds[0] >= 0 && fds[1] >= 0)
        return CML_OK;
    close_fd(fds[0]);
    close_fd(fds[1]);
    return MIN_OF(fds[0], fds[1]);
}

int cml_fd_open(const char *path, int flags, mode_t mode)
{
    int fd = 0;
    while ((fd = cml_fd_take(open(path, flags | O_NOCTTY | O_CLOEXEC, mode))) == -EINTR) {
    }
    return fd;
}

/* Takes fd over, which may be a status. */
static int with_flags(int fd, int flags)
{
    const int status = fd < 0 ? fd : (int)or_errno(fcntl(fd, F_SETFL, flags));
    if (status == CML_OK)
        return fd;
    close_fd(fd);
    return status;
}

/* Opening with O_NONBLOCK waits for no peer. The flags are set afterwards, since open refuses a pipe's O_DIRECT. */
static int reopen_with(int fd, int flags)
{
    struct stat file;
    CML_TRY(or_errno(fstat(fd, &file)));
    const int access = (flags & O_ACCMODE) | O_NONBLOCK;
    int reopened = -ENOTSUP;
    if (S_ISFIFO(file.st_mode) || (isatty(fd) && major(file.st_rdev) != TERMINAL_ALIAS_MAJOR)) {
        char path[sizeof "/proc/thread-self/fd/-2147483648"];
        (void)snprintf(path, sizeof path, "/proc/thread-self/fd/%d", fd);
        reopened = cml_fd_open(path, access, 0);
    }
    /* Anybody may open this name, even after su has left the terminal to another user. */
    if (reopened < 0 && cml_fd_is_controlling_terminal(fd))
        reopened = cml_fd_open("/dev/tty", access, 0);
    return with_flags(reopened, flags & (O_NONBLOCK | O_DIRECT));
}

int cml_fd_reopen(int fd)
{
    const int flags = (int)or_errno(fcntl(fd, F_GETFL));
    return flags < 0 ? flags : reopen_with(fd, flags | O_NONBLOCK);
}

int cml_fd_for_child(int fd)
{
    const int flags = (int)or_errno(fcntl(fd, F_GETFL));
    CML_TRY(flags);
    if (!(flags & O_NONBLOCK))
        return cml_fd_duplicate(fd);
    /* The library's own calls on a socket have MSG_DONTWAIT, except for accept. */
    if (socket_option(fd, SOL_SOCKET, SO_ACCEPTCONN) == 0)
        return with_flags(cml_fd_duplicate(fd), flags & ~O_NONBLOCK);
    const int reopened = reopen_with(fd, flags & ~O_NONBLOCK);
    return reopened >= 0 || is_shortage(reopened) ? reopened : cml_fd_duplicate(fd);
}

int cml_fd_pipe(int fds[static 2], int flags)
{
    CML_TRY(or_errno(pipe2(fds, flags | O_CLOEXEC)));
    return take_both(fds);
}

int cml_fd_socket(int family, int type)
{
    return cml_fd_take(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

int cml_fd_socket_pair(int fds[static 2])
{
    CML_TRY(or_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds)));
    return take_both(fds);
}

int cml_fd_accept(int listener)
{
    return cml_fd_take(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int cml_fd_bell(void)
{
    return cml_fd_take(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
}
