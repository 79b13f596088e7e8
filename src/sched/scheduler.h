/* The state that the workers of one run share. worker_state.h has the state of each worker. */
#ifndef SCHED_SCHEDULER_H
#define SCHED_SCHEDULER_H

#include <signal.h>

#include "sched/poller.h"
#include "sched/worker_state.h"

enum { DEFAULT_SPARES = 512 }; /* bounds the OS threads that blocking calls can occupy */

/* How often the monitor looks at a busy run. Each look takes a few microseconds from some core. */
#define MONITOR_PERIOD CML_MS(1)

/* The progress of a sweep, which begins as all zeros. */
typedef struct {
    unsigned worker;    /* whose roster is next */
    bool is_in_roster;  /* a part of that roster has been visited */
    bool has_unsettled; /* a thread has been left for the next sweep */
} Sweep;

/* See upkeep.h. */
typedef struct {
    const Worker *sleeper; /* the worker that will wake for upkeep, if any */
    cml_time alarm;        /* when that worker will wake */
    bool is_taken;         /* a worker is doing a slice, and has the fields below to itself */
    bool is_in_round;
    StackPool *pool; /* the next pool to trim; once it is NULL the sweep begins */
    Sweep sweep;
} Upkeep;

/* The functions that higher layers provide to the scheduler. */
typedef struct {
    ContextEntry *thread_entry;
    /* Called, with no lock held, when no thread is ready and no timer, descriptor or blocking call could wake a thread.
     * Returns the instant at which to call it again if nothing has happened by then. */
    cml_time (*on_quiet)(Scheduler *scheduler, int64_t live_threads, cml_time quiet_since);
    void (*on_failure)(Thread *thread, const char *words);
    bool (*sweep)(Host *host, Sweep *sweep);      /* visits one thread, and returns false once none is left */
    void (*unsettle)(Host *host, Thread *thread); /* for a thread with DETOUR_SETTLED that is about to run */
} SchedulerHooks;

/* The counts from which the last worker awake tells that a run is quiet. */
typedef struct {
    int64_t live_threads, external_waits;
} Tally;

struct Scheduler {
    const SchedulerHooks *hooks;         /* constant, as is the rest of this paragraph */
    const ObserverHooks *observer_hooks; /* NULL unless the run is traced or shuffled */
    Worker *workers;                     /* the regular workers */
    unsigned worker_count, most_spares;
    uint64_t seed;
    bool has_monitor;
    bool must_replay;     /* if so, only the count of calls ends a turn */
    sigset_t signal_mask; /* of the OS thread that started the run, for spares */

    /* The regular workers, then the spares on duty, then the other spares. The mutex protects writes. Thieves read
     * `crew` and `on_duty` without the mutex, and may meet a spare twice or not at all; their acquires pair with the
     * releases in spares.c. */
    Worker *_Atomic *crew;
    _Atomic unsigned on_duty;
    Poller *_Atomic poller;     /* set at most once, by a release */
    _Atomic cml_time upkeep_at; /* when the next slice of upkeep is due; the mutex protects writes */
    atomic_bool wants_upkeep;   /* another round of upkeep is needed; the mutex protects writes */
    VirtualClock virtual_clock; /* the mutex protects writes */

    /* Busy workers read these flags at each glance, so the flags share a cache line that is rarely written. */
    _Alignas(CACHE_LINE) Inbox inbox;
    Inbox pinned_newborns; /* for regular workers alone */
    List handed_back;      /* the tasks of spares that have stepped down; the flag and counts of `inbox` include them */

    _Alignas(CACHE_LINE) pthread_mutex_t mutex; /* protects the remaining fields, except the atomic ones */
    List sleepers;                              /* spares first; the latest regular worker is last */
    _Atomic unsigned awake;                     /* the workers on duty that are awake; changes under the mutex */
    _Atomic unsigned searching;
    Worker *_Atomic polling;    /* the sleeper that is in the poller; changes under the mutex */
    _Atomic cml_time polled_at; /* when a sleeper last left the poller */
    cml_time spare_alarm;       /* the earliest instant at which a sleeping spare will look at the timers */
    unsigned crew_size;
    unsigned spare_threads; /* OS threads that exist, or that belong to a spare which counts as awake */
    Tally off_duty;         /* the counts of the spares that are off duty */
    uint64_t posted_spawns; /* the threads that other OS threads have spawned into the run */
    uint64_t era;           /* rises when mail comes, a spare is called, or a worker of a quiet run finds work */
    atomic_bool quiet;      /* on_quiet's condition has held since the era began; changes under the mutex */
    int64_t quiet_threads;  /* the live threads when the run became quiet */
    cml_time quiet_since, quiet_call_at;
    /* The number of threads that are finishing a close in the background. Until on_quiet sets `awaits_lingerers`, the
     * run counts as quiet once only these threads are left. The mutex orders the count for the last worker awake. */
    _Atomic int64_t lingerers;
    atomic_bool awaits_lingerers;
    bool stopping;
    Upkeep upkeep;
    DelayMeter delay;
    cml_time reported_busy_time; /* by the latest reading of the counters */

    _Alignas(CACHE_LINE) _Atomic cml_time monitor_looks_at; /* set under the mutex; rousing the monitor clears it */
    _Atomic uint32_t monitor_bell;                          /* a futex */
    pthread_t monitor;
    atomic_bool watchdog_is_dormant; /* set under the mutex while every worker sleeps; see debug/watchdog.h */
    _Atomic uint32_t watchdog_bell;  /* a futex */

    StackPool stacks; /* has its own mutex; heads the list of pools of other sizes, under the scheduler's mutex */
};

/* Whether another OS thread will take over if a thread blocks its worker. */
INLINE bool scheduler_has_spares(const Scheduler *scheduler)
{
    return scheduler->most_spares > 0;
}

INLINE Worker *crew_member(const Scheduler *scheduler, unsigned place)
{
    return load_acquire(&scheduler->crew[place]);
}

/* Adds a worker's counts to a tally. Called by that worker, or with the mutex held while the worker sleeps. */
INLINE void tally_add(Tally *tally, const Worker *worker, int64_t sign)
{
    tally->live_threads += sign * (int64_t)(load_relaxed(&worker->spawned) - load_relaxed(&worker->ended));
    tally->external_waits += sign * worker->external_waits;
}

/* Makes the calling OS thread the first worker, and starts the other workers. Returns 0 or -errno. */
int cml_scheduler_start(Scheduler *scheduler, const SchedulerHooks *hooks, const ObserverHooks *observer_hooks,
                        const cml_options *options);

/* Runs threads until cml_scheduler_stop. */
void cml_scheduler_work(Scheduler *scheduler);

/* Stops and frees everything that a successful cml_scheduler_start created. */
void cml_scheduler_finish(Scheduler *scheduler);

#endif
