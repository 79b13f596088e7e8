#include "reactor/operation.h"

#include "os/nonblocking.h"
#include "os/syscalls.h"
#include "thread/blocking.h"

/* With ACCESS_PROBED, a second call could block once the first has used up the input or room. So a thread holds the
 * direction's baton from its probe to the end of its call. A thread that finds the baton taken waits at the gate, which
 * the holder opens. */
enum { BATON_FREE, BATON_TAKEN, BATON_WANTED };

static const Operation *operation_of(const Source *source)
{
    return (const Operation *)source;
}

ssize_t cml_call_with_lent_flag(ssize_t (*call)(cml_io *io, const cml_event *event), Direction direction,
                                const cml_event *event)
{
    cml_io *io = event->object_;
    CML_TRY(probe(io->own_fd, poll_kind(direction)));
    const int flags = cml_nonblocking_begin(io->own_fd, io->traits.is_socket);
    if (flags < 0)
        return flags == -EAGAIN ? NOT_READY : flags;
    const ssize_t result = call(io, event);
    cml_nonblocking_end(io->own_fd, io->traits.is_socket, flags);
    return result;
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
    const int status = probe(io->own_fd, poll_kind(direction));
    if (status == CML_OK)
        return AFTER_COMMIT;
    drop_baton(io, direction);
    return status;
}

bool cml_operation_peek(Host *host, const cml_event *event)
{
    return io_may_be_ready(host, event->object_, direction_of(event->source_));
}

/* Shuts the gate as an attempt would. Otherwise a choice in order could not enrol the event, and would attempt it
 * without another look at the earlier events. */
bool cml_operation_probe(Host *host, const cml_event *event)
{
    cml_io *io = event->object_;
    const Direction direction = direction_of(event->source_);
    Gate *gate = &io->readiness->gates[direction];
    const uint64_t notices = gate_notices(gate);
    if (!host->worker || io->traits.access == ACCESS_FILE || !io_enter(io))
        return true;
    /* A FIFO's hang-up may show only on its original description. */
    const int status = probe(io->fd, poll_kind(direction));
    if (status == -EAGAIN)
        (void)io_shut_gate(host, io, gate, notices);
    io_leave(io);
    return status != -EAGAIN;
}

ssize_t cml_operation_attempt(Host *host, const cml_event *event)
{
    const cml_io *io = event->object_;
    if (unlikely(!host->worker))
        return CML_NO_RUN;
    return operation_attempt(host, operation_of(event->source_), event, io->traits.access);
}

ssize_t cml_io_probe(Host *host, cml_io *io, Direction direction)
{
    const Operation probing = {.gated.direction = direction};
    const cml_event event = source_event(&probing.gated.source, io, NULL, 0);
    const ssize_t result = cml_operation_attempt(host, &event);
    if (result != AFTER_COMMIT)
        return result;
    drop_baton(io, direction);
    return CML_OK;
}

bool cml_operation_enrol(Host *host, Offer *offer)
{
    return io_enrol(host, (cml_io *)offer->object, direction_of(offer->source), offer);
}

/* A call that is made after the commit. */
typedef struct {
    const cml_event *event;
    bool has_started;
} LateCall;

/* Linux moves less than 2 GiB in a call, so an int holds any result. */
static int make_late_call(void *arg)
{
    LateCall *late = arg;
    late->has_started = true;
    cml_io *io = late->event->object_;
    const Operation *operation = operation_of(late->event->source_);
    if (io->traits.access == ACCESS_FILE)
        return (int)call_on_file(operation, late->event);
    if (!io_enter(io))
        return CML_CLOSED;
    const ssize_t result = operation->call(io, late->event);
    io_leave(io);
    return (int)result;
}

/* If no OS thread can be made, holding the worker is better than failing. */
static int call_on_pool(LateCall *late)
{
    const int result = cml_blocking_aside(SHIELD_NONE, make_late_call, late);
    return late->has_started || result == CML_CANCELED || result == CML_TIMEOUT ? result : make_late_call(late);
}

ssize_t cml_operation_finish(const cml_event *event)
{
    cml_io *io = event->object_;
    LateCall late = {.event = event};
    if (io->traits.access == ACCESS_FILE)
        return may_hold_worker(this_host()) ? make_late_call(&late) : call_on_pool(&late);
    const int result = call_on_pool(&late);
    drop_baton(io, direction_of(event->source_));
    /* What the probe saw may have gone to another process. */
    return result == -EAGAIN || result == -EINTR ? cml_sync_aside(SHIELD_NONE, *event) : result;
}
