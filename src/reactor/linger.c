#include "reactor/linger.h"

#include <sys/resource.h>
#include <time.h>

#include "os/fork.h"
#include "sched/wake.h"
#include "thread/blocking.h"
#include "thread/spawn.h"

/* A pause is an eighth of the time spent, within these bounds: a quick peer is served soon, and a stuck peer costs
 * fewer than a hundred steps. */
#define SHORTEST_PAUSE CML_MS(1)
#define LONGEST_PAUSE CML_MS(100)
enum { SPENT_PER_PAUSE = 8 };

/* Each lingering close keeps a descriptor, so stuck peers get at most this many descriptors, and this share of the
 * process's limit. */
enum { MOST_LINGERING = 1024, DESCRIPTORS_PER_PLACE = 4 };

static _Atomic unsigned lingering;

IN_FORKED_CHILD(forget_lingering)
{
    atomic_store(&lingering, 0);
}

static int nap(void *duration)
{
    const struct timespec time = time_as_timespec(*(const cml_time *)duration);
    (void)nanosleep(&time, NULL);
    return CML_OK;
}

/* Returns the time that has passed. Once a run with virtual time is ending, the peer is most likely outside the run,
 * and must get real time. */
static cml_time pause_for(cml_time duration)
{
    const Host *host = this_host();
    if (host->clock && load_relaxed(&run_of(host->scheduler)->is_ending) &&
        cml_blocking_aside(SHIELD_ABSOLUTE, nap, &duration) == CML_OK)
        return duration;
    const cml_time began = run_now();
    (void)!cml_sleep(duration);
    return run_now() - began;
}

static int repeat_step(void *arg)
{
    Linger *linger = arg;
    int outcome = CML_AGAIN;
    while (outcome == CML_AGAIN && linger->spent < linger->limit) {
        const cml_time pause = MIN_OF(MAX_OF(linger->spent / SPENT_PER_PAUSE, SHORTEST_PAUSE), LONGEST_PAUSE);
        linger->spent += pause_for(MIN_OF(pause, linger->limit - linger->spent));
        outcome = linger->step(linger);
    }
    return outcome == CML_AGAIN ? -ETIMEDOUT : outcome;
}

int cml_linger_here(Linger *linger)
{
    return cml_call_aside(SHIELD_ABSOLUTE, repeat_step, linger);
}

static int linger_and_finish(void *arg)
{
    Linger *linger = arg;
    race_acquire(linger);
    const int outcome = cml_linger_here(linger);
    atomic_fetch_sub(&lingering, 1);
    linger->finish(linger, outcome);
    atomic_fetch_sub(&this_host()->scheduler->lingerers, 1);
    return CML_OK;
}

static unsigned count_places(void)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    return (unsigned)MIN_OF(limit.rlim_cur / DESCRIPTORS_PER_PLACE, MOST_LINGERING);
}

int cml_linger_in_background(Linger *linger, bool is_vital)
{
    Host *host = this_host();
    if (!host->worker)
        return CML_NO_RUN;
    const bool has_place = atomic_fetch_add(&lingering, 1) < count_places() / (is_vital ? 1 : 2);
    Newborn *newborn = has_place ? cml_newborn_for(host, "lingering close", linger_and_finish, linger) : NULL;
    if (!newborn) {
        atomic_fetch_sub(&lingering, 1);
        return has_place ? -ENOMEM : -ENOBUFS;
    }
    newborn->custodian = NULL; /* a use of the root custodian would delay the release of its things */
    atomic_fetch_add(&host->scheduler->lingerers, 1); /* nor may the thread, since its peer may be such a thing */
    race_release(linger);
    newborn_schedule(host, newborn);
    return CML_OK;
}
