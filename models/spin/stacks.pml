/* What others do to the stack of a parked thread: the sweep releases its memory, and a worker moves its guard away.
 *
 * Mirrors thread/sweep.c, context_for in sched/worker.c, cml_movable_resume in sched/movable.c, and evict in
 * os/guards.c. One thread parks three times, and may be claimed before it has left its stack. The roster's lists are
 * one flag. Branches are left out, since a thread's stacks are all released, and all guarded, together.
 *
 * No memory is released while the thread is on its stack. A thread settles at most once for each park, and is back
 * among those that sweeps visit before it runs. The thread never runs without its guard.
 *
 *     holds SWEEP
 *     holds GUARDS
 *     catches SWEEP RELEASES_UNLOCKED: released_in_use
 *     catches SWEEP RELEASES_UNSAVED: released_in_use
 *     catches SWEEP RELEASES_CLAIMED: released_in_use
 *     catches SWEEP STAYS_SETTLED: runs_settled
 *     catches GUARDS INSTALLS_BEFORE_TAKING: runs_unguarded
 *     catches GUARDS EVICTS_UNSAVED: runs_unguarded
 */

#include "common.pml"

errors released_in_use, runs_settled, settled_twice, runs_unguarded;

bool thread_lock, roster_lock, guard_mutex;
bool waiting, ready, saved, marked, settled;
bool is_on_settled_list, is_guarded = true;
bool is_on_stack = true;
byte settlings;

inline install()
{
    lock(guard_mutex);
    is_guarded = true;
    unlock(guard_mutex)
}

/* The thread, and whichever worker resumes it. */
active proctype thread()
{
    byte parks;
    for (parks : 1 .. 3) {
        check(runs_settled, !is_on_settled_list);
        lock(thread_lock);
        waiting = true;
        unlock(thread_lock);
        is_on_stack = false;
        saved = true;

        atomic { ready -> ready = false }
#ifndef FAULT_STAYS_SETTLED
        when(settled, lock(roster_lock); is_on_settled_list = false; unlock(roster_lock));
#endif
        atomic { marked = false; settled = false; settlings = 0 }
#ifdef FAULT_INSTALLS_BEFORE_TAKING
        install();
        saved = false;
#else
        saved = false;
        install();
#endif
        is_on_stack = true
    }
}

active proctype claimant()
{
    bool has_claimed;
    do
    :: lock(thread_lock);
       has_claimed = waiting;
       waiting = false;
       unlock(thread_lock);
       when(has_claimed, ready = true)
    od
}

#ifdef SWEEP
#ifdef FAULT_RELEASES_UNSAVED
#define IS_PARKED waiting
#else
#define IS_PARKED (waiting && saved)
#endif

/* A release may also come at a sighting that does not settle the thread. */
active proctype sweep()
{
    bool settles;
    do
    :: lock(roster_lock);
       if
       :: !is_on_settled_list ->
           lock(thread_lock);
           settles = false;
           if
           :: IS_PARKED ->
               settles = marked;
               marked = true;
               when(settles, settled = true; settlings++; check(settled_twice, settlings < 2));
#ifdef FAULT_RELEASES_UNLOCKED
               unlock(thread_lock);
               check(released_in_use, !is_on_stack);
               lock(thread_lock)
#else
               check(released_in_use, !is_on_stack)
#endif
#ifdef FAULT_RELEASES_CLAIMED
           :: !waiting && saved -> check(released_in_use, !is_on_stack)
#endif
           :: else
           fi;
           unlock(thread_lock);
           is_on_settled_list = settles
       :: else
       fi;
       unlock(roster_lock)
    od
}
#endif

#ifdef GUARDS
#ifdef FAULT_EVICTS_UNSAVED
#define MAY_EVICT waiting
#else
#define MAY_EVICT saved
#endif

active proctype evictor()
{
    do
    :: lock(guard_mutex);
       when(MAY_EVICT, is_guarded = false);
       unlock(guard_mutex)
    :: check(runs_unguarded, is_guarded || !is_on_stack)
    od
}
#endif
