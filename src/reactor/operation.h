/* A system call on a descriptor, as a source of events. The call itself is the attempt, so an event that loses has done
 * nothing (E8). The event's object is the descriptor. */
#ifndef REACTOR_OPERATION_H
#define REACTOR_OPERATION_H

#include <sys/socket.h>

#include "reactor/descriptor.h"
#include "reactor/gated.h"

typedef struct {
    GatedSource gated;
    /* Returns the result or -errno. -EAGAIN says to wait for the gate, and -EINTR to call again. NOT_READY leaves the
     * gate as it is, for a source that has its own way to wait. */
    ssize_t (*call)(cml_io *io, const cml_event *event);
    bool reads_bytes; /* the call reads up to the event's amount, so on TCP a short count means that no input is left */
} Operation;

bool cml_operation_peek(Host *host, const cml_event *event);
ssize_t cml_operation_attempt(Host *host, const cml_event *event);
bool cml_operation_enrol(Host *host, Offer *offer);
ssize_t cml_operation_finish(const cml_event *event);

/* A Source.probe for an operation whose call goes on exactly when poll says so. A write may go on sooner. */
bool cml_operation_probe(Host *host, const cml_event *event);

/* The GatedSource of an operation that waits only at its gate. */
#define OPERATION_SOURCE(purpose, direction, finisher, prober)                                       \
    {                                                                                                \
        {cml_operation_peek, cml_operation_attempt, cml_operation_enrol, cml_gate_withdraw, purpose, \
         finisher,           .probe = (prober)},                                                     \
            direction                                                                                \
    }
#define PLAIN_OPERATION(purpose, direction) OPERATION_SOURCE(purpose, direction, cml_operation_finish, NULL)

/* For a descriptor that is served after the commit: CML_OK if a call would commit, NOT_READY, or a status. */
ssize_t cml_io_probe(Host *host, cml_io *io, Direction direction);

/* Returns false only if the caller's run will get a notice when a call could go on. */
INLINE bool io_may_be_ready(const Host *host, const cml_io *io, Direction direction)
{
    return gate_is_open(&io->readiness->gates[direction]) || !io_is_registered(host, io) || io_is_closed(io);
}

/* As Source.enrol. */
INLINE bool io_enrol(Host *host, cml_io *io, Direction direction, Offer *offer)
{
    return io_is_registered(host, io) && cml_gate_enrol(host, &io->readiness->gates[direction], offer);
}

/* Returns AFTER_COMMIT, and keeps the direction's baton, if a call would not block. Else -EAGAIN, or an error. */
ssize_t cml_io_probe_with_baton(cml_io *io, Direction direction);

/* Makes the operation's call with O_NONBLOCK lent to the descriptor, if a probe says that the call is worth making.
 * Returns NOT_READY if another process is making such a call on the same socket. */
ssize_t cml_call_with_lent_flag(ssize_t (*call)(cml_io *io, const cml_event *event), Direction direction,
                                const cml_event *event);

INLINE ssize_t call_past_signals(const Operation *operation, const cml_event *event)
{
    cml_io *io = event->object_;
    ssize_t result = 0;
    do
        result = unlikely(io->traits.lends_flag)
                     ? cml_call_with_lent_flag(operation->call, operation->gated.direction, event)
                     : operation->call(io, event);
    while (unlikely(result == -EINTR));
    return result;
}

/* Whether a call on a file may block the caller's OS thread, since a spare would take over the other threads. */
INLINE bool may_hold_worker(const Host *host)
{
    return host && host->worker && scheduler_has_spares(host->scheduler);
}

/* Makes the call on a file, for as long as that takes. */
INLINE ssize_t call_on_file(const Operation *operation, const cml_event *event)
{
    cml_io *io = event->object_;
    if (unlikely(!io_enter(io)))
        return CML_CLOSED;
    const ssize_t result = call_past_signals(operation, event);
    io_leave(io);
    return result == -EAGAIN ? -EBUSY : result;
}

/* Whether a read has certainly emptied the descriptor, so that its gate may be shut without an EAGAIN.
 *
 * The end of the input may have come in the same notice as the bytes, and a read stops short of urgent data. On Unix
 * sockets and pipes a read also stops at ancillary data and at packets, of which no notice tells. */
INLINE bool has_drained(const Operation *operation, const cml_event *event, ssize_t result)
{
    const cml_io *io = event->object_;
    return operation->reads_bytes && io->traits.is_tcp && result > 0 && result < event->amount_ &&
           !load_relaxed(&io->readiness->is_irregular) &&
           (!load_relaxed(&io->readiness->is_exposed) || sockatmark(io->fd) == 0);
}

/* As Source.attempt, on a worker. */
INLINE ssize_t operation_attempt(Host *host, const Operation *operation, const cml_event *event, Access access)
{
    cml_io *io = event->object_;
    /* Read before entering, so that no call can shut the gate that a close has opened. */
    Gate *gate = &io->readiness->gates[operation->gated.direction];
    const uint64_t notices = gate_notices(gate);
    if (unlikely(!io_enter(io)))
        return CML_CLOSED;

    ssize_t result = AFTER_COMMIT;
    if (operation->gated.direction == WRITING && access != ACCESS_FILE &&
        unlikely(streams_are_delivering(&io->streams)))
        result = -EAGAIN;
    else if (likely(access == ACCESS_DIRECT))
        result = call_past_signals(operation, event);
    else if (access == ACCESS_PROBED)
        result = cml_io_probe_with_baton(io, operation->gated.direction);

    if (result == -EAGAIN || has_drained(operation, event, result)) {
        const int status = io_shut_gate(host, io, gate, notices);
        if (result == -EAGAIN)
            result = status == CML_OK ? NOT_READY : status;
    }
    io_leave(io);
    return result;
}

INLINE ssize_t try_directly(Host *host, const Source *source, const cml_event *event)
{
    const Operation *operation = (const Operation *)source;
    return io_may_be_ready(host, event->object_, operation->gated.direction)
               ? operation_attempt(host, operation, event, ACCESS_DIRECT)
               : NOT_READY;
}

/* As cml_sync. The call is quickest if the event is the operation's. */
INLINE ssize_t operation_sync(const Operation *operation, const cml_event *event)
{
    const cml_io *io = event->object_;
    if (unlikely(event->source_ != &operation->gated.source))
        return cml_sync(*event);
    if (likely(io->traits.access == ACCESS_DIRECT))
        return sync_at_gate(&operation->gated.source, event, try_directly);
    Host *host = host_if_any();
    const bool is_direct = io->traits.access == ACCESS_FILE && may_hold_worker(host) && may_skip_choice(host);
    return is_direct ? call_on_file(operation, event) : cml_sync(*event);
}

#endif
