#include "os/yield.h"

#include <sched.h>

#include "os/clock.h"

/* A partner that was waiting for the core hands it back sooner than this. The kernel's time slices are longer. */
#define COSTLY_YIELD CML_US(500)

/* After a costly yield the process makes no yield for so many times as long, which bounds the loss to a fiftieth. */
enum { ABSTENTION = 50 };
#define LONGEST_ABSTENTION CML_MS(500) /* keeps one long stop, as under a debugger, from ending yields for good */

bool cml_yield_core(void)
{
    static _Atomic cml_time abstains_until;
    const cml_time began = clock_now();
    if (began < load_relaxed(&abstains_until))
        return false;
    sched_yield();
    const cml_time took = clock_now() - began;
    if (took > COSTLY_YIELD)
        store_relaxed(&abstains_until, began + MIN_OF(ABSTENTION * took, LONGEST_ABSTENTION));
    return true;
}
