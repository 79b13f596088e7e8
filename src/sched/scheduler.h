/* The workers of one run, and what they share. */
#ifndef SCHED_SCHEDULER_H
#define SCHED_SCHEDULER_H

#include <signal.h>

#include "os/selector.h"
#include "sched/host.h"
#include "sched/meters.h"
#include "sched/observer_hooks.h"
#include "sched/poller.h"
#include "sched/ready.h"
#include "sched/timers.h"

enum {
    NEWBORN_COPY_SIZE = 64, /* a spawn copies an argument of this size without an allocation */
    CACHED_STACKS = 64,     /* a worker starts so many threads without the stack pool's mutex */
    CACHED_RESERVES = 128,  /* and spawns, or frees the newborns of, so many threads that other workers steal */
    DEFAULT_SPARES = 512,
};

/* How often the monitor looks at a busy run. Each look takes a few microseconds from some core. */
#define MONITOR_PERIOD CML_MS(1)

/* A spawned thread until it starts. It holds a stack in reserve, which it uses only if no warm one is at hand. */
typedef struct Newborn {
    Task task;
    char *stack;
    StackPool *stacks;
    /* The rest is for the entry function. */
    cml_fn *fn;
    void *arg;
    struct cml_group *group;
    struct cml_custodian *custodian;
    char *name;
    const char *site;
    size_t copy_size;
    bool pinned;
    IF_THREAD_SANITIZER(void *fiber;)
    _Alignas(void *) char copy[NEWBORN_COPY_SIZE];
} Newborn;

/* Mail. The scheduler's mutex covers it; the flag is also a hint. */
typedef struct {
    atomic_bool has_mail;
    List threads;
    uint32_t length, departures; /* the tasks that are in it, and that have left it */
    DelayProbe probe;
} Inbox;

/* How a worker spent the monitor's latest period. */
typedef enum {
    PACE_IDLE,
    PACE_STUCK, /* in one turn, with no call */
    PACE_SLOW,  /* with real work between its calls */
    PACE_FAST,
} Pace;

/* The nanoseconds between a worker's calls from which they count as real work, worth stealing without a trial. */
typedef enum {
    GRAIN_FINE = 12,
    GRAIN_USUAL = USUAL_OR_PERTURBED(150, 600),
    GRAIN_COARSE = 700,
} Grain;

/* Which tasks a worker may take from others. A regular worker's duty is always DUTY_GENERAL. */
typedef enum {
    DUTY_GENERAL, /* any */
    DUTY_URGENT,  /* only urgent threads, and those in the slots of stuck workers */
    DUTY_OVER,    /* the spare is to step down when its turn ends */
} Duty;

/* When a worker that makes a task ready wakes an idle worker. A nudge uses the setting up. */
typedef enum {
    NUDGE_NEVER,
    NUDGE_FOR_QUEUE, /* not for a thread in the slot */
    NUDGE_ALWAYS,
    NUDGE_TWICE, /* becomes NUDGE_ALWAYS */
} Nudging;

/* What a worker measures, to tell whether it is better off with threads of its own; see balance.c. */
typedef struct {
    uint64_t review_at; /* a count of calls */
    cml_time since;     /* when the period under review began, and the counts at that time */
    uint64_t calls;
    uint32_t takeovers;
    Worker *victim; /* of a trial that began with the period; else NULL */
    uint64_t victim_calls;
    uint64_t solo_rate;   /* calls in a millisecond, of the latest trial's victim before the trial began */
    Worker *gathering_at; /* where the worker sends its threads, for so many more turns */
    uint32_t gathering_turns;
    uint32_t shares; /* the times that it has compared its queue with a busy worker's */
} Balance;

/* What the monitor saw of a worker at its latest look. The scheduler's mutex covers it. */
typedef struct {
    uint64_t calls, switches, turns_given, spawned, steals;
    cml_time lively_at;  /* when the worker was last seen idle or making calls */
    cml_time stepped_at; /* when it was last seen to have got something done */
    uint64_t streak;     /* the looks in a row that have seen so */
    bool was_spawning;
    bool is_subject; /* of the present experiment, or else of the next */
} Sighting;

/* The lists of a roster; see thread/sweep.h. */
enum { ROSTER_SETTLED, ROSTER_UNSWEPT, ROSTER_LIVELY, ROSTER_LISTS };

/* Its own OS thread alone uses a field, unless the field says otherwise. A spare's record lasts until the run ends. */
struct Worker {
    _Alignas(CACHE_LINE) Ready ready;
    _Atomic uint64_t switches;  /* others read it, as a counter */
    _Atomic uint64_t detour_at; /* glance_at, or 0 where there is C++, so that each park looks for exceptions */
    _Atomic uint8_t nudging;    /* a Nudging; a hint that any worker, or the monitor, may write */
    atomic_bool is_prompted;    /* the monitor has looked since the latest glance */
    uint32_t newborn_count, stack_count;
    Scheduler *scheduler;
    Worker *home;             /* the regular worker whose wheel and roster it uses: itself, unless it is a spare */
    Host *_Atomic host;       /* set by a release when its OS thread starts */
    _Atomic uint64_t spawned; /* threads; others read it, as a counter */
    _Atomic uint64_t ended;   /* likewise */
    int64_t external_waits;   /* on descriptors and blocking calls: those begun here, less those ended here */
    Newborn *cached_newborns; /* linked through task.link.next */
    Lock roster_lock;
    List roster[ROSTER_LISTS];  /* the threads that started here, or on a spare whose home this is; under roster_lock */
    _Atomic uint64_t glance_at; /* a count of switches; the monitor lowers it, and detour_at */

    Context loop;     /* the worker's own stack */
    Context starting; /* the first context of `starting_newborn`, on `starting_stack` */
    Newborn *starting_newborn;
    char *starting_stack;
    Task *next;       /* for the loop to resume */
    char *left_stack; /* for the loop to give back, with its pool */
    StackPool *left_pool;
    char *stacks[CACHED_STACKS];     /* warm ones of the run's size */
    char *reserves[CACHED_RESERVES]; /* cold ones of that size */
    uint32_t reserve_count;
    uint8_t glances;              /* in a run without a monitor; upkeep is considered whenever the count wraps round */
    cml_fn *starting_fn;          /* of a newborn whose stack has a movable guard */
    MovableGuard *starting_guard; /* that guard */
    void *fiber;
    Balance balance;
    bool spins;            /* work came soon the last time that it ran out, so it looks a while before it sleeps */
    bool had_long_work;    /* the last time that it found work, the work lasted long enough to be worth sharing */
    bool had_paying_steal; /* and it ended with a steal's nudges unused, so the next work may be as worth stealing */
    cml_time busy_since;   /* when it last found work */
    cml_time rested_at;
    BusyMeter busy_meter; /* others read it */
    int nudger_core;      /* where the worker ran whose nudge ended its latest sleep, or -1; that worker writes it */
    cml_time poll_at;     /* when it may poll again without sleeping */
    uint32_t urgent_at_poll, departures_at_poll; /* the counts of `ready` after its latest such poll */
    Observer *observer;                          /* NULL unless the run is traced or shuffled; constant */
    int64_t clock_holds; /* blocking calls and nested runs, which stop virtual time; counted as external_waits are */
    _Atomic uint64_t steals, turns_given; /* others read them, as counters */
    atomic_bool resting;                  /* it has run no thread since it last came to rest; the monitor reads this */

    /* Hints for thieves, which any of them, or the monitor, may write. */
    _Alignas(CACHE_LINE) _Atomic uint8_t pace; /* a Pace */
    _Atomic uint16_t grain;                    /* a Grain; see experiment.h */
    atomic_bool shares_locks;                  /* with another worker, by its latest review */
    atomic_bool gives_way;                     /* most of its turns end without blocking */
    _Atomic cml_time trial_at, trial_interval; /* no trial on its threads begins before trial_at */

    /* The scheduler's mutex covers these. */
    _Alignas(CACHE_LINE) Inbox inbox; /* its pinned threads */
    List sleeper;
    _Atomic uint32_t asleep; /* also the futex */
    _Atomic uint8_t duty;    /* a Duty; the worker also reads it without the mutex */
    bool is_general;         /* its duty is DUTY_GENERAL unless that is over */
    Sighting sighting;
    struct {
        DelayProbe lists, slot, timers;
    } probes;
    unsigned place;     /* in the scheduler's crew */
    bool has_os_thread; /* one that has yet to be joined */
    bool has_retired;   /* that OS thread has ended, or is about to */

    unsigned number; /* constant, and unique in the run */
    pthread_t os_thread;
    _Atomic pid_t os_thread_id;
    void *signal_stack; /* for that thread to take over */

    _Alignas(CACHE_LINE) Wheel wheel;
    Harvest harvest; /* for its polls */
};

/* How far a sweep has come. It begins as all zeros. */
typedef struct {
    unsigned worker;    /* whose roster is next */
    bool is_in_roster;  /* a part of that roster has been visited */
    bool has_unsettled; /* a thread has been left for the next sweep */
} Sweep;

/* See upkeep.h. */
typedef struct {
    const Worker *sleeper; /* the worker that will wake for upkeep, if any */
    cml_time alarm;        /* when that worker will */
    bool is_taken;         /* a worker is doing a slice, and has the fields below to itself */
    bool is_in_round;
    StackPool *pool; /* the next to trim; once it is NULL the sweep begins */
    Sweep sweep;
} Upkeep;

/* What the layers above give the scheduler. */
typedef struct {
    ContextEntry *thread_entry;
    /* No thread is ready, and no timer, descriptor or blocking call could make one so. Called with no lock held. Gives
     * the instant at which to call it again, if nothing has happened by then. */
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
    Worker *workers;                     /* the regular ones */
    unsigned worker_count, most_spares;
    uint64_t seed;
    bool has_monitor;
    bool must_replay;     /* so turns end by calls alone */
    sigset_t signal_mask; /* of the OS thread that started the run, for spares */

    /* The regular workers, then the spares on duty, then the others. The mutex covers writes. Thieves read these two
     * without it, and may meet a spare twice or not at all; their acquires pair with the releases in spares.c. */
    Worker *_Atomic *crew;
    _Atomic unsigned on_duty;
    Poller *_Atomic poller;     /* set at most once, by a release */
    _Atomic cml_time upkeep_at; /* when the next slice of upkeep is due; the mutex covers writes */
    atomic_bool wants_upkeep;   /* a round is to begin after the present one, if any; the mutex covers writes */
    VirtualClock virtual_clock; /* the mutex covers writes */

    /* Busy workers read these flags at each glance, so the flags share a cache line that is rarely written. */
    _Alignas(CACHE_LINE) Inbox inbox;
    Inbox pinned_newborns; /* for regular workers alone */
    List handed_back;      /* the tasks of spares that have stepped down; the other fields of `inbox` cover them too */

    _Alignas(CACHE_LINE) pthread_mutex_t mutex; /* covers the rest, except where a field is atomic */
    List sleepers;                              /* spares first; the latest regular worker is last */
    _Atomic unsigned awake;                     /* of those on duty; changes under the mutex */
    _Atomic unsigned searching;
    Worker *_Atomic polling;    /* the sleeper that is in the poller; changes under the mutex */
    _Atomic cml_time polled_at; /* by a sleeper */
    cml_time spare_alarm;       /* the earliest instant at which a sleeping spare will look at the timers */
    unsigned crew_size;
    unsigned spare_threads; /* OS threads that exist, or that belong to a spare which counts as awake */
    Tally off_duty;         /* the part of the spares that are off duty */
    uint64_t posted_spawns; /* the threads that other OS threads have spawned into the run */
    uint64_t era;           /* rises when mail comes, a spare is called, or a worker of a quiet run finds work */
    atomic_bool quiet;      /* on_quiet's condition has held since the era began; changes under the mutex */
    int64_t quiet_threads;  /* how many were alive then */
    cml_time quiet_since, quiet_call_at;
    /* Threads that finish a close in the background. The run is quiet once no others are left, until on_quiet has
     * set `awaits_lingerers`. The mutex orders the count for the last worker awake. */
    _Atomic int64_t lingerers;
    atomic_bool awaits_lingerers;
    bool stopping;
    Upkeep upkeep;
    DelayMeter delay;
    cml_time reported_busy_time; /* by the latest reading of the counters */

    _Alignas(CACHE_LINE) _Atomic cml_time monitor_looks_at; /* set under the mutex; whoever rouses it clears this */
    _Atomic uint32_t monitor_bell;                          /* a futex */
    pthread_t monitor;
    atomic_bool watchdog_is_dormant; /* set under the mutex while every worker sleeps; see debug/watchdog.h */
    _Atomic uint32_t watchdog_bell;  /* a futex */

    StackPool stacks; /* has its own mutex. Pools of other sizes follow it, on a list under the scheduler's. */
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

INLINE bool is_spare(const Worker *worker)
{
    return worker->home != worker;
}

INLINE Duty duty_of(const Worker *worker)
{
    return (Duty)load_relaxed(&worker->duty);
}

/* For the worker itself, or for the holder of the mutex while the worker sleeps. */
INLINE void tally_add(Tally *tally, const Worker *worker, int64_t sign)
{
    tally->live_threads += sign * (int64_t)(load_relaxed(&worker->spawned) - load_relaxed(&worker->ended));
    tally->external_waits += sign * worker->external_waits;
}

/* Counts a switch, and returns true if a glance may be due. */
INLINE bool worker_count_switch(Worker *worker)
{
    const uint64_t switches = load_relaxed(&worker->switches) + 1;
    store_relaxed(&worker->switches, switches);
    return switches >= load_relaxed(&worker->detour_at);
}

INLINE bool worker_must_glance(const Worker *worker)
{
    return load_relaxed(&worker->switches) >= load_relaxed(&worker->glance_at);
}

/* Makes the calling OS thread the first worker, and starts the others. Gives 0 or -errno. */
int cml_scheduler_start(Scheduler *scheduler, const SchedulerHooks *hooks, const ObserverHooks *observer_hooks,
                        const cml_options *options);

/* Runs threads until cml_scheduler_stop. */
void cml_scheduler_work(Scheduler *scheduler);

/* Ends and frees all that a successful start made. */
void cml_scheduler_finish(Scheduler *scheduler);

#endif
