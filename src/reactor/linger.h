/* Lingering: work that a close leaves to a background thread, so that output is not lost.
 *
 * The work is a step that never blocks, and is repeated at growing intervals. The step needs no reactor, so lingering
 * is the same on a closed descriptor, on an outside thread and after a run. */
#ifndef REACTOR_LINGER_H
#define REACTOR_LINGER_H

#include <cml.h>

/* Long enough for a slow link to take a buffer, and short enough to wait for at the end of a program. */
#define LONGEST_LINGER CML_SECONDS(5)

typedef struct Linger Linger;

struct Linger {
    /* Returns CML_AGAIN, or the outcome. */
    int (*step)(Linger *linger);
    /* Gets the outcome, which is -ETIMEDOUT once the time is up. The function may free the Linger. */
    void (*finish)(Linger *linger, int outcome);
    cml_time spent, limit;
};

/* Repeats the step on the caller, beyond the reach of cancellation, and returns the outcome. Does not call `finish`. */
int cml_linger_here(Linger *linger);

/* Has a thread of the caller's run repeat the step and call `finish`. Never switches threads. Returns CML_OK, or else
 * does nothing and returns CML_NO_RUN, -ENOMEM, or -ENOBUFS if too many linger already. Work that is not `is_vital`
 * gets only half of the places. */
int cml_linger_in_background(Linger *linger, bool is_vital);

#endif
