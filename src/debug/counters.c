#include <string.h>

#include "sched/scheduler.h"

int cml_read_counters_raw(cml_counters *out, size_t size)
{
    if (!out)
        return -EINVAL;
    Host *host = this_host();
    if (!host->worker)
        return CML_NO_RUN;
    cml_counters sum = {0};
    pthread_mutex_lock(&host->scheduler->mutex);
    sum.spawns = host->scheduler->posted_spawns;
    for (unsigned i = 0; i < host->scheduler->crew_size; i++) {
        const Worker *worker = crew_member(host->scheduler, i);
        sum.spawns += load_relaxed(&worker->spawned);
        sum.switches += load_relaxed(&worker->switches);
        sum.steals += load_relaxed(&worker->steals);
    }
    pthread_mutex_unlock(&host->scheduler->mutex);
    memset(out, 0, size);
    memcpy(out, &sum, MIN_OF(size, sizeof sum));
    return CML_OK;
}
