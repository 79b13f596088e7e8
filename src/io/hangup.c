/* The event for a peer's hang-up. The event waits at a gate of its own, and its attempt asks the kernel. */
#include "os/fd_facts.h"
#include "reactor/descriptor.h"

static Gate *gate_of(const cml_io *io)
{
    return &io->readiness->hangup;
}

/* Whether the gate will open when the event becomes ready. For a file, only a close makes the event ready. */
static bool is_watched(const Host *host, const cml_io *io)
{
    return io->traits.access == ACCESS_FILE || io_is_registered(host, io);
}

static bool may_have_hung_up(Host *host, const cml_event *event)
{
    const cml_io *io = event->object_;
    return !host->worker || gate_is_open(gate_of(io)) || !is_watched(host, io) || io_is_closed(io);
}

/* The caller is inside a call on the descriptor. */
static ssize_t ask_kernel(const Host *host, cml_io *io, uint64_t notices)
{
    if (io->traits.access == ACCESS_FILE) {
        gate_shut(gate_of(io), notices);
        return NOT_READY;
    }
    /* A FIFO's hang-up may show only on its original description. */
    const int status = cml_fd_probe_hangup(io->fd, io->traits.is_socket);
    if (status != -EAGAIN)
        return status;
    CML_TRY(io_shut_gate(host, io, gate_of(io), notices));
    return NOT_READY;
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    cml_io *io = event->object_;
    if (!host->worker)
        return CML_NO_RUN;
    /* Read before entering, so that no attempt can shut the gate that a close has opened. */
    const uint64_t notices = gate_notices(gate_of(io));
    if (!io_enter(io))
        return CML_CLOSED;
    const ssize_t result = ask_kernel(host, io, notices);
    io_leave(io);
    return result;
}

static bool has_hung_up(Host *host, const cml_event *event)
{
    return attempt(host, event) != NOT_READY;
}

static bool enrol(Host *host, Offer *offer)
{
    const cml_io *io = (const cml_io *)offer->object;
    return is_watched(host, io) && cml_gate_enrol(host, gate_of(io), offer);
}

static const Source hanging_up = {may_have_hung_up,    attempt, enrol, cml_gate_withdraw, "for a hang-up on",
                                  .probe = has_hung_up};

cml_event cml_on_hangup(cml_io *io)
{
    return io ? source_event(&hanging_up, io, NULL, 0) : invalid_event();
}
