/* Adopting descriptors, and opening pipes and files.
 *
 * O_NONBLOCK belongs to a description, which a shell or another process may share, so it is never set on one that came
 * from outside (D2). Sockets have a flag for each call. Pipes and terminals are opened a second time. What is left is
 * served on the pool. */
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "os/syscalls.h"
#include "reactor/descriptor.h"

/* The major number of /dev/tty, /dev/console and /dev/ptmx. Opening one again may give another terminal. */
enum { TERMINAL_ALIAS_MAJOR = 5 };

static bool is_tcp(int fd)
{
    int protocol = 0;
    int domain = 0;
    return getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol}) == 0 &&
           getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain}) == 0 &&
           protocol == IPPROTO_TCP && (domain == AF_INET || domain == AF_INET6);
}

static bool can_reopen(int fd, const struct stat *file)
{
    return S_ISFIFO(file->st_mode) || (isatty(fd) && major(file->st_rdev) != TERMINAL_ALIAS_MAJOR);
}

/* Negative where there is no /proc, no permission or no descriptor left. */
static int reopen(int fd, int flags)
{
    char path[sizeof "/proc/thread-self/fd/2147483647"];
    (void)snprintf(path, sizeof path, "/proc/thread-self/fd/%d", fd);
    return open(path, (flags & O_ACCMODE) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static int classify(cml_io *io)
{
    struct stat file;
    const int flags = (int)or_errno(fcntl(io->fd, F_GETFL));
    CML_TRY(flags);
    CML_TRY(or_errno(fstat(io->fd, &file)));
    Traits *traits = &io->traits;
    traits->is_blocking = !(flags & O_NONBLOCK);
    traits->is_pipe = S_ISFIFO(file.st_mode);
    traits->is_socket = S_ISSOCK(file.st_mode);
    if (traits->is_socket) {
        traits->is_tcp = is_tcp(io->fd);
        return CML_OK;
    }
    /* A shell may make its own descriptors blocking again at any time. */
    if (traits->is_blocking || io->fd <= STDERR_FILENO) {
        const int own_fd = can_reopen(io->fd, &file) ? reopen(io->fd, flags) : -1;
        if (own_fd >= 0)
            io->own_fd = own_fd;
        else if (traits->is_blocking)
            traits->access = ACCESS_PROBED;
    }
    const int status = S_ISREG(file.st_mode) ? -EPERM : cml_io_register(this_host(), io);
    if (status != -EPERM)
        return status;
    traits->access = ACCESS_FILE;
    return CML_OK;
}

int cml_io_adopt(cml_io **out, int fd)
{
    if (!out) {
        close_fd(fd);
        return -EINVAL;
    }
    /* Asked first, or the reactor might get the very number. */
    CML_TRY(or_errno(fcntl(fd, F_GETFD)));
    cml_io *io = NULL;
    CML_TRY(cml_io_wrap(&io, fd, (Traits){.is_adopted = true}));
    const int status = classify(io);
    if (status == CML_OK)
        *out = io;
    else
        cml_release(io);
    return status;
}

int cml_pipe(cml_io **reader, cml_io **writer)
{
    int fds[2];
    if (!reader || !writer)
        return -EINVAL;
    CML_TRY(or_errno(pipe2(fds, O_NONBLOCK | O_CLOEXEC)));
    return cml_io_wrap_pair(reader, writer, fds, (Traits){.is_pipe = true});
}

typedef struct {
    const char *path;
    int flags;
    mode_t mode;
} Opening;

static int open_file(void *arg)
{
    const Opening *opening = arg;
    const int flags = opening->flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int fd = 0;
    while ((fd = (int)or_errno(open(opening->path, flags, opening->mode))) == -EINTR) {
    }
    return fd == -EAGAIN ? -EBUSY : fd; /* another process holds a lease */
}

int cml_file_open(cml_io **out, const char *path, int flags, mode_t mode)
{
    if (!out || !path)
        return -EINVAL;
    CML_TRY(cml_reactor_start());
    const int fd = cml_blocking(open_file, &(Opening){path, flags, mode});
    CML_TRY(fd);
    return cml_io_adopt(out, fd);
}
