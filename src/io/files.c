/* Adopting descriptors, and opening pipes and files.
 *
 * O_NONBLOCK belongs to a description, which a shell or another process may share, so it is never left set on a
 * description that came from outside (D2). Sockets have a flag for each call. Pipes and terminals are opened a second
 * time, or failing that are served on the pool. Listeners and other devices have the flag just during a call. */
#include "io/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "io/socket.h"
#include "os/descriptors.h"
#include "os/fd_facts.h"
#include "os/nonblocking.h"
#include "os/syscalls.h"
#include "os/transfers.h"
#include "reactor/operation.h"

static void classify_socket(cml_io *io)
{
    Traits *traits = &io->traits;
    const bool is_listener = socket_option(io->fd, SOL_SOCKET, SO_ACCEPTCONN) > 0;
    traits->is_tcp = !traits->is_standard && cml_fd_is_tcp(io->fd);
    traits->has_messages = !traits->is_tcp && socket_option(io->fd, SOL_SOCKET, SO_TYPE) > SOCK_STREAM;
    traits->holds_address = !traits->is_standard && (is_listener || traits->has_messages);
    store_relaxed(&io->readiness->is_exposed, true);
    if (is_listener)
        traits->is_blocking = !cml_is_nonblocking(io->fd, true);
    else if (traits->is_tcp)
        cml_tcp_adopt_options(io->fd);
}

/* A shell's other jobs use its pipes and terminals at any moment, and must never find O_NONBLOCK on them. */
static bool may_lend_flag(const cml_io *io)
{
    return !io->traits.is_pipe && !cml_fd_is_terminal(io->fd);
}

/* Picks the way to reach a pipe or a device. */
static int choose_access(cml_io *io)
{
    Traits *traits = &io->traits;
    if (traits->is_adopted && !traits->is_pipe)
        traits->is_blocking = !cml_is_nonblocking(io->fd, false);
    /* A shell may make its own descriptors blocking again at any time. */
    const bool is_shells = traits->is_standard || io->fd <= STDERR_FILENO;
    const int own_fd = traits->is_blocking || is_shells ? cml_fd_reopen(io->fd) : -1;
    if (own_fd >= 0)
        io->own_fd = own_fd;
    const int status = cml_io_register(this_host(), io);
    if (status == -EPERM) {
        traits->access = ACCESS_FILE;
        return CML_OK;
    }
    if (traits->is_blocking && own_fd < 0) {
        traits->lends_flag = may_lend_flag(io);
        traits->access = traits->lends_flag ? ACCESS_DIRECT : ACCESS_PROBED;
    }
    return status;
}

static int classify(cml_io *io, int flags)
{
    struct stat file = {.st_mode = S_IFREG};
    if (io->traits.is_adopted || !cml_fd_is_surely_file(io->fd))
        CML_TRY(or_errno(fstat(io->fd, &file)));
    io->traits.is_blocking = !(flags & O_NONBLOCK);
    io->traits.is_pipe = S_ISFIFO(file.st_mode);
    io->traits.is_socket = S_ISSOCK(file.st_mode);
    if (io->traits.is_socket) {
        classify_socket(io);
    } else if (S_ISREG(file.st_mode)) {
        io->traits.access = ACCESS_FILE;
        store_relaxed(&io->may_be_cached, cml_flags_use_cache(flags));
    } else {
        return choose_access(io);
    }
    return CML_OK;
}

/* Takes fd over, which may be a status. */
static int wrap_and_classify(cml_io **out, int fd, int flags, Traits traits)
{
    cml_io *io = NULL;
    CML_TRY(cml_io_wrap(&io, fd, traits));
    const int status = classify(io, flags);
    if (status == CML_OK)
        *out = io;
    else
        cml_release(io);
    return status;
}

/* The descriptor is examined first, or the reactor might get the very number of a descriptor that is not open. */
static int adopt(cml_io **out, int fd, bool is_standard)
{
    const int flags = (int)or_errno(fcntl(fd, F_GETFL));
    if (flags >= 0)
        return wrap_and_classify(out, fd, flags, (Traits){.is_adopted = true, .is_standard = is_standard});
    if (flags != -EBADF)
        close_fd(fd);
    return flags;
}

int cml_io_adopt(cml_io **out, int fd)
{
    if (out)
        return adopt(out, fd, false);
    close_fd(fd);
    return -EINVAL;
}

int cml_io_share_standard(cml_io **out, int fd)
{
    const int duplicate = cml_fd_duplicate(fd);
    return duplicate < 0 ? duplicate : adopt(out, duplicate, true);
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
    const int fd = cml_fd_open(opening->path, opening->flags, opening->mode);
    return fd == -EAGAIN ? -EBUSY : fd; /* another process holds a lease */
}

int cml_file_open(cml_io **out, const char *path, int flags, mode_t mode)
{
    if (!out || !path)
        return -EINVAL;
    CML_TRY(cml_reactor_start());
    Opening opening = {path, flags | O_NONBLOCK, mode};
    const bool may_block = may_hold_worker(this_host());
    if (may_block && !count_usual_wait(this_host(), false))
        CML_TRY(cml_sync(cml_always())); /* the commit point, as in cml_blocking */
    const int fd = may_block ? open_file(&opening) : cml_blocking(open_file, &opening);
    return wrap_and_classify(out, fd, opening.flags, (Traits){0});
}
