/* Telling that runs are stuck, while they and outside threads wake each other, and while a run ends.
 *
 * Mirrors all_are_stuck in run/deadlock.c, cml_scheduler_is_quiet, and on_quiet in run/run.c. A run is one
 * worker with one thread, and `quiet` is what idle.pml shows it to be. Nested runs and blocking calls are left out.
 *
 * A program that would end is never reported, and one that would not is.
 *
 *     holds OUTSIDE_THREAD
 *     holds CHAIN_OF_RUNS
 *     holds ENDING_RUN
 *     holds TRULY_STUCK
 *     catches OUTSIDE_THREAD NO_SECOND_LOOK: false_deadlock
 *     catches CHAIN_OF_RUNS ERAS_UNCOMPARED: false_deadlock
 *     catches ENDING_RUN EMPTY_RUN_IS_STUCK: false_deadlock
 *     catches TRULY_STUCK ONLY_OWN_RUN_COUNTED: missed_deadlock
 */

#include "common.pml"

#define RUNS 2

errors false_deadlock, missed_deadlock;

bool mutex, is_reported;
byte enlisted, threads; /* a set of runs, and the number of the process's OS threads */
bool quiet[RUNS], has_threads[RUNS], has_mail[RUNS];
byte era[RUNS];

#ifdef FAULT_EMPTY_RUN_IS_STUCK
#define IS_QUIET(r) quiet[r]
#else
#define IS_QUIET(r) (quiet[r] && has_threads[r])
#endif

#ifdef FAULT_ONLY_OWN_RUN_COUNTED
#define EXPLAINED 1
#else
#define EXPLAINED explained
#endif

#if defined(FAULT_NO_SECOND_LOOK)
#define IS_UNCHANGED(r) true
#elif defined(FAULT_ERAS_UNCOMPARED)
#define IS_UNCHANGED(r) IS_QUIET(r)
#else
#define IS_UNCHANGED(r) (IS_QUIET(r) && era[r] == seen_era[r])
#endif

inline post(r) { atomic { has_mail[r] = true; era[r]++; quiet[r] = false } }

/* The run's thread waits to be woken. */
inline await(r)
{
    quiet[r] = !has_mail[r];
    atomic { has_mail[r] -> has_mail[r] = false; era[r]++; quiet[r] = false }
}

/* The run's last thread has ended. Its worker becomes an outside thread. */
inline end_run(r)
{
    atomic { has_threads[r] = false; quiet[r] = true }
    atomic { !mutex -> enlisted = enlisted & ~BIT(r) }
}

/* The check is made by a quiet run's worker. Here it may come at any time, which covers more. */
proctype checker()
{
    byte r, counted, explained, seen_era[RUNS];
    bool is_stuck, began_stuck;
    do
    :: atomic { !is_reported && enlisted != 0 -> mutex = true; is_stuck = true; explained = 0 }
        for (r : 0 .. RUNS - 1) {
            atomic { when(HAS(enlisted, r), is_stuck = is_stuck && IS_QUIET(r); seen_era[r] = era[r]) }
        }
        counted = threads;
        for (r : 0 .. RUNS - 1) {
            atomic { when(HAS(enlisted, r), is_stuck = is_stuck && IS_UNCHANGED(r); explained++) }
        }
        atomic {
            is_reported = is_stuck && counted == EXPLAINED;
#ifdef TRULY_STUCK
            check(missed_deadlock, is_reported || !began_stuck);
            began_stuck = quiet[0] && quiet[1] && threads == RUNS; /* the next check will */
#else
            check(false_deadlock, !is_reported);
#endif
            mutex = false
        }
    od
}

/* A script has two bits for each step, the first lowest. */
#define AWAIT 1
#define WAKE_OTHER 2
#define END_RUN 3
#define SCRIPT(a, b, c, d) (a | b << 2 | c << 4 | d << 6)

proctype worker(byte self; byte script)
{
    do
    :: (script & 3) == AWAIT -> await(self); script = script >> 2
    :: (script & 3) == WAKE_OTHER -> post(1 - self); script = script >> 2
    :: (script & 3) == END_RUN -> end_run(self); script = script >> 2
    :: else -> break
    od;
    threads--
}

proctype outside_thread(byte target)
{
    post(target);
    threads--
}

init
{
    atomic {
        enlisted = 3; has_threads[0] = true; has_threads[1] = true; threads = 3;
#if defined(OUTSIDE_THREAD)
        run worker(0, SCRIPT(AWAIT, WAKE_OTHER, END_RUN, 0)); run worker(1, SCRIPT(AWAIT, END_RUN, 0, 0));
        run outside_thread(0);
#elif defined(CHAIN_OF_RUNS)
        run worker(0, SCRIPT(AWAIT, WAKE_OTHER, END_RUN, 0)); run worker(1, SCRIPT(AWAIT, WAKE_OTHER, AWAIT, END_RUN));
        run outside_thread(1);
#elif defined(ENDING_RUN)
        run worker(0, SCRIPT(END_RUN, WAKE_OTHER, 0, 0)); run worker(1, SCRIPT(AWAIT, END_RUN, 0, 0));
        threads = 2;
#elif defined(TRULY_STUCK)
        run worker(0, SCRIPT(AWAIT, AWAIT, END_RUN, 0)); run worker(1, SCRIPT(AWAIT, END_RUN, 0, 0));
        run outside_thread(0);
#else
#error "no such scenario"
#endif
        run checker()
    }
}
