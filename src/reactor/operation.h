/* A system call on a descriptor, as a source of events. The call itself is the attempt, so an event that loses has done
 * nothing (E8). The event's object is the descriptor. */
#ifndef REACTOR_OPERATION_H
#define REACTOR_OPERATION_H

#include "choice/choose.h"
#include "reactor/descriptor.h"

typedef struct {
    Source source;
    Direction direction;
    /* Gives the result or -errno. -EAGAIN says to wait for the gate, and -EINTR to call again. */
    ssize_t (*call)(cml_io *io, const cml_event *event);
    bool reads_bytes; /* up to the event's amount; on TCP fewer mean that none is left */
    bool heeds_flags; /* it blocks on a blocking socket, where other calls have MSG_DONTWAIT */
} Operation;

bool cml_operation_peek(Host *host, const cml_event *event);
ssize_t cml_operation_attempt(Host *host, const cml_event *event);
bool cml_operation_enrol(Host *host, Offer *offer);
void cml_operation_withdraw(Host *host, Offer *offer);
ssize_t cml_operation_finish(const cml_event *event);

#define OPERATION_SOURCE(purpose)                                                                        \
    {                                                                                                    \
        cml_operation_peek, cml_operation_attempt, cml_operation_enrol, cml_operation_withdraw, purpose, \
            cml_operation_finish, NULL                                                                   \
    }

/* For a descriptor that is served after the commit: CML_OK if a call would commit, NOT_READY, or a status. */
ssize_t cml_io_probe(Host *host, cml_io *io, Direction direction);

/* False only if the caller's run will hear of it when a call could go on. */
INLINE bool io_may_be_ready(const Host *host, const cml_io *io, Direction direction)
{
    return gate_is_open(&io->readiness->gates[direction]) || !io_is_registered(host, io) || io_is_closed(io);
}

/* As Source.enrol. */
INLINE bool io_enrol(Host *host, cml_io *io, Direction direction, Offer *offer)
{
    return io_is_registered(host, io) && cml_gate_enrol(host, &io->readiness->gates[direction], offer);
}

/* Gives AFTER_COMMIT, and keeps the direction's baton, if a call would not block. Else -EAGAIN, or an error. */
ssize_t cml_io_probe_with_baton(cml_io *io, Direction direction);

/* Waits until the event is worth another attempt, or the thread is interrupted. False if it takes a choice to wait. */
bool cml_operation_await(Host *host, const cml_event *event);

INLINE ssize_t call_past_signals(const Operation *operation, const cml_event *event)
{
    ssize_t result = 0;
    while (unlikely((result = operation->call(event->object_, event)) == -EINTR)) {
    }
    return result;
}

/* The end of the input may have come in the same notice as the bytes, and a read stops short of urgent data. On Unix
 * sockets and pipes it also stops at ancillary data and at packets, of which no notice tells. */
INLINE bool has_drained(const Operation *operation, const cml_event *event, ssize_t result)
{
    const cml_io *io = event->object_;
    return operation->reads_bytes && io->traits.is_tcp && result > 0 && result < event->amount_ &&
           !load_relaxed(&io->readiness->is_irregular);
}

/* As Source.attempt, on a worker. */
INLINE ssize_t operation_attempt(Host *host, const Operation *operation, const cml_event *event, Access access)
{
    cml_io *io = event->object_;
    /* Read before entering, so that no call can shut the gate that a close has opened. */
    Gate *gate = &io->readiness->gates[operation->direction];
    const uint64_t notices = gate_notices(gate);
    if (unlikely(!io_enter(io)))
        return CML_CLOSED;

    ssize_t result = AFTER_COMMIT;
    if (likely(access == ACCESS_DIRECT))
        result = call_past_signals(operation, event);
    else if (access == ACCESS_PROBED)
        result = cml_io_probe_with_baton(io, operation->direction);

    if (result == -EAGAIN || has_drained(operation, event, result)) {
        const int status = cml_io_register(host, io);
        if (likely(status == CML_OK))
            gate_shut(gate, notices);
        if (result == -EAGAIN)
            result = status == CML_OK ? NOT_READY : status;
    }
    io_leave(io);
    return result;
}

/* As cml_sync, but in one frame where the event is the operation's, which must not heed flags, and all is usual. The
 * processor mispredicts the return from each frame that was open during a system call. */
INLINE ssize_t operation_sync(const Operation *operation, const cml_event *event)
{
    const cml_io *io = event->object_;
    if (unlikely(event->source_ != &operation->source || io->traits.access != ACCESS_DIRECT))
        return cml_sync(*event);
    for (Host *host = host_if_any(); host && host->worker && count_usual_wait(host, false); host = this_host()) {
        if (io_may_be_ready(host, io, operation->direction)) {
            const ssize_t result = operation_attempt(host, operation, event, ACCESS_DIRECT);
            if (likely(result != NOT_READY))
                return result;
        }
        if (!cml_operation_await(host, event))
            break;
    }
    return cml_sync(*event);
}

#endif
