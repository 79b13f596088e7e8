/* Pure work of a known length. */
#ifndef WIDE_WORK_H
#define WIDE_WORK_H

#include <stdint.h>

/* Finds how fast this machine works. Call it once, before any trial. */
void work_calibrate(void);

/* Computes for about that long. The results for several seeds XOR to the result for the XOR of the seeds. */
int64_t work(int64_t seed, int64_t microseconds);

#endif
