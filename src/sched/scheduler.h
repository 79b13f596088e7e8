/* The workers of one run, and what they share. */
#ifndef SCHED_SCHEDULER_H
#define SCHED_SCHEDULER_H

#include "sched/host.h"
#include "sched/observer_hooks.h"
#include "sched/poller.h"
#include "sched/ready.h"
#include "sched/timers.h"

enum { NEWBORN_COPY_SIZE = 64, CACHED_STACKS = 64 };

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
    char copy[NEWBORN_COPY_SIZE];
} Newborn;

/* Threads that were woken from outside. The scheduler's mutex covers it; the flag is also a hint. */
typedef struct {
    List threads;
    atomic_bool has_mail;
} Inbox;

/* What a worker measures, to tell whether it is better off with threads of its own; see balance.c. */
typedef struct {
    uint64_t review_at; /* a count of calls */
    cml_time since;     /* when the period under review began, and the counts at that time */
    uint64_t calls;
    uint32_t takeovers;
    Worker *victim; /* of a trial that began with the period; else NULL */
    uint64_t victim_calls;
    Worker *gathering_at; /* where it sends its threads, for so many more turns */
    uint32_t gathering_turns;
} Balance;

/* Its own OS thread alone uses a field, unless the field says otherwise. */
struct Worker {
    _Alignas(CACHE_LINE) Ready ready;
    uint32_t until_glance; /* turns until it looks at its timers and inboxes */
    uint32_t newborn_count, stack_count;
    Scheduler *scheduler;
    Host *_Atomic host;       /* set once, by a release */
    _Atomic uint64_t spawned; /* threads; others read it, as a counter */
    uint64_t ended;
    int64_t external_waits;  /* on descriptors and blocking calls: those begun here, less those ended here */
    Newborn *spare_newborns; /* linked through task.link.next */
    Lock roster_lock;
    List roster; /* the threads that started here; under roster_lock */

    Context loop;     /* the worker's own stack */
    Context starting; /* the first context of `starting_newborn`, on `starting_stack` */
    Newborn *starting_newborn;
    char *starting_stack;
    Task *next;       /* for the loop to resume */
    char *left_stack; /* for the loop to give back, with its pool */
    StackPool *left_pool;
    char *stacks[CACHED_STACKS]; /* warm ones of the run's size */
    void *fiber;
    Balance balance;
    bool spins;             /* work came soon the last time that it ran out, so it looks a while before it sleeps */
    bool resting;           /* it has run no thread since it last came to rest */
    uint32_t planned_turns; /* what until_glance was last set to */
    Observer *observer;     /* NULL unless the run is traced or shuffled; constant */
    int64_t clock_holds;    /* blocking calls and nested runs, which stop virtual time; counted as external_waits are */
    _Atomic uint64_t switches, steals; /* others read them, as counters */

    /* The scheduler's mutex covers these. */
    _Alignas(CACHE_LINE) Inbox inbox; /* its pinned threads */
    List sleeper;
    _Atomic uint32_t asleep; /* also the futex */
    uint64_t watched_era;

    pthread_t os_thread;
    void *signal_stack; /* for that thread to take over */

    _Alignas(CACHE_LINE) Wheel wheel;
};

/* What the layers above give the scheduler. */
typedef struct {
    ContextEntry *thread_entry;
    /* No thread is ready, and no timer, descriptor or blocking call could make one so. Called with no lock held. Gives
     * the instant at which to call it again, if nothing has happened by then. */
    cml_time (*on_quiet)(Scheduler *scheduler, int64_t live_threads, cml_time quiet_since);
    void (*on_failure)(Thread *thread, const char *words);
} SchedulerHooks;

struct Scheduler {
    const SchedulerHooks *hooks;         /* constant, as are the next four */
    const ObserverHooks *observer_hooks; /* NULL unless the run is traced or shuffled */
    Worker *workers;
    unsigned worker_count;
    uint64_t seed;
    Poller *_Atomic poller;   /* set at most once, by a release */
    atomic_bool wants_nudge;  /* the watcher sleeps, and would like to hear of threads to steal */
    _Atomic cml_time trim_at; /* when to give unused stacks back; the mutex covers writes */
    /* Hints that any worker may write. No trial begins before `trial_at`. */
    _Atomic cml_time trial_at, trial_interval;
    _Atomic uint64_t solo_rate; /* calls in a millisecond, of the latest trial's victim before it began */
    VirtualClock virtual_clock; /* the mutex covers writes */

    _Alignas(CACHE_LINE) pthread_mutex_t mutex; /* covers the rest, except where a field is atomic */
    Inbox inbox;
    List sleepers;          /* the latest is last */
    _Atomic unsigned awake; /* changes under the mutex */
    _Atomic unsigned searching;
    Worker *_Atomic polling; /* the sleeper that is in the poller; changes under the mutex */
    _Atomic cml_time polled_at;
    Worker *watcher;
    cml_time watch_interval;
    uint64_t era;          /* rises whenever a thread is woken from outside, or a resting worker finds work */
    bool quiet;            /* on_quiet's condition has held since the era began */
    int64_t quiet_threads; /* how many were alive then */
    cml_time quiet_since, quiet_call_at;
    bool stopping;

    StackPool stacks; /* has its own mutex. Pools of other sizes follow it, on a list under the scheduler's. */
};

/* Sets the turns until the next glance. Those that have passed since the last time are the count of switches. */
INLINE void worker_plan_glance(Worker *worker, uint32_t turns)
{
    add_relaxed(&worker->switches, worker->planned_turns - worker->until_glance);
    worker->planned_turns = worker->until_glance = turns;
}

/* Makes the calling OS thread the first worker, and starts the others. Gives 0 or -errno. */
int cml_scheduler_start(Scheduler *scheduler, const SchedulerHooks *hooks, const ObserverHooks *observer_hooks,
                        const cml_options *options);

/* Runs threads until cml_scheduler_stop. */
void cml_scheduler_work(Scheduler *scheduler);

/* Ends and frees all that a successful start made. */
void cml_scheduler_finish(Scheduler *scheduler);

#endif
