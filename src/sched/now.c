/* The public clock, cml_now. */
#include "sched/host.h"

cml_time cml_now(void)
{
    const Host *host = host_if_any();
    return clock_now_by(host ? host->clock : NULL);
}
