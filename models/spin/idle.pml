/* Workers that run out of threads: stealing, sleeping, the watcher, mail, quiet, and the end of a run.
 *
 * Mirrors sched/idle.c, the steals of sched/balance.c from a slow victim, and on_quiet in run/run.c. What
 * is done under the scheduler's mutex is one step. A sleep with a deadline may end at any time, and an era is known
 * only by who has seen it. on_quiet never asks to be called again, so no lost wake-up heals itself. Nudges, the poller,
 * pinned threads and trials are left out. A hang during which the watcher keeps waking would not show.
 *
 * A worker that runs a thread leaves no sleeper unwatched. A run is quiet only if nothing is ready, running or timed.
 * Every thread runs, even one behind pure work; then the closer runs, alone, and all the workers stop.
 *
 *     holds MAIL
 *     holds TIMER
 *     holds GATHERING
 *     holds THREE_WORKERS
 *     catches MAIL NO_RELIEF: unwatched
 *     catches MAIL SLEEPS_OVER_MAIL: false_quiet
 *     catches MAIL ERA_KEPT_ON_FINDING_WORK: false_quiet
 *     catches TIMER OWN_TIMERS_ONLY: false_quiet
 *     catches TIMER STOP_WAKES_NOBODY: stuck
 *     catches GATHERING GIFT_WITHOUT_MAIL: false_quiet
 */

#include "common.pml"

#ifdef THREE_WORKERS
#define WORKERS 3
#else
#define WORKERS 2
#endif
#define EVERYBODY (BIT(WORKERS) - 1)

/* What a thread does in its next turn. */
#define MAIN 0     /* spawns HELPER, works until that has run, and waits for what the scenario names */
#define HELPER 1   /* ends */
#define MAIN_END 2 /* disarms its timer, and ends */
#define CLOSER 3

errors unwatched, false_quiet, closer_not_alone, stuck;

byte ready[WORKERS], inbox; /* sets of threads */
byte watcher = NONE, searching, live = 1;
bool quiet, is_call_due, stopping, has_closer = true;

/* Sets of workers. */
byte asleep, resting, armed, empty_mail, saw_era, busy, stopped;

bool helper_ran, main_waits, era_is_same;

#define HAS_MAIL (inbox != 0 || HAS(empty_mail, self))
#define OTHERS_AWAKE ((asleep | BIT(self)) != EVERYBODY)
#define NOTHING_READY (inbox == 0 && ready[0] == 0 && ready[1] == 0 && ready[WORKERS - 1] == 0)
#define IS_WATCHED (busy == 0 || asleep == 0 || watcher != NONE)
#define add(set, member) set = set | BIT(member)
#define remove(set, member) set = set & ~BIT(member)

inline begin_era() { quiet = false; saw_era = 0; era_is_same = false }

/* Gives `other`. Any sleeper stands for the latest. */
inline best_sleeper()
{
    other = (watcher == NONE -> asleep : asleep & ~BIT(watcher));
    if
    :: other != 0 -> pick(other, other)
    :: else -> other = watcher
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

inline glance()
{
    when(HAS_MAIL, atomic { ready[self] = ready[self] | inbox; inbox = 0; remove(empty_mail, self) });
    if
    :: HAS(armed, self) -> serve_timer(self)
    :: true
    fi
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

/* Gives `is_timed`. */
inline plan_watch()
{
    when(watcher == NONE && OTHERS_AWAKE, watcher = self);
    when(watcher == self && !OTHERS_AWAKE && HAS(saw_era, self), watcher = NONE);
    is_timed = watcher == self;
    when(is_timed, add(saw_era, self))
}

#ifdef FAULT_OWN_TIMERS_ONLY
#define IS_QUIET (!OTHERS_AWAKE && !HAS(armed, self))
#else
#define IS_QUIET (!OTHERS_AWAKE && armed == 0)
#endif

#ifdef FAULT_SLEEPS_OVER_MAIL
#define SEES_MAIL false
#else
#define SEES_MAIL HAS_MAIL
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
        :: else -> plan_watch(); is_timed = is_timed || HAS(armed, self); add(asleep, self)
        fi;
        check(unwatched, IS_WATCHED)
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
    begin_era();
#endif
    when(watcher == self, watcher = NONE);
#ifndef FAULT_NO_RELIEF
    when(watcher == NONE, best_sleeper(); watcher = other; wake_other())
#endif
}

/* cml_idle_give, of all that is ready here, to the other of two workers. */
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
        check(unwatched, IS_WATCHED)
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
            add(armed, self);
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
    :: else ->
        glance();
        if
        :: atomic { ready[self] != 0 -> pick(task, ready[self]); remove(ready[self], task) }
            when(HAS(resting, self), atomic { end_rest() });
            run_task()
        :: ready[self] == 0 ->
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

/* cml_idle_post. Beside a timer, the outside thread may never come. */
proctype outside_thread()
{
    byte other = NONE;
    if
    :: atomic { main_waits -> main_waits = false }
        atomic {
            when(inbox == 0 && searching == 0, best_sleeper());
            add(inbox, MAIN_END);
            begin_era();
            wake_other()
        }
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
        run outside_thread()
    }
    atomic { timeout; check(stuck, stopped == EVERYBODY && live == 0 && !has_closer) }
}
