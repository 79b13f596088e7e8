/* Offering the core to other OS threads, where that is cheap. */
#ifndef OS_YIELD_H
#define OS_YIELD_H

#include <stdbool.h>

/* Calls sched_yield, and returns true; or returns false at once if a recent yield gave a whole time slice to some
 * unrelated thread. The caller should then sleep in the kernel, from where a wake-up brings it back promptly. */
bool cml_yield_core(void);

#endif
