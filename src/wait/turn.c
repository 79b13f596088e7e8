#include "wait/turn.h"

#include "sched/park.h"

static Host *end_turn(Host *host, bool is_cut_short)
{
    if (unlikely(host->current->wait.confinement))
        return host;
    cml_give_way(host, is_cut_short);
    host = this_host();
    if (load_relaxed(&host->current->wait.alert))
        cml_interruption(host);
    cml_notice_time(host->current);
    return host;
}

Host *cml_end_turn(Host *host)
{
    return end_turn(host, load_relaxed(&host->turn_ends) == 0);
}

int cml_yield(void)
{
    Host *host = end_turn(this_host(), false);
    return load_relaxed(&host->current->wait.alert) ? cml_interrupt_wait(host) : CML_OK;
}
