/* Parking with a timer. */
#ifndef WAIT_TIMED_H
#define WAIT_TIMED_H

#include "wait/offer.h"
#include "wait/scope.h"

#define TIME_UNKNOWN (-1)

/* What a wait knows of time. The clock is read only when necessary. */
typedef struct {
    cml_time began; /* when the events were offered, or TIME_UNKNOWN */
    cml_time now;   /* or TIME_UNKNOWN, if `began` is */
    cml_time after; /* the shortest duration among the timers and the limit */
    cml_time at;    /* the earliest instant among the timers */
} Times;

INLINE bool has_elapsed(const Times *times, cml_time duration)
{
    return duration <= 0 || (times->began != TIME_UNKNOWN && time_after(times->began, duration) <= times->now);
}

/* Returns the times of a wait that has not read the clock, and has no timer but its limit. */
INLINE Times times_for(cml_time limit)
{
    return (Times){.began = TIME_UNKNOWN, .now = TIME_UNKNOWN, .after = limit, .at = CML_FOREVER};
}

/* Parks an outside thread until a claimant wakes it or the deadline passes. Returns false in the second case. */
bool cml_park_outside_until(Host *host, Thread *self, cml_time deadline);

/* Arms the timer of the thread's limit. */
void cml_limit_arm(Host *host, Thread *self);

/* Whether the limit's own timer will end the wait that a green thread has begun, if nothing else does. A timer that has
 * fired before the wait began has poked in vain. */
INLINE bool rely_on_limit(Host *host, Thread *self)
{
    const Limit *limit = self->wait.limit;
    if (likely(limit->is_armed))
        return !load_relaxed(&limit->timer.is_spent);
    cml_limit_arm(host, self);
    return true;
}

/* Parks, with one timer for the earliest of the timer events, the limit and the thread's deadline. Where there is a
 * deadline, the caller has just called cml_notice_time. */
INLINE void park_timed(Host *host, Thread *self, Times *times, cml_time deadline)
{
    const cml_time after = times->after;
    Timer timer;
    timer.deadline = MIN_OF(times->at, deadline);
    timer.duration = 0;
    if (after != CML_FOREVER) {
        if (times->began == TIME_UNKNOWN && timer.deadline == CML_FOREVER && host->worker &&
            timer_may_be_unstamped(host, after)) {
            timer.duration = after;
        } else {
            if (times->began == TIME_UNKNOWN)
                times->began = run_now();
            timer.deadline = MIN_OF(timer.deadline, time_after(times->began, after));
        }
    } else if (deadline < times->at && host->worker && rely_on_limit(host, self)) {
        timer.deadline = CML_FOREVER;
    }

    const bool is_timed = timer.deadline != CML_FOREVER || timer.duration > 0;
    bool fired = false;
    if (unlikely(!host->worker)) {
        fired = !cml_park_outside_until(host, self, timer.deadline);
    } else {
        timer.thread = self;
        if (is_timed)
            timer_arm(host, &timer);
        wait_for_claimant(host, self);
        fired = is_timed && !timer_disarm(&this_host()->locker, &timer);
    }
    if (likely(self->wait.chosen) || (!is_timed && deadline == CML_FOREVER))
        return;

    /* If the timer fired, its deadline counts as the present instant, so that of two timers the earlier wins, however
     * late the thread runs. */
    times->now = fired ? timer.deadline : run_now();
    if (timer.duration > 0 && after != CML_FOREVER)
        times->began = MIN_OF(timer.deadline - after, times->now);
    self->wait.noticed = MAX_OF(self->wait.noticed, times->now);
    if (self->wait.deadline <= self->wait.noticed)
        thread_alert(self);
}

#endif
