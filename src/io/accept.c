/* Accepting connections.
 *
 * A connection that cannot be accepted for want of descriptors stays pending, so its listener stays ready, and no
 * notice tells when a descriptor is free again. So the listener rests, and its waiters wait for a timer in place of the
 * gate. */
#include <sys/socket.h>

#include "base/memory.h"
#include "os/descriptors.h"
#include "os/syscalls.h"
#include "reactor/operation.h"

#define REST CML_MS(10)

/* Errors of the one connection, which accept(2) says to pass over. */
static bool is_of_the_connection(const cml_io *listener, int status)
{
    switch (-status) {
    case ECONNABORTED:
    case EPROTO:
    case ENETDOWN:
    case ENOPROTOOPT:
    case EHOSTDOWN:
    case ENONET:
    case EHOSTUNREACH:
    case ENETUNREACH:
        return true;
    case EOPNOTSUPP:
        return listener->traits.is_tcp; /* elsewhere: this kind of socket has no connections */
    default:
        return false;
    }
}

static ssize_t accept_one(cml_io *listener, const cml_event *event)
{
    cml_io *connection = cml_io_new(); /* first, so that no connection is lost for want of memory */
    const int fd = connection ? cml_fd_accept(listener->fd) : -ENOMEM;
    if (fd >= 0) {
        cml_io_fill(connection, fd, (Traits){.is_socket = true, .is_tcp = listener->traits.is_tcp});
        *(cml_io **)event->data_ = connection;
        return CML_OK;
    }
    cml_release(connection);
    if (!is_shortage(fd))
        return is_of_the_connection(listener, fd) ? -EINTR : fd;
    /* The kernel looks for a number before it looks for a connection. */
    if (probe(listener->fd, POLLIN) == -EAGAIN)
        return -EAGAIN;
    store_relaxed(&listener->rests_until, run_now() + REST);
    return fd;
}

static bool is_resting(const Host *host, const cml_io *listener)
{
    const cml_time until = load_relaxed(&listener->rests_until);
    return unlikely(until != 0) && host->worker && !io_is_closed(listener) && run_now() < until;
}

static bool peek(Host *host, const cml_event *event)
{
    return !is_resting(host, event->object_) && cml_operation_peek(host, event);
}

/* From here on the offer's data is its timer, or NULL if it waits at the gate. */
static bool enrol(Host *host, Offer *offer)
{
    const cml_io *listener = (const cml_io *)offer->object;
    Timer *timer = offer->data = is_resting(host, listener) ? memory_new(sizeof *timer, 0, 0) : NULL;
    if (!timer)
        return cml_operation_enrol(host, offer);
    timer->deadline = load_relaxed(&listener->rests_until);
    timer->duration = 0;
    timer->thread = offer->thread;
    timer_arm(&host->locker, &host->worker->wheel, timer);
    store_relaxed(&offer->queued, true);
    return true;
}

static void withdraw(Host *host, Offer *offer)
{
    if (!offer->data) {
        cml_operation_withdraw(host, offer);
        return;
    }
    timer_disarm(&host->locker, offer->data);
    memory_free(offer->data);
    store_relaxed(&offer->queued, false);
}

static const Operation accepting = {
    {peek, cml_operation_attempt, enrol, withdraw, "to accept on", cml_operation_finish, NULL},
    READING,
    .call = accept_one,
    .heeds_flags = true,
};

cml_event cml_on_accept(cml_io *listener, cml_io **out)
{
    return listener && out ? source_event(&accepting.source, listener, out, 0) : invalid_event();
}

int cml_accept(cml_io *listener, cml_io **out)
{
    return (int)cml_sync(cml_on_accept(listener, out));
}
