/* A lookout: a stand-in for a thread, whose offers learn that an event may be ready and never do the event.
 *
 * A lookout is never waiting, so each of its offers is stale from the start. A source that could serve the offer rings
 * the lookout's bell, and drops the offer as it would any stale offer. */
#ifndef WAIT_LOOKOUT_H
#define WAIT_LOOKOUT_H

#include "sched/thread.h"

typedef struct {
    Thread thread; /* of the kind TASK_LOOKOUT */
    int bell;
    atomic_bool is_ringing; /* cleared only while the lookout has no offer queued */
} Lookout;

void cml_lookout_ring(Lookout *lookout);

/* A source calls this before it drops a stale offer of the thread. */
INLINE void note_stale_offer(Thread *thread)
{
    if (unlikely(thread->task.kind == TASK_LOOKOUT))
        cml_lookout_ring(CONTAINER_OF(thread, Lookout, thread));
}

#endif
