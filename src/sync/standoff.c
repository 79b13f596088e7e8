#include "sync/standoff.h"

#include "base/spin.h"

#define SLOWEST_LOCKING CML_US(1) /* beside more work than this, moving cache lines costs too little to matter */
#define TRIAL CML_US(2)           /* long enough for the others to have the lines, and to make several lockings */
#define STEP CML_US(16)           /* each look at the counter costs the others one miss */
#define LONGEST_AWAY CML_US(128)  /* well below the time for which a waiter may be overtaken */

/* Lockings this fast leave too little work for two workers, and the scheduler would not soon steal the threads back. */
#define CHATTERING_LOCKING (CML_US(1) / 10)

enum {
    MOVING_COLLISIONS = 32, /* enough for a worker's threads to have parked, one after the other */
    FEWEST_COLLISIONS = 4,  /* between trials; each failed trial doubles the number */
    MOST_FAILURES = 7,      /* after this many doublings, trials take about a hundredth of the time */
};

typedef struct {
    cml_time time;
    uint32_t lockings;
} Sample;

/* Spins for the duration, and returns the lockings that others have made meanwhile. */
static Sample keep_away(const _Atomic uint32_t *lockings, cml_time duration)
{
    const uint32_t before = load_relaxed(lockings);
    const cml_time began = clock_now();
    cml_time elapsed = 0;
    while ((elapsed = clock_now() - began) < duration)
        spin_pause(4);
    return (Sample){elapsed, load_relaxed(lockings) - before};
}

static bool is_faster(Sample apart, Sample together)
{
    return (double)apart.lockings * (double)together.time > (double)together.lockings * (double)apart.time;
}

static void hold_trial(Host *host, const _Atomic uint32_t *lockings)
{
    Standoff *standoff = &host->standoff;
    const Sample together = {clock_now() - standoff->since, load_relaxed(lockings) - standoff->lockings_then};
    if (together.time > SLOWEST_LOCKING * together.lockings)
        return;
    Sample apart = keep_away(lockings, TRIAL);
    if (!is_faster(apart, together) || !is_faster(apart = keep_away(lockings, 2 * TRIAL), together)) {
        standoff->failures = MIN_OF(standoff->failures + 1, MOST_FAILURES);
        return;
    }
    standoff->failures /= 2;
    if (host->worker && apart.time < CHATTERING_LOCKING * apart.lockings) {
        standoff->moves = MOVING_COLLISIONS;
        return;
    }
    for (cml_time away = 0; away < LONGEST_AWAY && is_faster(keep_away(lockings, STEP), together); away += STEP) {
    }
}

bool cml_note_collision(Host *host, const _Atomic uint32_t *lockings)
{
    Standoff *standoff = &host->standoff;
    if (standoff->lockings != lockings) {
        standoff->lockings = lockings;
        standoff->collisions = standoff->moves = 0;
    } else if (standoff->moves > 0) {
        standoff->moves--;
    } else if (standoff->collisions++ == 0) {
        standoff->since = clock_now();
        standoff->lockings_then = load_relaxed(lockings);
    } else if (standoff->collisions > (uint32_t)FEWEST_COLLISIONS << standoff->failures) {
        hold_trial(host, lockings);
        standoff->collisions = 0;
    }
    return standoff->moves > 0;
}
