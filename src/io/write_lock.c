#include "io/write_lock.h"

#include "reactor/operation.h"

/* The data of the event. */
typedef struct {
    const cml_event *write; /* to be made along with taking the lock; or NULL */
    bool is_held;
} LockRequest;

static bool is_held_by(const cml_io *io, const Thread *thread)
{
    return (load_relaxed(&io->write_lock) & ~(uintptr_t)WRITE_LOCK_WANTED) == (uintptr_t)thread;
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    cml_io *io = event->object_;
    LockRequest *request = event->data_;
    if (io_is_closed(io))
        return CML_CLOSED;
    /* A thread meets itself only as a loser whose winner has begun to write, and the winner waits for losers (E6). */
    if (!write_lock_try(io, host->current))
        return is_held_by(io, host->current) ? -EDEADLK : NOT_READY;
    const ssize_t result = request->write ? cml_operation_attempt(host, request->write) : 0;
    request->is_held = result != NOT_READY;
    if (!request->is_held)
        write_lock_release(io);
    return result;
}

/* Makes the holder open the gate on releasing the lock. Returns false if there is no holder. */
static bool ask_for_lock(cml_io *io)
{
    const uint64_t notices = gate_notices(&io->write_lock_gate);
    uintptr_t word = atomic_load(&io->write_lock);
    while (word != 0 && !atomic_compare_exchange_weak(&io->write_lock, &word, word | WRITE_LOCK_WANTED)) {
    }
    if (word != 0)
        gate_shut(&io->write_lock_gate, notices);
    return word != 0;
}

/* A close wakes the holder, whose release then wakes the rest. */
static bool enrol(Host *host, Offer *offer)
{
    cml_io *io = (cml_io *)offer->object;
    const LockRequest *request = offer->data;
    if (ask_for_lock(io))
        return cml_gate_enrol(host, &io->write_lock_gate, offer);
    return request->write && io_enrol(host, io, WRITING, offer);
}

static ssize_t finish(const cml_event *event)
{
    const LockRequest *request = event->data_;
    return cml_operation_finish(request->write);
}

static const Source locking = {cml_peek_always, attempt, enrol, cml_gate_withdraw, "to write to", .finish = finish};

ssize_t cml_write_lock_await(const cml_event *write, bool *is_held)
{
    LockRequest request = {.write = this_thread()->wait.strand.guard ? write : NULL};
    const ssize_t result = cml_sync(source_event(&locking, write->object_, &request, 0));
    *is_held = request.is_held;
    return result;
}
