/* Turns a shape into one figure. */
#ifndef WIDE_MEASURE_H
#define WIDE_MEASURE_H

#include "shape.h"

/* One place in the table. */
struct cell {
    const struct shape *shape;
    int64_t size;
    enum setting setting;
    unsigned workers; /* of MANY_WORKERS */
    double trial_ns;  /* how long a trial should last */
};

/* The cell's figure, taken in a process of its own so that no cell warms, breaks or hangs another. Negative if that
 * process failed, which is then told on standard error. */
double measure(const struct cell *cell);

#endif
