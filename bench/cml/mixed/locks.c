/* Mutexes, conditions and barriers. */
#include "parts.h"

#include "../../common/lock_workloads.h"

#include <stdatomic.h>

enum { STRIPES = 64 };

static cml_mutex *mutex;
static cml_condition *conditions[CHANGES];

static void guard_open(void)
{
    mutex = allocated(cml_mutex_new());
    for (int change = 0; change < CHANGES; change++)
        conditions[change] = allocated(cml_condition_new(mutex));
}

static void guard_lock(void)
{
    must(cml_mutex_lock(mutex));
}

static void guard_unlock(void)
{
    cml_mutex_unlock(mutex);
}

static void guard_wait(enum change change)
{
    must(cml_condition_wait(conditions[change]));
}

static void guard_signal(enum change change)
{
    cml_condition_signal(conditions[change]);
}

static cml_mutex *stripe_mutexes[STRIPES];

/* Each is protected by the mutex of the same index. */
static struct {
    _Alignas(64) int64_t all;
} stripes[STRIPES];

static void work_on_stripes(int64_t index)
{
    uint64_t random = (uint64_t)index;
    for (int64_t value = index + 1; value <= given.n; value += LOCKERS) {
        const int64_t stripe = draw(&random, STRIPES);
        const int64_t result = work(value, given.param[0]);
        must(cml_mutex_lock(stripe_mutexes[stripe]));
        stripes[stripe].all ^= result;
        cml_mutex_unlock(stripe_mutexes[stripe]);
    }
}

/* striped-W */
static void striped(void)
{
    for (int i = 0; i < STRIPES; i++)
        stripe_mutexes[i] = allocated(cml_mutex_new());
    run_all(LOCKERS, work_on_stripes);
    int64_t all = 0;
    for (int i = 0; i < STRIPES; i++)
        all ^= stripes[i].all;
    check(all, work(xor_up_to(given.n), given.param[0]));
    report_wall(given.n);
}

static cml_barrier *meeting;
static _Atomic int64_t meetings;

static void work_and_meet(int64_t index)
{
    (void)index;
    for (int64_t round = 0; round < given.n; round++) {
        work(round, given.param[1] * NS_PER_US);
        if (must(cml_barrier_wait(meeting)))
            meetings++;
    }
}

/* barrier-T-U */
static void barrier(void)
{
    meeting = allocated(cml_barrier_new((size_t)given.param[0]));
    run_all(given.param[0], work_and_meet);
    check(meetings, given.n);
    report_wall(given.n);
}

const struct family lock_families[] = {
    {"mutex", 2, contended_mutex}, {"buffer", 2, bounded_buffer}, {"striped", 1, striped}, {"barrier", 2, barrier}, {0},
};
