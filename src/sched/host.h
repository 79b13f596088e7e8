/* The library's record of an OS thread, worker or not. Other threads may look at it at any time, so it is never
 * freed: when its thread ends, it serves the next. */
#ifndef SCHED_HOST_H
#define SCHED_HOST_H

#include "atomics/hazard.h"
#include "base/exceptions.h"
#include "base/random.h"
#include "channel/part.h"
#include "os/clock.h"
#include "sched/patience.h"
#include "sched/thread.h"
#include "sync/part.h"

/* A thread goes behind the others at its 256th call without blocking. */
enum { CALLS_PER_TURN = 256 };

/* Hears when an outside thread begins and ends a wait for other threads inside the library. */
typedef struct WaitListener {
    void (*note_wait)(struct WaitListener *listener, bool begins);
} WaitListener;

/* No scheduler has this address. */
#define WAKE_BY_DETOUR ((const void *)1)

typedef struct FreeBox {
    struct FreeBox *next;
} FreeBox;

typedef struct Host {
    _Alignas(CACHE_LINE) Thread *current; /* NULL while a worker runs no thread */
    _Atomic uint64_t calls;               /* thieves read it, to judge how much work lies between calls */
    _Atomic uint64_t turn_ends;           /* at this count of calls; the monitor lowers it to end a turn by time */
    Worker *worker;                       /* NULL on an outside thread */
    Scheduler *scheduler;                 /* the worker's */
    /* A thread whose roams_in equals this goes straight to the slot. Any OS thread may set it to WAKE_BY_DETOUR. */
    const void *_Atomic hands_off_in;
    const StackPool *cached_pool; /* the one whose stacks the worker caches */
    Random random;
    Locker locker;
    struct Wheel *wheel;       /* where the worker arms timers */
    const VirtualClock *clock; /* the worker's, if its run has one */
    const void *return_site;   /* see wait/resume.h */
    Hazard hazard;

    _Alignas(CACHE_LINE) _Atomic uint32_t wake_state; /* of `outside`; see park.c */
    Thread outside;                                   /* the OS thread itself, as something that waits */
    StackPool stacks;                                 /* for that thread's branches */
    cml_time trim_at;                                 /* of those */
    Patience patience;
    void *signal_stack;
    Crowding crowding;
    Standoff standoff;
    HazardGroup hazard_group;
    struct Host *next_free;
    bool is_exiting;        /* the OS thread has been through one round of its keys' destructors */
    WaitListener *listener; /* NULL unless the OS thread belongs to a run's blocking pool */
    Exceptions *exceptions; /* the OS thread's record, which is slow to look up */
    FreeBox *boxes;         /* see boxes.c */
    unsigned box_count;

    /* For reports. */
    List link; /* among the hosts that have an OS thread; host.c's mutex covers this and the next */
    pid_t os_thread_id;
    const Thread *caller; /* whose blocking call the OS thread is running, or NULL; under the lock of `outside` */
    Scheduler *watches;   /* NULL unless the OS thread is that scheduler's watchdog */
} Host;

extern HIDDEN __thread Host *cml_host __attribute__((tls_model("initial-exec")));

Host *cml_host_attach(void);

/* Calls visit for each host that has an OS thread. No OS thread gains or loses its host meanwhile. */
void cml_each_host(Host *host, void (*visit)(Host *host, Host *other, void *arg), void *arg);

/* NULL if this OS thread has not used the library yet. Whatever may switch threads makes the result stale. */
INLINE Host *host_if_any(void)
{
    Host *host = NULL;
    THREAD_LOCAL_READ(cml_host, host);
    return host;
}

INLINE Host *this_host(void)
{
    Host *host = host_if_any();
    return likely(host) ? host : cml_host_attach();
}

INLINE Thread *this_thread(void)
{
    return this_host()->current;
}

/* The time that the caller's timers and limits follow, as clock_now and clock_soon give it. */
INLINE cml_time run_now(void)
{
    return clock_now_by(this_host()->clock);
}

INLINE cml_time run_soon(void)
{
    return clock_soon_by(this_host()->clock);
}

INLINE FreeBox *host_pop_box(Host *host)
{
    FreeBox *box = host->boxes;
    host->boxes = box->next;
    host->box_count--;
    return box;
}

INLINE void host_note_wait(const Host *host, bool begins)
{
    if (host->listener)
        host->listener->note_wait(host->listener, begins);
}

INLINE void host_begin_turn(Host *host)
{
    const uint64_t calls = load_relaxed(&host->calls) + 1; /* a turn is no work either */
    store_relaxed(&host->calls, calls);
    store_relaxed(&host->turn_ends, calls + CALLS_PER_TURN);
}

/* Counts a call, unless it is the last of the turn. */
INLINE bool host_count_call(Host *host)
{
    const uint64_t calls = load_relaxed(&host->calls) + 1;
    if (unlikely(calls >= load_relaxed(&host->turn_ends)))
        return false;
    store_relaxed(&host->calls, calls);
    return true;
}

#endif
