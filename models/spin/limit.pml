/* The one timer that the waits inside a limit share.
 *
 * Mirrors rely_on_limit and park_timed in wait/timed.h, set_limit in wait/scope.c, and fire in sched/timers.c. One
 * thread waits three times inside a limit, and may enter a shield between two waits, which disarms the timer. A partner
 * may end any wait, but need not. The thread never notices the time by itself. A wait's own timer is armed after the
 * wait has begun, so it is left out, and such a wait simply ends.
 *
 * Every wait ends, and the timer touches neither the limit's frame nor the thread after the limit has ended.
 *
 *     holds WAITS
 *     catches WAITS SPENT_IGNORED: stuck
 *     catches WAITS SPENT_AFTER_POKE: stuck
 *     catches WAITS LEFT_ARMED: use_after_free
 */

#include "common.pml"

errors stuck, use_after_free;

bool waiting;           /* the thread's flag; each step under the thread's lock is atomic */
bool wheel_is_taken, is_on_wheel, is_spent;
bool has_ended;

inline disarm()
{
    if
    :: is_armed && is_on_wheel -> lock(wheel_is_taken); is_on_wheel = false; unlock(wheel_is_taken)
    :: else
    fi;
    is_armed = false
}

inline rely_on_limit()
{
    if
    :: is_armed ->
#ifdef FAULT_SPENT_IGNORED
        relies = true
#else
        relies = !is_spent
#endif
    :: else ->
        is_spent = false;
        lock(wheel_is_taken); is_on_wheel = true; unlock(wheel_is_taken);
        is_armed = true;
        relies = true
    fi
}

active proctype thread()
{
    byte waits;
    bool is_armed, relies;
    do
    :: waits < 3 ->
        waits++;
        waiting = true;
        rely_on_limit();
        if
        :: !relies -> waiting = false
        :: relies -> !waiting
        :: waiting = false /* the partner */
        fi;
        if
        :: disarm()
        :: skip
        fi
    :: else -> break
    od;
#ifndef FAULT_LEFT_ARMED
    disarm();
#endif
    has_ended = true
}

active proctype wheel()
{
    do
    :: atomic { is_on_wheel && !wheel_is_taken -> wheel_is_taken = true }
#ifndef FAULT_SPENT_AFTER_POKE
        is_spent = true;
#endif
        waiting = false;
#ifdef FAULT_SPENT_AFTER_POKE
        is_spent = true;
#endif
        atomic { check(use_after_free, !has_ended); is_on_wheel = false }
        unlock(wheel_is_taken)
    od
}

init
{
    atomic { timeout; check(stuck, has_ended) }
}
