/* Operations on a descriptor that another library owns.
 *
 * A borrow counts as a waiter in both directions of the number's watch, which keeps the registration in place. The
 * watch is shared by number, so several borrows, cml_on_readable and a cml_io do not disturb each other. */
#include "base/memory.h"
#include "extend/confine.h"
#include "os/syscalls.h"
#include "reactor/gated.h"

/* The fields are constant once the borrow is made. */
struct cml_borrowed {
    Object object;
    int fd;
    uint64_t reactor;        /* the serial of the reactor that has the watch */
    Gate *gates[DIRECTIONS]; /* NULL for a direction that was not joined */
};

/* Returns NULL unless the caller is a thread of the run that borrowed the descriptor. */
static Reactor *reactor_of(const Host *host, const cml_borrowed *borrowed)
{
    Reactor *reactor = host->worker ? reactor_if_any(host) : NULL;
    return reactor && reactor->serial == borrowed->reactor ? reactor : NULL;
}

/* A release from elsewhere cannot reach the reactor, whose watch then lasts until the run ends. */
static void destroy(Object *object)
{
    cml_borrowed *borrowed = (cml_borrowed *)object;
    Reactor *reactor = reactor_of(this_host(), borrowed);
    for (Direction direction = READING; reactor && direction < DIRECTIONS; direction++)
        if (borrowed->gates[direction])
            cml_watches_leave(&reactor->watches, reactor->selector, borrowed->fd, direction);
    memory_free(borrowed);
}

static const Kind borrowed_kind = {.destroy = destroy};

int cml_borrow(cml_borrowed **out, int fd)
{
    if (!out)
        return -EINVAL;
    if (fd < 0)
        return -EBADF;
    CML_TRY(cml_reactor_start());
    CML_TRY(probe(fd, POLLIN) == -EBADF ? -EBADF : CML_OK); /* a wild number would size the table of watches */
    Reactor *reactor = reactor_if_any(this_host());
    cml_borrowed *borrowed = memory_new(sizeof *borrowed, 0, 0);
    if (!borrowed)
        return -ENOMEM;
    *borrowed = (cml_borrowed){.fd = fd, .reactor = reactor->serial};
    object_init(&borrowed->object, &borrowed_kind, "a borrowed descriptor");
    for (Direction direction = READING; direction < DIRECTIONS; direction++) {
        Gate *gate = NULL;
        const int status = cml_watches_join(&reactor->watches, reactor->selector, fd, direction, &gate);
        if (status != CML_OK) {
            object_release(&borrowed->object);
            return status;
        }
        borrowed->gates[direction] = gate;
    }
    *out = borrowed;
    return CML_OK;
}

/* The event's amount is the step. Notices tell only of changes, and the step may have left input behind, so the gate is
 * shut only if poll finds the descriptor not ready. */
static ssize_t attempt(Host *host, const cml_event *event)
{
    const cml_borrowed *borrowed = event->object_;
    if (!reactor_of(host, borrowed))
        return CML_NO_RUN;
    const int result = cml_call_confined(host, CONFINED, (cml_fn *)(intptr_t)event->amount_, event->data_);
    if (result != CML_AGAIN)
        return result;
    const Direction direction = direction_of(event->source_);
    Gate *gate = borrowed->gates[direction];
    const uint64_t notices = gate_notices(gate);
    if (!gate_is_open(gate))
        return NOT_READY;
    const int status = probe(borrowed->fd, poll_kind(direction));
    if (status == -EAGAIN)
        gate_shut(gate, notices);
    return status == -EAGAIN || status == CML_OK ? NOT_READY : status;
}

/* At an open gate the step has more to do. A flood of input must not keep timers and other threads waiting. */
static bool enrol(Host *host, Offer *offer)
{
    const cml_borrowed *borrowed = (const cml_borrowed *)offer->object;
    if (!cml_gate_enrol(host, borrowed->gates[direction_of(offer->source)], offer))
        enrol_for_next_turn(host, offer);
    return true;
}

/* What the other library holds cannot be seen from here, so every peek is true. */
static const GatedSource operations[DIRECTIONS] = {
    {{cml_peek_always, attempt, enrol, cml_gate_withdraw, .purpose = "for input on"}, READING},
    {{cml_peek_always, attempt, enrol, cml_gate_withdraw, .purpose = "for room on"}, WRITING},
};

cml_event cml_on_operation(cml_borrowed *borrowed, int want, cml_fn *step, void *arg)
{
    if (!borrowed || !step || (want != CML_WANT_READ && want != CML_WANT_WRITE))
        return invalid_event();
    return source_event(&operations[want == CML_WANT_READ ? READING : WRITING].source, borrowed, arg, (intptr_t)step);
}
