/* What the streams on a descriptor keep in its cml_io. */
#ifndef REACTOR_STREAM_PART_H
#define REACTOR_STREAM_PART_H

#include "atomics/lock.h"
#include "base/list.h"

/* What the caller that closes a descriptor or ends a stream gets back. */
typedef enum { CLOSER_GETS_STATUS, CLOSER_GETS_NO_STATUS, CLOSER_DETACHES } Closer;

/* Starts out zeroed. */
typedef struct {
    /* Set before a stream's first call begins. The first close calls it after waking the waiters, inside its own call,
     * and returns its status. It may switch threads. */
    int (*_Atomic end_all)(cml_io *io, Closer closer);
    Lock lock;    /* covers the next three fields */
    List members; /* the streams whose output nobody has undertaken to deliver yet */
    List queue;   /* the streams whose delivery falls to the caller that ends the present one, oldest first */
    bool is_busy; /* a delivery has the turn. A file's deliveries take no turns, since they never linger. */
    _Atomic unsigned begun, ended; /* deliveries; `begun` rises under the lock */
    const void *_Atomic deliverer; /* the Thread that is making a step of a delivery, if any */
    atomic_bool is_abandoned;      /* the descriptor is closed, and not by cml_io_detach */
    /* These two fields tell cml_transport_read about the stream's present call of its transport. The stream's mutex
     * orders the accesses. */
    atomic_bool trusts_gate; /* a read at a shut gate is to make no system call */
    _Atomic int32_t surplus; /* see Half.surplus */
    /* The arguments of cml_socket_close. They are written inside calls, and the system's close follows all calls. */
    _Atomic unsigned history;
    _Atomic cml_time lingered;
} StreamPart;

/* Adds to the history, and writes to shared memory only the first time. */
INLINE void streams_note(StreamPart *part, unsigned happening)
{
    if (unlikely(!(load_relaxed(&part->history) & happening)))
        atomic_fetch_or(&part->history, happening);
}

/* Whether an ended stream's output is still on its way. Later writes then wait until the delivery opens the gate. */
INLINE bool streams_are_delivering(const StreamPart *part)
{
    return atomic_load(&part->ended) != atomic_load(&part->begun);
}

#endif
