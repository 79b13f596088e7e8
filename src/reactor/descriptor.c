#include "reactor/descriptor.h"

#include <fcntl.h>

#include "base/memory.h"
#include "base/spin.h"
#include "os/fork.h"
#include "os/syscalls.h"
#include "reactor/address_close.h"
#include "reactor/socket_close.h"

/* Whether no other process can be using the descriptor. */
static bool is_private(const cml_io *io)
{
    return !load_relaxed(&io->readiness->is_exposed) && io->forks == cml_fork_count();
}

/* A socket loses O_NONBLOCK when it is given to a child; see cml_fd_for_child. */
static unsigned history_of(const cml_io *io)
{
    const unsigned history = load_relaxed(&io->streams.history);
    if (is_private(io))
        return history;
    const bool is_with_child = !io->traits.is_blocking && !(fcntl(io->fd, F_GETFL) & O_NONBLOCK);
    return history | SOCKET_IS_EXPOSED | (is_with_child ? SOCKET_IS_WITH_CHILD : 0);
}

int cml_io_close_now(cml_io *io)
{
    /* A registration lasts as long as the description does, and would wake the run for nothing. And a worker
     * that polls may hold a registered socket open for a moment, with its address. */
    if ((io->keeps_fd || io->traits.is_adopted || io->traits.holds_address) && load_relaxed(&io->reactor) != 0)
        cml_reactor_remove(io->own_fd);
    if (io->own_fd != io->fd)
        close_fd(io->own_fd);
    if (io->keeps_fd)
        return CML_OK;
    if (io->traits.access == ACCESS_FILE) /* NFS, for example, may report a failed write only now */
        return close_fd(io->fd);
    if (io->traits.holds_address)
        cml_address_close(io->fd, io->traits.is_tcp && is_private(io));
    else if (io->traits.is_socket && !io->traits.is_standard)
        cml_socket_close(io->fd, io->traits.is_tcp, history_of(io), load_relaxed(&io->streams.lingered));
    else
        close_fd(io->fd);
    return CML_OK;
}

/* Waits until the closer's call is the only one, so that the system's close frees the address before cml_close returns.
 * Calls on a socket never block. The rounds are bounded since a forked child inherits calls that nobody will end. */
static void outlast_other_calls(const cml_io *io)
{
    enum { MOST_ROUNDS = 10000 }; /* about a second */
    for (unsigned round = 0; round < MOST_ROUNDS && load_acquire(&io->state) != (IO_CLOSED | IO_ONE_CALL); round++)
        spin_back_off(round);
}

int cml_io_close(cml_io *io, Closer closer)
{
    if (!io_enter(io))
        return CML_CLOSED;
    object_retain(&io->object); /* C7 */
    race_release(io);
    const bool is_first = !(atomic_fetch_or(&io->state, IO_CLOSED) & IO_CLOSED);
    if (is_first)
        io->keeps_fd = closer == CLOSER_DETACHES;
    /* With no streams, the system's descriptor is closed before any waiter hears of the close. */
    int (*end_streams)(cml_io *, Closer) = is_first ? atomic_load(&io->streams.end_all) : NULL;
    int status = CML_OK;
    if (!end_streams) {
        if (is_first && io->traits.holds_address)
            outlast_other_calls(io);
        status = io_leave(io);
    }
    cml_gate_open_to_all(&io->readiness->gates[READING]);
    cml_gate_open_to_all(&io->readiness->gates[WRITING]);
    cml_gate_open_to_all(&io->readiness->hangup);
    if (end_streams) {
        const int delivered = end_streams(io, closer);
        const int closed = io_leave(io);
        status = delivered != CML_OK ? delivered : closed;
    }
    object_release(&io->object);
    return is_first ? status : CML_CLOSED;
}

static int close_object(Object *object)
{
    return cml_io_close((cml_io *)object, CLOSER_GETS_STATUS);
}

static void shut_down(void *object)
{
    (void)cml_io_close(object, CLOSER_GETS_NO_STATUS);
}

static void destroy(Object *object)
{
    cml_io *io = (cml_io *)object;
    if (!io_is_closed(io))
        cml_io_close_now(io);
    cml_readiness_free(io->readiness);
    memory_free(io);
}

static const Kind io_kind = {.close = close_object, .destroy = destroy, .shut_down = shut_down};

cml_io *cml_io_new(void)
{
    Readiness *readiness = cml_readiness_new();
    cml_io *io = readiness ? memory_new(sizeof *io, 0, 0) : NULL;
    if (!io) {
        cml_readiness_free(readiness);
        return NULL;
    }
    memory_zero(io, sizeof *io);
    object_init(&io->object, &io_kind, "a descriptor");
    io->readiness = readiness;
    cml_gate_init(&io->write_lock_gate);
    io->fd = io->own_fd = -1;
    return io;
}

void cml_io_fill(cml_io *io, int fd, Traits traits)
{
    io->fd = io->own_fd = fd;
    io->traits = traits;
    io->forks = cml_fork_count();
}

int cml_io_wrap(cml_io **out, int fd, Traits traits)
{
    CML_TRY(fd);
    /* The reactor needs descriptors too, and should not find them gone when the first call blocks. */
    const int status = cml_reactor_start();
    cml_io *io = status == CML_OK ? cml_io_new() : NULL;
    if (!io) {
        close_fd(fd);
        return status == CML_OK ? -ENOMEM : status;
    }
    cml_io_fill(io, fd, traits);
    *out = io;
    return CML_OK;
}

int cml_io_wrap_pair(cml_io **first, cml_io **second, const int fds[static 2], Traits traits)
{
    cml_io *ends[2] = {NULL, NULL};
    const int statuses[2] = {cml_io_wrap(&ends[0], fds[0], traits), cml_io_wrap(&ends[1], fds[1], traits)};
    if (!ends[0] || !ends[1]) {
        cml_release(ends[0]);
        cml_release(ends[1]);
        return MIN_OF(statuses[0], statuses[1]);
    }
    *first = ends[0];
    *second = ends[1];
    return CML_OK;
}

int cml_io_register(const Host *host, cml_io *io)
{
    if (likely(io_is_registered(host, io)))
        return CML_OK;
    CML_TRY(cml_reactor_add(io->own_fd, NOTICE_READABLE | NOTICE_WRITABLE, io->readiness));
    store_relaxed(&io->reactor, reactor_if_any(host)->serial);
    return CML_OK;
}

int cml_io_fd(const cml_io *io)
{
    if (!io)
        return -EINVAL;
    store_relaxed(&io->readiness->is_exposed, true);
    return io_is_closed(io) ? CML_CLOSED : io->fd;
}

int cml_io_detach(cml_io *io)
{
    if (!io)
        return -EINVAL;
    const int fd = io->fd;
    CML_TRY(cml_io_close(io, CLOSER_DETACHES));
    return fd;
}
