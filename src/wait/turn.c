#include "wait/turn.h"

#include "sched/park.h"

Host *cml_end_turn(Host *host)
{
    if (unlikely(host->current->wait.confinement))
        return host;
    cml_give_way(host);
    host = this_host();
    if (load_relaxed(&host->current->wait.alert))
        cml_interruption(host);
    cml_notice_time(host->current);
    return host;
}

int cml_yield(void)
{
    Host *host = cml_end_turn(this_host());
    return load_relaxed(&host->current->wait.alert) ? cml_interrupt_wait(host) : CML_OK;
}
