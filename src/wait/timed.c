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

void cml_limit_arm(Host *host, Thread *self)
{
    Limit *limit = self->wait.limit;
    Timer *timer = &limit->timer;
    timer->deadline = limit->scope.deadline;
    /* A distant deadline need not go on the wheel before the next stamping. */
    timer->duration = timer_may_be_unstamped(host, timer->deadline - self->wait.noticed) ? CML_FOREVER : 0;
    timer->thread = self;
    atomic_init(&timer->is_spent, false);
    limit->is_armed = true;
    timer_arm(host, timer);
}
