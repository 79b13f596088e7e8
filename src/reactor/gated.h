/* What all sources that wait for a descriptor share: system calls (operation.h), a stream's calls, and waits on
 * descriptors that others own.
 *
 * Such a source makes progress only in its attempt, on the choosing thread. An attempt that is stuck leaves a gate
 * shut, and the offer waits at that gate. A notice only pokes the thread, which then attempts the event again. */
#ifndef REACTOR_GATED_H
#define REACTOR_GATED_H

#include "choice/choose.h"
#include "reactor/reactor.h"
#include "wait/await.h"

typedef struct {
    Source source;
    Direction direction;
} GatedSource;

INLINE Direction direction_of(const Source *source)
{
    return ((const GatedSource *)source)->direction;
}

/* Returns an event that moves bytes between the object and a caller's buffer, or an invalid event. */
INLINE cml_event buffer_event(const Source *source, void *object, const void *buffer, size_t size)
{
    return object && is_valid_buffer(buffer, size) ? source_event(source, object, buffer, (int64_t)size)
                                                   : invalid_event();
}

/* Stands in for enrolling, where the event could go on but has had its share of the turn. Pokes the waiting thread, and
 * puts it behind the worker's other threads. The thread's park then starts its timers, and serves those that are due.
 */
INLINE void enrol_for_next_turn(Host *host, const Offer *offer)
{
    List woken;
    list_init(&woken);
    thread_poke(&host->locker, offer->thread, &woken);
    cml_ready_append(&host->locker, &host->worker->ready, &woken);
    store_relaxed(&host->worker->glance_at, 0);
}

/* Whether a wait on a descriptor may go without a choice. Counts the wait if so. The host may be NULL. */
INLINE bool may_skip_choice(Host *host)
{
    return count_usual_wait(host, false) && likely(host->worker);
}

/* As cml_sync, for an event that waits at a gate, but in one frame where all is usual. The processor mispredicts the
 * return from each frame that was open during a system call. `try_event` is the peek and the attempt of `source`, which
 * is the event's; both are arguments so that they can be inline. */
INLINE ssize_t sync_at_gate(const Source *source, const cml_event *event,
                            ssize_t (*try_event)(Host *host, const Source *source, const cml_event *event))
{
    for (Host *host = host_if_any(); may_skip_choice(host); host = this_host()) {
        const ssize_t result = try_event(host, source, event);
        if (likely(result != NOT_READY))
            return unlikely(result == AFTER_COMMIT) ? source->finish(event) : result;
        (void)await_event(host, event); /* a gate only pokes */
    }
    return cml_sync(*event);
}

#endif
