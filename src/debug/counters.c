#include <string.h>

#include "sched/scheduler.h"

int cml_read_counters_raw(cml_counters *out, size_t size)
{
    if (!out)
        return -EINVAL;
    Host *host = this_host();
    if (!host->worker)
        return CML_NO_RUN;
    worker_plan_glance(host->worker, host->worker->until_glance);
    cml_counters sum = {0};
    for (unsigned i = 0; i < host->scheduler->worker_count; i++) {
        const Worker *worker = &host->scheduler->workers[i];
        sum.spawns += load_relaxed(&worker->spawned);
        sum.switches += load_relaxed(&worker->switches);
        sum.steals += load_relaxed(&worker->steals);
    }
    memset(out, 0, size);
    memcpy(out, &sum, MIN_OF(size, sizeof sum));
    return CML_OK;
}
