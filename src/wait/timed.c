#include "wait/timed.h"

bool cml_park_outside_until(Host *host, Thread *self, cml_time deadline)
{
    const bool woken = cml_park_outside(host, deadline);
    perturb();
    if (!woken && !thread_claim(&host->locker, self))
        cml_park_outside(host, CML_FOREVER);
    race_acquire(self);
    return woken;
}
