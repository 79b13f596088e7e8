/* Stragglers: OS threads that make a call that cannot be stopped, and that a run may leave behind when it ends.
 * Stragglers belong to the process. A straggler may wake only a thread whose wait keeps its run from being taken for
 * deadlocked, so the deadlock check does not count stragglers as outside threads. */
#ifndef THREAD_STRAGGLERS_H
#define THREAD_STRAGGLERS_H

#include "thread/retiree.h"

/* Starts a straggler, with all signals blocked. Only a worker may call this. Returns CML_OK or -errno. */
int cml_straggler_start(void *(*fn)(void *), void *arg);

/* A straggler calls this once, before it delivers its last result. If a thread of some run awaits that result, the end
 * of a run joins the straggler; otherwise the straggler is detached. The straggler must join the returned retiree
 * before it ends. */
Retiree cml_straggler_retire(bool is_awaited);

/* Returns the number of stragglers. The count may leave out a straggler that is ending, but is never too high. */
unsigned cml_straggler_count(void);

/* Joins the stragglers that have retired, and waits for no others. */
void cml_stragglers_join(void);

#endif
