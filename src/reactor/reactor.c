#include "reactor/reactor.h"

#include "base/memory.h"

static void poll_reactor(Poller *poller, Host *host, cml_time deadline, List *woken)
{
    Harvest *harvest = &host->worker->harvest;
    if (deadline != 0)
        locker_sleep(&host->locker);
    const unsigned count = cml_selector_wait(((Reactor *)poller)->selector, deadline, harvest);
    if (deadline != 0)
        locker_wake(&host->locker);
    for (unsigned i = 0; i < count; i++)
        cml_readiness_notify(host, harvest->notices[i].tag, harvest->notices[i].news, woken);
}

static void interrupt(Poller *poller)
{
    cml_selector_interrupt(((Reactor *)poller)->selector);
}

static void destroy(Poller *poller)
{
    cml_selector_close(((Reactor *)poller)->selector);
    cml_watches_destroy(&((Reactor *)poller)->watches);
    memory_free(poller);
}

int cml_reactor_start(void)
{
    static _Atomic uint64_t serials;
    const Host *host = this_host();
    if (!host->scheduler)
        return CML_NO_RUN;
    if (reactor_if_any(host))
        return CML_OK;
    Selector *selector = NULL;
    CML_TRY(cml_selector_open(&selector));
    Reactor *reactor = memory_new(sizeof *reactor, 0, 0);
    if (!reactor) {
        cml_selector_close(selector);
        return -ENOMEM;
    }
    *reactor = (Reactor){{poll_reactor, interrupt, destroy}, selector, atomic_fetch_add(&serials, 1) + 1, NO_WATCHES};
    Poller *none = NULL;
    if (!atomic_compare_exchange_strong(&host->scheduler->poller, &none, &reactor->poller))
        destroy(&reactor->poller);
    return CML_OK;
}

int cml_reactor_add(int fd, unsigned interest, Readiness *readiness)
{
    CML_TRY(cml_reactor_start());
    return cml_selector_add(reactor_if_any(this_host())->selector, FD_OWNED, fd, interest, readiness);
}

void cml_reactor_remove(int fd)
{
    const Reactor *reactor = reactor_if_any(this_host());
    if (reactor)
        cml_selector_remove(reactor->selector, FD_OWNED, fd);
}

static int sync_event(void *event)
{
    return (int)cml_sync(*(const cml_event *)event);
}

int cml_sync_aside(Shield strength, cml_event event)
{
    return cml_call_aside(strength, sync_event, &event);
}
