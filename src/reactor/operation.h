/* A system call on a descriptor, as a source of events. The call itself is the attempt, so an event that loses has done
 * nothing (E8). The event's object is the descriptor. */
#ifndef REACTOR_OPERATION_H
#define REACTOR_OPERATION_H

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
            cml_operation_finish                                                                         \
    }

/* For a descriptor that is served after the commit: CML_OK if a call would commit, NOT_READY, or a status. */
ssize_t cml_io_probe(Host *host, cml_io *io, Direction direction);

/* False only if the caller's run will hear of it when a call could go on. */
INLINE bool io_may_be_ready(const Host *host, const cml_io *io, Direction direction)
{
    return gate_is_open(&io->watch->gates[direction]) || !io_is_registered(host, io) || io_is_closed(io);
}

/* As Source.enrol. */
INLINE bool io_enrol(Host *host, cml_io *io, Direction direction, Offer *offer)
{
    return io_is_registered(host, io) && cml_gate_enrol(host, &io->watch->gates[direction], offer);
}

#endif
