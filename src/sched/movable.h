/* Threads that have a stack with a movable guard: their own, or a branch's. See os/guards.h.
 *
 * Such a thread has the annex as its pool, which no worker caches, and has DETOUR_GUARDS. So its branches and its
 * resumptions leave the fast paths at tests that those paths make anyway, and other threads pay nothing. */
#ifndef SCHED_MOVABLE_H
#define SCHED_MOVABLE_H

#include "sched/scheduler.h"

/* Installs the guard for a newborn that is about to start on a stack of its annex. */
void cml_movable_start(Worker *worker, Newborn *newborn, const char *stack);

/* Installs the guards of a thread whose context is saved. Returns the context that resumes the thread. */
Context *cml_movable_resume(Worker *worker, Thread *thread);

/* Installs the guard of a further stack for the running thread. Returns false if no guard is available. */
bool cml_movable_add(Thread *self, StackPool *annex, const char *stack);

/* Called when a thread whose pool is the annex has finished with a stack. `self` is NULL if that thread has ended.
 * Returns the pool that the stack belongs to. */
StackPool *cml_movable_drop(Thread *self, StackPool *annex, const char *stack);

#endif
