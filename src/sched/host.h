/* A host is the library's record of an OS thread, worker or not. Other OS threads may read a host at any time, so hosts
 * are never freed: when an OS thread ends, its host is reused. */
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

/* A thread's turn ends after this many calls without blocking. */
enum { CALLS_PER_TURN = 256 };

/* Is notified when an outside thread begins or ends a wait for other threads inside the library. */
typedef struct WaitListener {
    void (*note_wait)(struct WaitListener *listener, bool begins);
} WaitListener;

/* A value of hands_off_in that sends every wake-up through cml_wake_distant. No scheduler has this address. */
#define WAKE_BY_DETOUR ((const void *)1)

typedef struct FreeBox {
    struct FreeBox *next;
} FreeBox;

typedef struct Host {
    _Alignas(CACHE_LINE) Thread *current; /* NULL while a worker runs no thread */
    _Atomic uint64_t calls;               /* thieves read it, to judge how much work lies between calls */
    _Atomic uint64_t turn_ends; /* the value of `calls` that ends the turn; the monitor lowers it to end a long turn */
    Worker *worker;             /* NULL on an outside thread */
    Scheduler *scheduler;       /* the worker's scheduler */
    /* A thread whose roams_in equals this goes straight to the slot. Any OS thread may set it to WAKE_BY_DETOUR. */
    const void *_Atomic hands_off_in;
    const StackPool *cached_pool; /* the pool whose stacks the worker caches */
    Random random;
    Locker locker;
    struct Wheel *wheel;       /* where the worker arms timers */
    const VirtualClock *clock; /* NULL unless the worker's run has virtual time */
    const void *return_site;   /* see wait/resume.h */
    Hazard hazard;

    _Alignas(CACHE_LINE) _Atomic uint32_t wake_state; /* of `outside`; see park.c */
    Thread outside;                                   /* the OS thread itself, as a thread that can wait */
    StackPool stacks;                                 /* for the branches of `outside` */
    cml_time trim_at;                                 /* when `stacks` may next be trimmed */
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
    List link; /* in the list of attached hosts; host.c's mutex protects `link` and `os_thread_id` */
    pid_t os_thread_id;
    const Thread *caller; /* the thread whose blocking call runs here, or NULL; the lock of `outside` protects it */
    Scheduler *watches;   /* NULL unless the OS thread is that scheduler's watchdog */
} Host;

extern HIDDEN __thread Host *cml_host __attribute__((tls_model("initial-exec")));

Host *cml_host_attach(void);

/* Like futex_wait, for the host's own OS thread, whose biases can be revoked cheaply while it sleeps. */
bool cml_host_sleep(Host *host, _Atomic uint32_t *word, uint32_t value, cml_time deadline);

/* Calls visit for each host that has an OS thread. No OS thread gains or loses its host meanwhile. */
void cml_each_host(Host *host, void (*visit)(Host *host, Host *other, void *arg), void *arg);

/* Returns NULL if this OS thread has not used the library yet. Any call that may switch threads makes the result
 * stale. */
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

/* Like clock_now and clock_soon, but read the clock that the caller's timers and limits follow. */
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
    /* A switch counts as a call, so it does not pass for real work. */
    const uint64_t calls = load_relaxed(&host->calls) + 1;
    store_relaxed(&host->calls, calls);
    store_relaxed(&host->turn_ends, calls + CALLS_PER_TURN);
}

/* Counts a call and returns true, unless the call is the last of the turn. */
INLINE bool host_count_call(Host *host)
{
    const uint64_t calls = load_relaxed(&host->calls) + 1;
    if (unlikely(calls >= load_relaxed(&host->turn_ends)))
        return false;
    store_relaxed(&host->calls, calls);
    return true;
}

#endif
