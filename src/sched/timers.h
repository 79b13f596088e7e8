/* A worker's timers, on a hierarchical wheel (Varghese and Lauck). Arming and disarming take constant time and no
 * memory. A timer fires by poking its thread: never early, and in order to within a jiffy of 16 microseconds.
 * In virtual time a jiffy is a nanosecond.
 *
 * Reading the clock costs more than a whole hand-off, and most long timers never fire. So a long one may be armed
 * unstamped, with a deadline that is a little too late. The next clock reading of the worker, or of the watcher,
 * then moves it forward. */
#ifndef SCHED_TIMERS_H
#define SCHED_TIMERS_H

#include "os/clock.h"
#include "sched/thread.h"

enum {
    WHEEL_SLOTS = 64,
    WHEEL_LEVELS = 11,                            /* enough for jiffies of a nanosecond */
    WHEEL_UNSTAMPED = WHEEL_LEVELS * WHEEL_SLOTS, /* the place of timers that are not on the wheel yet */
};

/* Beside a timer this long, the error of clock_soon is small, should the stamp be slow in coming. */
#define LONG_TIMER CML_SECONDS(1)

typedef struct {
    List timers;
    cml_time first_due; /* or earlier, if that timer has gone; so a worker need not wake just to move timers down */
} Slot;

typedef struct {
    Lock lock; /* covers the rest, and the armed timers; the atomic fields are also hints */
    _Atomic uint32_t armed;
    atomic_bool has_unstamped; /* may be true where none is left; clearing it releases next_due */
    _Atomic cml_time next_due; /* nothing stamped needs attention before this */
    List unstamped;
    const VirtualClock *clock; /* or NULL; constant, as is the next */
    unsigned jiffy_bits;
    uint64_t jiffy; /* all before it have been served */
    uint64_t occupied[WHEEL_LEVELS];
    Slot slots[WHEEL_LEVELS][WHEEL_SLOTS]; /* only occupied ones are initialised */
} Wheel;

/* Lives on the waiting thread's stack. */
typedef struct {
    List link;
    cml_time deadline;
    cml_time duration; /* if it is to be stamped; else 0 */
    Thread *thread;
    Wheel *_Atomic wheel; /* NULL once it has fired; that release pairs with the acquire in timer_disarm */
    uint32_t place;
} Timer;

void cml_wheel_init(Locker *locker, Wheel *wheel, const VirtualClock *clock);

/* Stamps and fires. The caller then wakes those on the list. */
void cml_wheel_serve(Locker *locker, Wheel *wheel, List *woken);

/* These two work under the lock. */
void cml_wheel_insert(Wheel *wheel, Timer *timer);
void cml_wheel_vacate(Wheel *wheel, uint32_t place);

/* Whether there is a timer to stamp, or one that has been due for the time of grace. */
INLINE bool wheel_is_due(const Wheel *wheel, cml_time grace)
{
    return load_relaxed(&wheel->armed) > 0 && (load_acquire(&wheel->has_unstamped) ||
                                               load_relaxed(&wheel->next_due) <= clock_now_by(wheel->clock) - grace);
}

INLINE void timer_arm(Locker *locker, Wheel *wheel, Timer *timer)
{
    lock(locker, &wheel->lock, RANK_SOURCE);
    store_relaxed(&timer->wheel, wheel);
    add_relaxed(&wheel->armed, 1);
    if (timer->duration > 0) {
        timer->place = WHEEL_UNSTAMPED;
        list_append(&wheel->unstamped, &timer->link);
        store_relaxed(&wheel->has_unstamped, true);
    } else {
        cml_wheel_insert(wheel, timer);
    }
    unlock(locker, &wheel->lock, RANK_SOURCE);
}

/* False if the timer had fired. */
INLINE bool timer_disarm(Locker *locker, Timer *timer)
{
    Wheel *wheel = load_acquire(&timer->wheel);
    if (!wheel)
        return false;
    lock(locker, &wheel->lock, RANK_SOURCE);
    const bool armed = load_relaxed(&timer->wheel) != NULL;
    if (armed) {
        list_remove(&timer->link);
        subtract_relaxed(&wheel->armed, 1);
        if (timer->place != WHEEL_UNSTAMPED)
            cml_wheel_vacate(wheel, timer->place);
    }
    unlock(locker, &wheel->lock, RANK_SOURCE);
    return armed;
}

#endif
