/* Accepting connections.
 *
 * A connection that cannot be accepted for want of descriptors stays pending, so its listener stays ready, and no
 * notice tells when a descriptor is free again. So the listener pauses, and its waiters wait for a timer in place of
 * the gate. */
#include "io/socket.h"
#include "os/descriptors.h"
#include "os/syscalls.h"
#include "reactor/pause.h"

#define SHORTAGE_PAUSE CML_MS(10) /* keeps a loop that tries again from spinning */
#define RIVAL_PAUSE CML_US(200)   /* lets another process finish its accept on a blocking listener */

/* Whether the error concerns only one connection, which accept(2) says to pass over. */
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
        /* The library's own listeners pass these options on. An adopted listener is left as it is. */
        if (listener->traits.is_tcp && listener->traits.is_adopted)
            cml_tcp_adopt_options(fd);
        const Traits traits = {
            .is_socket = true, .is_tcp = listener->traits.is_tcp, .has_messages = listener->traits.has_messages};
        cml_io_fill(connection, fd, traits);
        *(cml_io **)event->data_ = connection;
        return CML_OK;
    }
    cml_release(connection);
    if (!is_shortage(fd))
        return is_of_the_connection(listener, fd) ? -EINTR : fd;
    /* The kernel looks for a number before it looks for a connection. */
    if (probe(listener->fd, POLLIN) == -EAGAIN)
        return -EAGAIN;
    store_relaxed(&listener->pauses_until, run_now() + SHORTAGE_PAUSE);
    return fd;
}

static ssize_t accept_without_blocking(cml_io *listener, const cml_event *event)
{
    if (!listener->traits.is_blocking)
        return accept_one(listener, event);
    const ssize_t result = cml_call_with_lent_flag(accept_one, READING, event);
    if (result == NOT_READY)
        store_relaxed(&listener->pauses_until, run_now() + RIVAL_PAUSE);
    return result;
}

/* Returns when the listener's pause ends, or 0 if it is not pausing. */
static cml_time end_of_pause(const Host *host, const cml_io *listener)
{
    const cml_time until = load_relaxed(&listener->pauses_until);
    return unlikely(until != 0) && host->worker && !io_is_closed(listener) && run_now() < until ? until : 0;
}

static bool peek(Host *host, const cml_event *event)
{
    return end_of_pause(host, event->object_) == 0 && cml_operation_peek(host, event);
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    const cml_io *listener = event->object_;
    if (!listener->traits.is_socket && host->worker && !io_is_closed(listener))
        return -ENOTSOCK;
    return end_of_pause(host, listener) == 0 ? cml_operation_attempt(host, event) : NOT_READY;
}

static bool enrol(Host *host, Offer *offer)
{
    return cml_pause_enrol(host, offer, end_of_pause(host, (const cml_io *)offer->object));
}

static const Operation accepting = {
    {{peek, attempt, enrol, cml_pause_withdraw, .purpose = "to accept on", .probe = cml_operation_probe}, READING},
    .call = accept_without_blocking,
};

cml_event cml_on_accept(cml_io *listener, cml_io **out)
{
    return listener && out ? source_event(&accepting.gated.source, listener, out, 0) : invalid_event();
}

int cml_accept(cml_io *listener, cml_io **out)
{
    return (int)cml_sync(cml_on_accept(listener, out));
}
