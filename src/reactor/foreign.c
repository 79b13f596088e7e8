/* Readiness of descriptors that others own.
 *
 * Each offer registers a duplicate. So it cannot clash with another offer on the same number, or with a cml_io, and its
 * withdrawal cannot hit a stranger that has got the number meanwhile. */
#include <fcntl.h>

#include "os/syscalls.h"
#include "reactor/reactor.h"

static const Source readable;

static Direction direction_of(const Source *source)
{
    return source == &readable ? READING : WRITING;
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    if (!host->worker)
        return CML_NO_RUN;
    const int status = probe((int)event->amount_, direction_of(event->source_) == READING ? POLLIN : POLLOUT);
    return status == -EAGAIN ? NOT_READY : status;
}

/* From here on the offer's amount is the duplicate, and its data the readiness record. */
static int register_duplicate(Offer *offer)
{
    const Direction direction = direction_of(offer->source);
    offer->amount = or_errno(fcntl((int)offer->amount, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    CML_TRY(offer->amount);
    Readiness *readiness = offer->data = cml_readiness_new();
    if (!readiness)
        return -ENOMEM;
    gate_shut(&readiness->gates[direction], gate_notices(&readiness->gates[direction]));
    return cml_reactor_add((int)offer->amount, news_for(direction), readiness);
}

static void forget_duplicate(const Offer *offer)
{
    cml_reactor_remove((int)offer->amount);
    close_fd((int)offer->amount);
    cml_readiness_free(offer->data);
}

static Gate *gate_of(const Offer *offer)
{
    return &((Readiness *)offer->data)->gates[direction_of(offer->source)];
}

static bool enrol(Host *host, Offer *offer)
{
    const int status = register_duplicate(offer);
    if (status == CML_OK && cml_gate_enrol(host, gate_of(offer), offer))
        return true;
    forget_duplicate(offer);
    if (status == CML_OK)
        return false;
    /* An event that would fail is ready (E1), but an attempt would not meet this error. So it is committed here. */
    if (thread_claim(&host->locker, offer->thread))
        wake(host, offer_commit(offer, status));
    return true;
}

static void withdraw(Host *host, Offer *offer)
{
    cml_gate_withdraw(host, gate_of(offer), offer);
    forget_duplicate(offer);
}

static const Source readable = {cml_may_be_ready, attempt, enrol, withdraw, .purpose = "for input on"};
static const Source writable = {cml_may_be_ready, attempt, enrol, withdraw, .purpose = "for room on"};

cml_event cml_on_readable(int fd)
{
    return source_event(&readable, NULL, NULL, fd);
}

cml_event cml_on_writable(int fd)
{
    return source_event(&writable, NULL, NULL, fd);
}
