#include "reactor/pause.h"

#include "base/memory.h"

/* The offer's state is its timer, unless the offer waits at the gate. */
bool cml_pause_enrol(Host *host, Offer *offer, cml_time until)
{
    if (until == 0)
        return cml_operation_enrol(host, offer);
    Timer *timer = offer->state.pointer = memory_new(sizeof *timer, 0, 0);
    if (!timer)
        return false;
    timer->deadline = until;
    timer->duration = 0;
    timer->thread = offer->thread;
    timer_arm(host, timer);
    store_relaxed(&offer->queued, true);
    return true;
}

void cml_pause_withdraw(Host *host, Offer *offer)
{
    const cml_io *io = (const cml_io *)offer->object;
    if (offer->state.pointer == &io->readiness->gates[direction_of(offer->source)]) {
        cml_gate_withdraw(host, offer);
        return;
    }
    Timer *timer = offer->state.pointer;
    timer_disarm(&host->locker, timer);
    memory_free(timer);
    store_relaxed(&offer->queued, false);
}
