#include "reactor/operation.h"

#include "os/syscalls.h"
#include "thread/blocking.h"
#include "wait/await.h"

/* With ACCESS_PROBED, a second call could block on what the first has left. So a thread holds the direction's baton
 * from its probe to the end of its call. Whoever is batoned away waits at the gate, and the holder opens that again. */
enum { BATON_FREE, BATON_TAKEN, BATON_WANTED };

static const Operation *operation_of(const Source *source)
{
    return (const Operation *)source;
}

static Access access_for(const cml_io *io, const Operation *operation)
{
    return operation->heeds_flags && io->traits.is_socket && io->traits.is_blocking ? ACCESS_PROBED : io->traits.access;
}

static bool take_baton(cml_io *io, Direction direction)
{
    uint8_t baton = BATON_FREE;
    while (!atomic_compare_exchange_weak(&io->batons[direction], &baton,
                                         baton == BATON_FREE ? BATON_TAKEN : BATON_WANTED)) {
    }
    return baton == BATON_FREE;
}

static void drop_baton(cml_io *io, Direction direction)
{
    if (atomic_exchange(&io->batons[direction], BATON_FREE) == BATON_WANTED)
        cml_gate_open(&io->readiness->gates[direction]);
}

ssize_t cml_io_probe_with_baton(cml_io *io, Direction direction)
{
    if (!take_baton(io, direction))
        return -EAGAIN;
    const int status = probe(io->own_fd, direction == READING ? POLLIN : POLLOUT);
    if (status == CML_OK)
        return AFTER_COMMIT;
    drop_baton(io, direction);
    return status;
}

bool cml_operation_peek(Host *host, const cml_event *event)
{
    return io_may_be_ready(host, event->object_, operation_of(event->source_)->direction);
}

ssize_t cml_operation_attempt(Host *host, const cml_event *event)
{
    const Operation *operation = operation_of(event->source_);
    if (unlikely(!host->worker))
        return CML_NO_RUN;
    return operation_attempt(host, operation, event, access_for(event->object_, operation));
}

bool cml_operation_await(Host *host, const cml_event *event)
{
    (void)await_event(host, event);
    return true;
}

ssize_t cml_io_probe(Host *host, cml_io *io, Direction direction)
{
    const Operation probing = {.direction = direction};
    const cml_event event = source_event(&probing.source, io, NULL, 0);
    const ssize_t result = cml_operation_attempt(host, &event);
    if (result != AFTER_COMMIT)
        return result;
    drop_baton(io, direction);
    return CML_OK;
}

bool cml_operation_enrol(Host *host, Offer *offer)
{
    return io_enrol(host, (cml_io *)offer->object, operation_of(offer->source)->direction, offer);
}

void cml_operation_withdraw(Host *host, Offer *offer)
{
    const cml_io *io = (const cml_io *)offer->object;
    cml_gate_withdraw(host, &io->readiness->gates[operation_of(offer->source)->direction], offer);
}

/* Linux moves less than 2 GiB in a call, so an int holds any result. */
static int call_on_pool(void *arg)
{
    const cml_event *event = arg;
    cml_io *io = event->object_;
    if (!io_enter(io))
        return CML_CLOSED;
    const Operation *operation = operation_of(event->source_);
    const bool is_file = io->traits.access == ACCESS_FILE;
    const ssize_t result = is_file ? call_past_signals(operation, event) : operation->call(io, event);
    io_leave(io);
    return (int)result;
}

ssize_t cml_operation_finish(const cml_event *event)
{
    const Operation *operation = operation_of(event->source_);
    cml_io *io = event->object_;
    cml_event copy = *event;
    const int result = cml_blocking_aside(SHIELD_ABSOLUTE, call_on_pool, &copy);
    if (io->traits.access == ACCESS_FILE)
        return result == -EAGAIN ? -EBUSY : result;
    drop_baton(io, operation->direction);
    /* What the probe saw has gone to another process. */
    return result == -EAGAIN || result == -EINTR ? cml_sync_aside(SHIELD_NONE, copy) : result;
}
