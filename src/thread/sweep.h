/* The sweep gives back the stack memory below the frames of parked threads. A hand-off pays nothing for this.
 *
 * 1. The sweep marks each thread that it finds parked. Resuming a marked thread takes a detour, which clears the mark.
 * 2. A thread that still has the mark at the next sweep has been parked all the while. The sweep releases its memory
 *    while it holds the thread's lock, without which nobody can claim the thread.
 * 3. The thread is then settled: it lies on a list that sweeps do not visit, until the detour takes it off.
 *
 * A thread that wakes too often to settle may have inherited a used stack too. Its memory is released at the 2nd, 4th,
 * 8th, ... sweep that finds it parked. */
#ifndef THREAD_SWEEP_H
#define THREAD_SWEEP_H

#include "sched/scheduler.h"

/* These two functions are the scheduler's hooks `sweep` and `unsettle`. */
bool cml_sweep_step(Host *host, Sweep *sweep);
void cml_sweep_unsettle(Host *host, Thread *thread);

#endif
