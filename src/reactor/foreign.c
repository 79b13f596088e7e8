/* cml_on_readable and cml_on_writable, the events for borrowed descriptors: those that another library owns. */
#include "os/syscalls.h"
#include "reactor/gated.h"

static ssize_t attempt(Host *host, const cml_event *event)
{
    if (!host->worker)
        return CML_NO_RUN;
    const int status = probe((int)event->amount_, poll_kind(direction_of(event->source_)));
    return status == -EAGAIN ? NOT_READY : status;
}

static bool is_ready(Host *host, const cml_event *event)
{
    return attempt(host, event) != NOT_READY;
}

static void leave_watch(const Host *host, const Offer *offer)
{
    Reactor *reactor = reactor_if_any(host);
    cml_watches_leave(&reactor->watches, reactor->selector, (int)offer->amount, direction_of(offer->source));
}

static int join_watch(const Host *host, const Offer *offer, Gate **gate)
{
    if (offer->amount < 0)
        return -EBADF;
    CML_TRY(cml_reactor_start());
    Reactor *reactor = reactor_if_any(host);
    return cml_watches_join(&reactor->watches, reactor->selector, (int)offer->amount, direction_of(offer->source),
                            gate);
}

/* The offer's state is its gate. */
static bool enrol(Host *host, Offer *offer)
{
    Gate *gate = NULL;
    const int status = join_watch(host, offer, &gate);
    if (status != CML_OK) {
        offer_fail(host, offer, status);
        return true;
    }
    const bool must_wait = cml_gate_enrol(host, gate, offer);
    if (!must_wait)
        leave_watch(host, offer);
    return must_wait;
}

static void withdraw(Host *host, Offer *offer)
{
    cml_gate_withdraw(host, offer);
    leave_watch(host, offer);
}

static const GatedSource readable = {{cml_peek_always, attempt, enrol, withdraw, "for input on", .probe = is_ready},
                                     READING};
static const GatedSource writable = {{cml_peek_always, attempt, enrol, withdraw, "for room on", .probe = is_ready},
                                     WRITING};

cml_event cml_on_readable(int fd)
{
    return source_event(&readable.source, NULL, NULL, fd);
}

cml_event cml_on_writable(int fd)
{
    return source_event(&writable.source, NULL, NULL, fd);
}
