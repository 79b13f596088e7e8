#include "os/descriptors.h"

#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <termios.h>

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

int cml_fd_of_process(pid_t id)
{
    return cml_fd_take(syscall(SYS_pidfd_open, id, 0));
}

bool cml_fd_kill_process(int fd)
{
    return syscall(SYS_pidfd_send_signal, fd, SIGKILL, NULL, 0) == 0;
}

/* Unlike poll, waitid needs no memory, so it cannot return while the child runs. */
void cml_fd_await_process(int fd)
{
    const idtype_t by_pidfd = (idtype_t)3; /* P_PIDFD, which older headers lack */
    while (waitid(by_pidfd, (id_t)fd, &(siginfo_t){0}, WEXITED | WNOWAIT) < 0 && errno == EINTR) {
    }
}

bool cml_fd_is_surely_file(int fd)
{
    return ioctl(fd, FIOQSIZE, &(int64_t){0}) == 0;
}

bool cml_fd_is_terminal(int fd)
{
    char name[32];
    return isatty(fd) && ptsname_r(fd, name, sizeof name) != 0;
}

/* tcgetsid fails on any other terminal, but not on a master. */
bool cml_fd_is_controlling_terminal(int fd)
{
    return cml_fd_is_terminal(fd) && tcgetsid(fd) >= 0;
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

/* POLLERR is how a pipe tells its writer that the readers have gone. A socket reports lesser errors that way too. */
int cml_fd_probe_hangup(int fd, bool is_socket)
{
    struct pollfd entry = {.fd = fd, .events = POLLRDHUP};
    CML_TRY(poll_now(&entry, 1));
    return entry.revents & ~(is_socket ? POLLERR : 0) ? CML_OK : -EAGAIN;
}

bool cml_fd_is_tcp(int fd)
{
    const int domain = socket_option(fd, SOL_SOCKET, SO_DOMAIN);
    return (domain == AF_INET || domain == AF_INET6) && socket_option(fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM &&
           socket_option(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP;
}
