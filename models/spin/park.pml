/* Parking a thread that may be woken, and even stolen, before it has left its stack; and parking an outside thread.
 *
 * Mirrors sched/park.[ch] (next_context, cml_worker_prepare, context_for, cml_park_outside), wake_outside in
 * sched/wake.c, and wait/timed.c. The ready queues are one set that any worker may take
 * from, which covers every steal.
 *
 * No thread runs on two workers, and workers never wait for each other's stacks. An outside thread's wait ends once,
 * whether a waker or its deadline comes first, and no wake-up is left over for its next wait.
 *
 *     holds GREEN
 *     holds OUTSIDE
 *     catches GREEN RESUMED_UNSAVED: on_two_workers
 *     catches GREEN WAITS_ON_OWN_STACK: stuck
 *     catches OUTSIDE SLEEPS_BY_STORE: stuck
 *     catches OUTSIDE TIMEOUT_WITHOUT_CLAIM: early_return
 */

#include "common.pml"

#define THREADS 3

errors on_two_workers, early_return, stuck;

byte running;

/* Sets of green threads. Each parks twice, and then ends. */
byte waiting, ready, saved, on_a_stack;
byte parks_left[THREADS] = 2;

inline ready_take()
{
    atomic {
        if
        :: ready != 0 -> pick(task, ready); ready = ready & ~BIT(task)
        :: else -> task = NONE
        fi
    }
}

/* From `current`, which is NONE in the worker's loop. The old stack is left before it is marked as saved. */
inline context_switch(to)
{
    atomic {
        when(to != NONE, check(on_two_workers, !HAS(on_a_stack, to)); on_a_stack = on_a_stack | BIT(to));
        when(to != NONE, saved = saved & ~BIT(to));
        when(current != NONE, on_a_stack = on_a_stack & ~BIT(current))
    }
    atomic { when(current != NONE, saved = saved | BIT(current)); current = to }
}

#if defined(FAULT_RESUMED_UNSAVED)
#define MAY_SWITCH true
#define MUST_GO_BY_LOOP false
#elif defined(FAULT_WAITS_ON_OWN_STACK)
#define MAY_SWITCH HAS(saved, task)
#define MUST_GO_BY_LOOP false
#else
#define MAY_SWITCH HAS(saved, task)
#define MUST_GO_BY_LOOP !HAS(saved, task)
#endif

proctype worker()
{
    byte current = NONE, task = NONE;
    do
    :: current == NONE && (task != NONE || ready != 0) ->
        when(task == NONE, ready_take());
        when(task != NONE, HAS(saved, task); context_switch(task); task = NONE)
    :: atomic { current != NONE && parks_left[current] == 0 -> running--; current = NONE }
    :: atomic { current != NONE && parks_left[current] > 0 -> parks_left[current]--; waiting = waiting | BIT(current) }
        ready_take();
        if
        :: task != NONE && MAY_SWITCH -> context_switch(task); task = NONE
        :: task == NONE || MUST_GO_BY_LOOP -> context_switch(NONE)
        fi
    od
}

proctype green_waker()
{
    byte thread;
    do
    :: atomic { waiting != 0 ->
            pick(thread, waiting);
            waiting = waiting & ~BIT(thread);
            ready = ready | BIT(thread);
            thread = 0
        }
    od
}

mtype = { AWAKE, ASLEEP, WOKEN };
mtype wake_state = AWAKE;
bool is_waiting, is_claimed, in_futex;

inline park_outside(has_deadline)
{
    in_time = true;
#ifdef FAULT_SLEEPS_BY_STORE
    when(wake_state == AWAKE, wake_state = ASLEEP);
#else
    wake_state = (wake_state == AWAKE -> ASLEEP : wake_state);
#endif
    do
    :: in_time && wake_state == ASLEEP ->
        in_futex = wake_state == ASLEEP;
        if
        :: !in_futex
        :: atomic { in_futex && has_deadline -> in_futex = false; in_time = false }
        fi
    :: else -> break
    od;
    when(in_time, wake_state = AWAKE)
}

proctype outside_thread()
{
    bool in_time, is_own;
    byte waits;
    for (waits : 1 .. 3) {
        is_waiting = true;
        park_outside(waits < 3);
        atomic { is_own = !in_time && is_waiting; is_waiting = is_waiting && !is_own }
#ifndef FAULT_TIMEOUT_WITHOUT_CLAIM
        when(!in_time && !is_own, park_outside(false));
#endif
        check(early_return, !is_waiting && !is_claimed)
    }
    running--
}

proctype outside_waker()
{
    bool was_asleep;
    do
    :: atomic { is_waiting -> is_waiting = false; is_claimed = true }
       atomic { was_asleep = wake_state == ASLEEP; wake_state = WOKEN; is_claimed = false }
       when(was_asleep, in_futex = false)
    od
}

init
{
    atomic {
#if defined(GREEN)
        ready = 7; saved = 7; running = THREADS;
        run worker(); run worker(); run green_waker()
#elif defined(OUTSIDE)
        running = 1;
        run outside_thread(); run outside_waker(); run outside_waker()
#else
#error "no such scenario"
#endif
    }
    atomic { timeout; check(stuck, running == 0) }
}
