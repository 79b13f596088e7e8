/* The record of one worker, regular or spare. */
#ifndef SCHED_WORKER_STATE_H
#define SCHED_WORKER_STATE_H

#include "os/selector.h"
#include "sched/host.h"
#include "sched/meters.h"
#include "sched/newborn.h"
#include "sched/observer_hooks.h"
#include "sched/ready.h"
#include "sched/timers.h"

enum {
    CACHED_STACKS = 64, /* a worker starts this many threads without the stack pool's mutex */
    CACHED_RESERVES = 128,
};

/* Holds mail. The scheduler's mutex protects the fields; has_mail is also read without the mutex, as a hint. */
typedef struct {
    atomic_bool has_mail;
    List threads;
    uint32_t length, departures; /* the tasks that are in the inbox, and those that have left */
    DelayProbe probe;
} Inbox;

/* How a worker spent the monitor's latest period. */
typedef enum {
    PACE_IDLE,
    PACE_STUCK, /* in one turn, with no call */
    PACE_SLOW,  /* with real work between its calls */
    PACE_FAST,
} Pace;

/* Calls that are at least this many nanoseconds apart count as real work, which is stolen without a trial. */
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

/* When a worker that makes a task ready wakes an idle worker. A nudge resets the setting to NUDGE_NEVER. */
typedef enum {
    NUDGE_NEVER,
    NUDGE_FOR_QUEUE, /* unless the thread goes to the slot */
    NUDGE_ALWAYS,
    NUDGE_TWICE, /* a nudge lowers this to NUDGE_ALWAYS instead */
} Nudging;

/* What a worker measures to decide whether to keep its threads; see balance.c. */
typedef struct {
    uint64_t review_at; /* the count of calls at which the next review is due */
    cml_time since;     /* when the period under review began, and the counts at that time */
    uint64_t calls;
    uint32_t takeovers;
    Worker *victim; /* of a trial that began with the period; else NULL */
    uint64_t victim_calls;
    uint64_t solo_rate;   /* calls per millisecond of the latest trial's victim, before the trial */
    Worker *gathering_at; /* where the worker sends its threads, for `gathering_turns` more turns */
    uint32_t gathering_turns;
    uint32_t shares; /* how often the worker has compared its queue with a busy worker's */
} Balance;

/* What the monitor saw of a worker at the latest look. The scheduler's mutex protects the fields. */
typedef struct {
    uint64_t calls, switches, turns_given, spawned, steals;
    cml_time lively_at;  /* when the worker was last seen idle or making calls */
    cml_time stepped_at; /* when the worker was last seen to make progress */
    uint64_t streak;     /* the consecutive looks that have seen progress */
    bool was_spawning;
    bool is_subject; /* takes part in the present experiment, or else in the next */
} Sighting;

/* The lists of a roster; see thread/sweep.h. */
enum { ROSTER_SETTLED, ROSTER_UNSWEPT, ROSTER_LIVELY, ROSTER_LISTS };

/* Only the worker's own OS thread uses a field, unless the field says otherwise. A spare's record lasts until the run
 * ends. */
struct Worker {
    _Alignas(CACHE_LINE) Ready ready;
    _Atomic uint64_t switches;  /* other OS threads read this counter */
    _Atomic uint64_t detour_at; /* glance_at; 0 in a program with C++, so that each park checks for exceptions */
    _Atomic uint8_t nudging;    /* a Nudging; a hint that any worker, or the monitor, may write */
    atomic_bool is_prompted;    /* the monitor has looked since the latest glance */
    uint32_t newborn_count, stack_count;
    Scheduler *scheduler;
    Worker *home;             /* whose wheel and roster this worker uses: itself, or a regular worker for a spare */
    Host *_Atomic host;       /* set by a release when its OS thread starts */
    _Atomic uint64_t spawned; /* threads; other OS threads read this counter */
    _Atomic uint64_t ended;   /* likewise */
    int64_t external_waits;   /* waits on descriptors and blocking calls begun here, less those ended here */
    Newborn *cached_newborns; /* linked through task.link.next */
    Lock roster_lock;
    List roster[ROSTER_LISTS];  /* the threads that started here, or on a spare whose home this is; under roster_lock */
    _Atomic uint64_t glance_at; /* the count of switches at which to glance; the monitor lowers it and detour_at */

    Context loop;     /* the worker's own stack */
    Context starting; /* the first context of `starting_newborn`, on `starting_stack` */
    Newborn *starting_newborn;
    char *starting_stack;
    Task *next;       /* for the loop to resume */
    char *left_stack; /* a stack for the loop to give back to left_pool */
    StackPool *left_pool;
    char *stacks[CACHED_STACKS];     /* warm stacks of the run's size */
    char *reserves[CACHED_RESERVES]; /* cold stacks of the run's size */
    uint32_t reserve_count;
    uint8_t glances;              /* in a run without a monitor; upkeep is considered whenever the count wraps round */
    cml_fn *starting_fn;          /* of a newborn whose stack has a movable guard */
    MovableGuard *starting_guard; /* that guard */
    void *fiber;
    Balance balance;
    bool spins;            /* work came soon after the worker last ran out, so the worker searches before it sleeps */
    bool had_long_work;    /* the latest work lasted long enough to be worth sharing */
    bool had_paying_steal; /* the latest work ended with a steal's nudges unused, so more steals may pay */
    cml_time busy_since;   /* when the worker last found work */
    cml_time rested_at;
    BusyMeter busy_meter; /* other OS threads read it */
    int nudger_core;      /* the core of the worker whose nudge ended the latest sleep, or -1; the nudger writes it */
    cml_time poll_at;     /* when the worker may next poll without sleeping */
    uint32_t urgent_at_poll, departures_at_poll; /* the counts of `ready` after the latest such poll */
    Observer *observer;                          /* NULL unless the run is traced or shuffled; constant */
    int64_t clock_holds; /* blocking calls and nested runs, which stop virtual time; counted as external_waits are */
    _Atomic uint64_t steals, turns_given; /* other OS threads read these counters */
    atomic_bool resting;                  /* no thread has run here since the rest began; the monitor reads this */

    /* Hints for thieves. Any thief, or the monitor, may write them. */
    _Alignas(CACHE_LINE) _Atomic uint8_t pace; /* a Pace */
    _Atomic uint16_t grain;                    /* a Grain; see experiment.h */
    atomic_bool shares_locks;                  /* with another worker, as of the latest review */
    atomic_bool gives_way;                     /* most of the worker's turns end without blocking */
    _Atomic cml_time trial_at, trial_interval; /* no trial on this worker's threads begins before trial_at */

    /* The scheduler's mutex protects the fields of this paragraph. */
    _Alignas(CACHE_LINE) Inbox inbox; /* for the worker's pinned threads */
    List sleeper;
    _Atomic uint32_t asleep; /* also the futex */
    _Atomic uint8_t duty;    /* a Duty; the worker also reads it without the mutex */
    bool is_general;         /* the duty is DUTY_GENERAL, or was before it became DUTY_OVER */
    Sighting sighting;
    struct {
        DelayProbe lists, slot, timers;
    } probes;
    unsigned place;     /* in the scheduler's crew */
    bool has_os_thread; /* an OS thread has yet to be joined */
    bool has_retired;   /* that OS thread has ended, or is about to */

    unsigned number; /* constant, and unique in the run */
    pthread_t os_thread;
    _Atomic pid_t os_thread_id;
    void *signal_stack; /* for the OS thread to take over */

    _Alignas(CACHE_LINE) Wheel wheel;
    Harvest harvest; /* for the worker's polls */
};

INLINE bool is_spare(const Worker *worker)
{
    return worker->home != worker;
}

INLINE Duty duty_of(const Worker *worker)
{
    return (Duty)load_relaxed(&worker->duty);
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

#endif
