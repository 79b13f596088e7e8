/* A worker's timers, on a hierarchical wheel (Varghese and Lauck). Arming and disarming take constant time and no
 * memory. A timer fires by poking its thread: never early, and in order to within a jiffy of 16 microseconds.
 * In virtual time a jiffy is a nanosecond.
 *
 * Reading the clock costs as much as a hand-off, and most long timers never fire. So a long timer is armed unstamped:
 * with a duration, and no start time. The worker stamps it at its next glance, or the monitor does if the worker is
 * stuck. A long timer also has slack: an idle worker may oversleep it a little, to fire several timers at once. */
#ifndef SCHED_TIMERS_H
#define SCHED_TIMERS_H

#include "os/clock.h"
#include "sched/host.h"

enum {
    WHEEL_BUCKETS = 64,
    WHEEL_LEVELS = 11,                              /* enough for jiffies of a nanosecond */
    WHEEL_UNSTAMPED = WHEEL_LEVELS * WHEEL_BUCKETS, /* the place of timers that are not on the wheel yet */
};

/* For timers of at least this duration, a stamp that comes a millisecond late is a small error. */
#define LONG_TIMER CML_MS(10)

typedef struct {
    List timers;
    /* When the first timer is due, or earlier if that timer has gone; saves waking only to move timers down. */
    cml_time first_due;
    cml_time wake_by; /* the same, with each timer's slack added */
} Bucket;

typedef struct Wheel {
    Lock lock; /* protects the other fields and the armed timers; the atomic fields are also hints */
    _Atomic uint32_t armed;
    atomic_bool has_unstamped; /* may stay true after the last such timer; clearing it releases next_due */
    _Atomic cml_time next_due; /* no stamped timer needs attention before this instant */
    _Atomic cml_time wake_by;  /* the latest instant until which an idle worker may sleep */
    List unstamped;
    cml_time shortest_unstamped; /* a duration; CML_FOREVER in a run that has no monitor. Constant. */
    const VirtualClock *clock;   /* or NULL; constant, as is jiffy_bits */
    unsigned jiffy_bits;
    uint64_t jiffy; /* all earlier jiffies have been served */
    uint64_t occupied[WHEEL_LEVELS];
    Bucket buckets[WHEEL_LEVELS][WHEEL_BUCKETS]; /* only occupied buckets are initialised */
} Wheel;

/* Lives on the waiting thread's stack. */
typedef struct {
    List link;
    cml_time deadline; /* may be CML_FOREVER until the stamp, which can only bring it forward */
    cml_time duration; /* if the timer is to be stamped; else 0 */
    Thread *thread;
    Wheel *_Atomic wheel; /* NULL once the timer has fired; that release pairs with the acquire in timer_disarm */
    uint32_t place;
    uint32_t slack;
    /* Set before the poke, so that the thread's lock publishes the flag to a wait that the poke has missed. */
    atomic_bool is_spent;
} Timer;

void cml_wheel_init(Locker *locker, Wheel *wheel, const VirtualClock *clock, bool is_monitored);

/* Stamps timers, and fires those that are due. The caller must then wake the threads in `woken`. */
void cml_wheel_serve(Locker *locker, Wheel *wheel, List *woken);

/* Stamps timers, but fires none. */
void cml_wheel_stamp(Locker *locker, Wheel *wheel);

/* These two functions require the lock. */
void cml_wheel_insert(Wheel *wheel, Timer *timer);
void cml_wheel_vacate(Wheel *wheel, uint32_t place);

/* Whether a timer needs a stamp, or has been due for at least `grace`. */
INLINE bool wheel_is_due(const Wheel *wheel, cml_time grace)
{
    return load_relaxed(&wheel->armed) > 0 && (load_acquire(&wheel->has_unstamped) ||
                                               load_relaxed(&wheel->next_due) <= clock_now_by(wheel->clock) - grace);
}

/* Returns the instant at which an idle worker must serve the wheel. */
INLINE cml_time wheel_wake_time(const Wheel *wheel)
{
    return load_relaxed(&wheel->armed) > 0 ? load_relaxed(&wheel->wake_by) : CML_FOREVER;
}

/* Whether a timer of this duration may be armed unstamped. The host must be a worker. */
INLINE bool timer_may_be_unstamped(const Host *host, cml_time duration)
{
    return duration >= host->wheel->shortest_unstamped;
}

/* The host must be a worker. */
INLINE void timer_arm(Host *host, Timer *timer)
{
    Locker *locker = &host->locker;
    Wheel *wheel = host->wheel;
    const bool biased = lock(locker, &wheel->lock, RANK_SOURCE);
    store_relaxed(&timer->wheel, wheel);
    add_relaxed(&wheel->armed, 1);
    if (timer->duration > 0) {
        timer->place = WHEEL_UNSTAMPED;
        list_append(&wheel->unstamped, &timer->link);
        store_relaxed(&wheel->has_unstamped, true);
    } else {
        timer->slack = 0;
        cml_wheel_insert(wheel, timer);
    }
    unlock_as(locker, &wheel->lock, RANK_SOURCE, biased);
}

/* Returns false if the timer had already fired. */
INLINE bool timer_disarm(Locker *locker, Timer *timer)
{
    Wheel *wheel = load_acquire(&timer->wheel);
    if (!wheel)
        return false;
    const bool biased = lock(locker, &wheel->lock, RANK_SOURCE);
    const bool armed = load_relaxed(&timer->wheel) != NULL;
    if (armed) {
        list_remove(&timer->link);
        subtract_relaxed(&wheel->armed, 1);
        if (timer->place != WHEEL_UNSTAMPED)
            cml_wheel_vacate(wheel, timer->place);
    }
    unlock_as(locker, &wheel->lock, RANK_SOURCE, biased);
    return armed;
}

#endif
