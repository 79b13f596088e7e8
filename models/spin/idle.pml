/* Workers that run out of threads: stealing, sleeping, the monitor, spares, mail, quiet, and the end of a run.
 *
 * Mirrors sched/idle.c, sleepers.c, spares.c and monitor.c, the steals of sched/balance.c from a slow victim, and
 * on_quiet in run/run.c. What is done under the scheduler's mutex is one step. A sleep with a deadline may end at any
 * time, and an era is known only by who has seen it. on_quiet never asks to be called again, so no lost wake-up heals
 * itself. The monitor may call the spare and end its duty whenever it likes, a few times: when it should is for
 * staffing.c, which has tests of its own. Nudges, the poller, pinned threads, trials, and the monitor's doze beside
 * stuck workers, which ends by itself, are left out.
 *
 * The monitor is up whenever a worker runs a thread. A run is quiet only if nothing is ready, running or timed. Every
 * thread runs, even one behind pure work; then the closer runs, alone, and all the workers stop.
 *
 *     holds MAIL
 *     holds TIMER
 *     holds GATHERING
 *     holds THREE_WORKERS
 *     holds SPARE
 *     holds SPARE_AND_TIMER
 *     catches MAIL MONITOR_NOT_ROUSED: unwatched
 *     catches MAIL MONITOR_SLEEPS_BESIDE_RESTING_WORKER: unwatched
 *     catches MAIL SLEEPS_OVER_MAIL: false_quiet
 *     catches MAIL ERA_KEPT_ON_FINDING_WORK: false_quiet
 *     catches TIMER OWN_TIMERS_ONLY: false_quiet
 *     catches TIMER STOP_WAKES_NOBODY: stuck
 *     catches GATHERING GIFT_WITHOUT_MAIL: false_quiet
 *     catches SPARE SPARE_KEEPS_TASKS: false_quiet
 *     catches SPARE_AND_TIMER SPARE_LEAVES_SILENTLY: stuck
 */

#include "common.pml"

#ifdef SPARE_AND_TIMER
#define SPARE
#define TIMER
#endif

#ifdef THREE_WORKERS
#define WORKERS 3
#else
#define WORKERS 2
#endif
#define EVERYBODY (BIT(WORKERS) - 1)

/* The spare is worker 1, and its home is worker 0. */
#ifdef SPARE
#define SPARES BIT(1)
#define HOME 0
#else
#define SPARES 0
#define HOME self
#endif

/* What a thread does in its next turn. */
#define MAIN 0     /* spawns HELPER, works until that has run, and waits for what the scenario names */
#define HELPER 1   /* ends */
#define MAIN_END 2 /* disarms its timer, and ends */
#define CLOSER 3

errors unwatched, false_quiet, closer_not_alone, stuck;

byte ready[WORKERS], inbox; /* sets of threads */
byte searching, live = 1;
byte off_duty = SPARES, over; /* sets of workers */
bool monitor_is_up = true, quiet, is_call_due, stopping, has_closer = true;

/* Sets of workers. */
byte asleep, resting = EVERYBODY, armed, empty_mail, busy, stopped;

bool helper_ran, main_waits, era_is_same;

#define HAS_MAIL (inbox != 0 || HAS(empty_mail, self))
#define OTHERS_AWAKE ((asleep | off_duty | BIT(self)) != EVERYBODY)
#define NOTHING_READY (inbox == 0 && ready[0] == 0 && ready[1] == 0 && ready[WORKERS - 1] == 0)
#define WORK_WAITS (!NOTHING_READY || armed != 0)
#define add(set, member) set = set | BIT(member)
#define remove(set, member) set = set & ~BIT(member)

inline begin_era() { quiet = false; era_is_same = false }

/* Gives `other`. Any sleeper stands for the latest. */
inline best_sleeper()
{
    if
    :: asleep != 0 -> pick(other, asleep)
    :: else -> other = NONE
    fi
}

inline wake_other() { when(other != NONE, remove(asleep, other)); other = 0 }

inline serve_timer(owner)
{
    atomic {
        when(HAS(armed, owner) && main_waits, main_waits = false; add(ready[self], MAIN_END));
        remove(armed, owner)
    }
}

/* Mail that any worker may collect. */
inline post(threads)
{
    other = NONE;
    when(inbox == 0 && searching == 0, best_sleeper());
    inbox = inbox | threads;
    wake_other()
}

inline glance()
{
    if
    :: HAS(over, self) ->
#ifndef FAULT_SPARE_KEEPS_TASKS
        atomic { task = ready[self]; ready[self] = 0 }
        atomic { when(task != 0, post(task)); task = 0 }
#else
        atomic { add(off_duty, self); remove(over, self); remove(asleep, 0) }
#endif
    :: else ->
        when(HAS_MAIL, atomic { ready[self] = ready[self] | inbox; inbox = 0; remove(empty_mail, self) });
        if
        :: HAS(armed, HOME) -> serve_timer(HOME)
        :: true
        fi
    fi
}

inline step_down()
{
    atomic {
        add(off_duty, self);
        add(resting, self);
        remove(over, self);
#ifndef FAULT_SPARE_LEAVES_SILENTLY
        monitor_is_up = true;
        add(empty_mail, 0);
        remove(asleep, 0)
#endif
    }
}

/* Gives `found`. The loot is in neither queue for a moment. */
inline steal()
{
    for (victim : 0 .. WORKERS - 1) {
        if
        :: atomic { victim != self && !found && !HAS(asleep, victim) && ready[victim] != 0 ->
                pick(task, ready[victim]); remove(ready[victim], task) }
            atomic { add(ready[self], task); task = 0; found = true }
        :: victim != self && !found && !HAS(asleep, victim) && HAS(armed, victim) -> serve_timer(victim); found = true
        :: victim == self || found || HAS(asleep, victim) || ready[victim] == 0
        fi
    }
    victim = 0
}

inline search()
{
    searching++;
    found = HAS_MAIL;
    searching--
}

inline on_quiet()
{
    if
    :: !found /* there are threads, and an outside thread might wake one */
    :: found && has_closer -> atomic { has_closer = false; live++; add(ready[self], CLOSER) }
    :: else ->
        stopping = true;
#ifndef FAULT_STOP_WAKES_NOBODY
        asleep = 0
#endif
    fi;
    atomic { is_call_due = is_call_due && !era_is_same; era_is_same = false }
}

#ifdef FAULT_OWN_TIMERS_ONLY
#define IS_QUIET (!OTHERS_AWAKE && !HAS(armed, self))
#else
#define IS_QUIET (!OTHERS_AWAKE && armed == 0)
#endif

#ifdef FAULT_SLEEPS_OVER_MAIL
#define SEES_MAIL false
#else
#define SEES_MAIL (HAS_MAIL || HAS(over, self))
#endif

inline rest()
{
    atomic {
        add(resting, self);
        when(stopping, add(stopped, self));
        when(!stopping && !SEES_MAIL && IS_QUIET && !quiet, quiet = true; is_call_due = true);
        check(false_quiet, !quiet || (NOTHING_READY || !has_closer) && busy == 0 && armed == 0);
        is_calling = !stopping && !SEES_MAIL && IS_QUIET && is_call_due;
        if
        :: stopping || SEES_MAIL
        :: is_calling -> era_is_same = true; found = live == 0
        :: else -> is_timed = HAS(armed, HOME); add(asleep, self)
        fi
    }
    if
    :: is_calling -> on_quiet()
    :: atomic { !is_calling && (is_timed || !HAS(asleep, self)) -> remove(asleep, self); is_timed = false }
    fi
}

inline end_rest()
{
    remove(resting, self);
#ifndef FAULT_ERA_KEPT_ON_FINDING_WORK
    when(quiet, atomic { begin_era() });
#endif
#ifndef FAULT_MONITOR_NOT_ROUSED
    monitor_is_up = true
#else
    skip
#endif
}

/* cml_sleepers_give, of all that is ready here, to the other of two workers. */
inline give()
{
    atomic { other = ready[self]; ready[self] = 0 }
    atomic { ready[1 - self] = ready[1 - self] | other; other = 0 }
#ifndef FAULT_GIFT_WITHOUT_MAIL
    atomic { add(empty_mail, 1 - self); remove(asleep, 1 - self) }
#endif
}

inline run_task()
{
    atomic {
        check(false_quiet, !quiet);
        add(busy, self);
        check(unwatched, monitor_is_up)
    }
    if
    :: task == MAIN ->
        atomic { live++; add(ready[self], HELPER) }
#ifdef GATHERING
        give();
        live--
#else
        helper_ran;
        atomic {
#ifdef TIMER
            add(armed, HOME);
#endif
            main_waits = true
        }
#endif
    :: atomic { task == HELPER -> helper_ran = true; live-- }
    :: atomic { task == MAIN_END -> armed = 0; live-- }
    :: atomic { task == CLOSER -> check(closer_not_alone, live == 1); live-- }
    fi;
    atomic { remove(busy, self); task = 0 }
}

/* cml_worker_loop and cml_idle_find_work */
proctype worker(byte self)
{
    byte task, victim, other;
    bool found, is_timed, is_calling;
    do
    :: HAS(stopped, self) -> break
    :: atomic { HAS(off_duty, self) && stopping -> add(stopped, self) }
    :: !HAS(stopped, self) && !HAS(off_duty, self) ->
        glance();
        if
        :: HAS(off_duty, self)
        :: ready[self] == 0 && HAS(over, self) -> step_down()
        :: atomic { ready[self] != 0 && !HAS(off_duty, self) -> pick(task, ready[self]); remove(ready[self], task) }
            when(HAS(resting, self), end_rest());
            run_task()
        :: ready[self] == 0 && !HAS(over, self) && !HAS(off_duty, self) ->
            steal();
#ifndef THREE_WORKERS
            if
            :: !found -> search()
            :: true
            fi;
#endif
            when(!found, rest());
            atomic { found = false; is_calling = false }
        fi
    od
}

#ifdef FAULT_MONITOR_SLEEPS_BESIDE_RESTING_WORKER
#define MAY_DOZE (busy == 0)
#else
#define MAY_DOZE ((asleep | off_duty) == EVERYBODY)
#endif

/* Each step is one look. It takes a step only where that changes something, so that a hang shows. */
proctype monitor()
{
    byte other, dismissals;
    do
    :: atomic { monitor_is_up && MAY_DOZE -> monitor_is_up = false }
    :: atomic { monitor_is_up && busy != 0 && (busy | asleep | off_duty) == EVERYBODY && asleep != 0 && WORK_WAITS ->
            best_sleeper(); wake_other() }
    :: atomic { armed != 0 && HAS(asleep, 0) && HAS(armed, 0) && HAS(busy & SPARES, 1) -> remove(asleep, 0) }
    :: atomic { monitor_is_up && off_duty != 0 && !stopping && (dismissals < 2 || busy != 0 && WORK_WAITS) ->
            off_duty = 0; begin_era() }
    :: atomic { monitor_is_up && off_duty != SPARES && over == 0 && dismissals < 2 ->
            over = SPARES; asleep = asleep & ~SPARES; dismissals++ }
    od
}

/* cml_sleepers_post. Beside a timer, the outside thread may never come. */
proctype outside_thread()
{
    byte other = NONE;
    if
    :: atomic { main_waits -> main_waits = false }
        atomic { post(BIT(MAIN_END)); begin_era() }
#ifdef TIMER
    :: true
#endif
    fi
}

init
{
    byte w;
    atomic {
        add(ready[0], MAIN);
        for (w : 0 .. WORKERS - 1) { run worker(w) }
        run monitor();
        run outside_thread()
    }
    atomic { timeout; check(stuck, stopped == EVERYBODY && live == 0 && !has_closer) }
}
