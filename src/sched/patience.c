#include "sched/patience.h"

#include "base/spin.h"
#include "os/clock.h"
#include "os/yield.h"
#include "sched/host.h"

#define LONG_SPIN CML_US(25)         /* outlasts the time that a sleeping partner takes to wake */
#define LONGEST_YIELDING CML_MS(100) /* on a busy core, each yield can give away a whole time slice */

enum {
    PAUSING_ROUNDS = 4,     /* enough for a partner that is running on another core */
    YIELDING_ROUNDS = 8,    /* together they cost about as much as a sleep and a wake-up */
    MOST_BRIEF_WAITS = 127, /* keeps the cost of failed long spins to a fraction of a microsecond per wait */
    STREAMING_CALLS = 32,   /* this many calls between two waits mean that the thread is streaming */
};

/* Among many streaming threads, a long yield is no fault: the other threads do useful work meanwhile. */
static bool yield_core(const Patience *patience)
{
    return patience->is_streaming ? sched_yield() == 0 : cml_yield_core();
}

void cml_patience_begin(Patience *patience, cml_time deadline)
{
    const uint64_t calls = load_relaxed(&CONTAINER_OF(patience, Host, patience)->calls);
    if (calls != patience->calls)
        patience->is_streaming = calls - patience->calls >= STREAMING_CALLS;
    patience->calls = calls;
    patience->may_yield = deadline == CML_FOREVER || deadline - clock_now() > LONGEST_YIELDING;
    if (patience->is_long)
        patience->brief_span = 0; /* the previous long spin succeeded */
    patience->is_long = patience->brief_waits == 0;
    patience->brief_waits -= !patience->is_long;
    patience->round = 0;
    patience->is_spent = false;
}

bool cml_patience_wait(Patience *patience, unsigned first_pauses)
{
    const uint32_t round = patience->round++;
    if (round < PAUSING_ROUNDS) {
        spin_pause(first_pauses << round);
        return true;
    }
    if (!patience->is_long) {
        patience->is_spent = !patience->may_yield || round == PAUSING_ROUNDS + YIELDING_ROUNDS || !yield_core(patience);
        return !patience->is_spent;
    }
    if (round == PAUSING_ROUNDS)
        patience->ends_at = clock_now() + LONG_SPIN;
    spin_pause(first_pauses << (PAUSING_ROUNDS - 1));
    if (clock_now() < patience->ends_at)
        return true;
    patience->brief_waits = patience->brief_span = MIN_OF(2 * patience->brief_span + 1, MOST_BRIEF_WAITS);
    patience->is_long = false;
    patience->is_spent = true;
    return false;
}
