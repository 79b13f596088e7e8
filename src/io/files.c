/* Adopting descriptors, and opening pipes and files.
 *
 * O_NONBLOCK belongs to a description, which a shell or another process may share, so it is never set on one that came
 * from outside (D2). Sockets have a flag for each call. Pipes and terminals are opened a second time. What is left is
 * served on the pool. */
#include <fcntl.h>
#include <sys/stat.h>

#include "os/descriptors.h"
#include "os/syscalls.h"
#include "reactor/descriptor.h"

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
        traits->is_tcp = cml_fd_is_tcp(io->fd);
        return CML_OK;
    }
    /* A shell may make its own descriptors blocking again at any time. */
    if (traits->is_blocking || io->fd <= STDERR_FILENO) {
        const int own_fd = cml_fd_reopen(io->fd);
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
    CML_TRY(cml_fd_pipe(fds, O_NONBLOCK));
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
    const int fd = cml_fd_open(opening->path, opening->flags | O_NONBLOCK, opening->mode);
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
