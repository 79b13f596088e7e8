/* A quiet run is stuck if it is isolated, or if every OS thread of the process belongs to a quiet run. To prove the
 * second case, the check notes each run's era, counts the process's OS threads, and reads the eras again. If the eras
 * are unchanged, then at the instant of the count no thread could wake another. */
#include "run/deadlock.h"

#include "debug/report.h"
#include "debug/watchdog.h"
#include "os/resources.h"
#include "sched/sleepers.h"
#include "thread/registry.h"
#include "thread/roster.h"
#include "thread/stragglers.h"

/* Counting threads takes system calls, and a run that outside threads feed is often quiet for a moment. */
#define FIRST_LOOK CML_MS(2)
#define RAREST_LOOK CML_SECONDS(1) /* bounds the delay of a report after the last outside thread has ended */

/* After each look at all runs, no run looks again for this multiple of the look's duration. */
enum { PAUSE_PER_LOOK = 4 };

static bool all_are_stuck(List *runs)
{
    LIST_FOR_EACH (link, runs)
        if (!cml_scheduler_is_quiet(&run_at(link)->scheduler, &run_at(link)->seen_era) ||
            atomic_load(&run_at(link)->is_reporting_stalls))
            return false;
    const unsigned threads = cml_process_threads();
    perturb();
    unsigned explained = cml_straggler_count();
    LIST_FOR_EACH (link, runs) {
        Run *run = run_at(link);
        explained +=
            cml_scheduler_os_threads(&run->scheduler) + cml_pool_threads(&run->pool) + atomic_load(&run->callers);
        explained += (unsigned)(run->options.dump_signal != 0) + wants_watchdog(&run->options);
        uint64_t era = 0;
        if (!cml_scheduler_is_quiet(&run->scheduler, &era) || era != run->seen_era)
            return false;
    }
    return threads == explained;
}

/* Whether a quiet run may yet be woken: by the end of a nested run, or by a spawn into a runtime that is not stopped.
 */
static bool awaits_others(const Run *run)
{
    return atomic_load(&run->nested) > 0 || (run->is_runtime && !load_relaxed(&run->is_ending));
}

/* One look serves every run, and takes longer the more runs there are. Without pauses, a thousand quiet runs would keep
 * the registry locked. A run that is refused a look asks again later. */
static bool look_unless_pausing(List *runs)
{
    static cml_time pause_ends; /* the registry's mutex protects this */
    const cml_time began = clock_now();
    if (began < pause_ends)
        return false;
    const bool are_stuck = all_are_stuck(runs);
    const cml_time now = clock_now();
    pause_ends = now + MIN_OF(PAUSE_PER_LOOK * (now - began), RAREST_LOOK);
    return are_stuck;
}

typedef struct {
    Shield strength;
    List *woken;
    bool helps; /* some thread had not yet been forced with this strength */
} Force;

static void force_one(Host *host, Green *green, void *arg)
{
    Force *force = arg;
    force->helps |= green->thread.wait.forced < force->strength;
    cml_scope_force(host, &green->thread, force->strength, force->woken);
}

/* Cancels the run's threads. If that does not end them, later calls break their shields, the weakest first. */
static void break_up(Host *host, List *runs, Run *run, List *woken)
{
    if (awaits_others(run))
        return;
    if (!load_relaxed(&run->is_ending)) {
        run->is_deadlocked = true;
        run->report = cml_report_deadlock(host, runs, run);
        cml_cancel_all(host, run, woken);
        return;
    }
    Force force = {SHIELD_PLAIN, woken, false};
    cml_each_thread(host, run, force_one, &force);
    if (!force.helps) {
        force.strength = SHIELD_JOIN;
        cml_each_thread(host, run, force_one, &force);
    }
}

cml_time cml_deadlock_check(Run *run, cml_time quiet_since)
{
    /* The innermost run looks on behalf of its callers, and its end makes this run busy again. If each of n nested runs
     * looked at all of the others, they would keep the registry locked, and no further run could start or end. */
    if (awaits_others(run))
        return CML_FOREVER;
    const cml_time now = clock_now();
    const cml_time again = now + MIN_OF(MAX_OF(2 * (now - quiet_since), FIRST_LOOK), RAREST_LOOK);
    if (!run->options.isolated && now - quiet_since < FIRST_LOOK)
        return again;

    Host *host = this_host();
    List woken;
    list_init(&woken);
    List *runs = cml_registry_lock();
    if (run->options.isolated) {
        if (cml_scheduler_is_quiet(&run->scheduler, &run->seen_era))
            break_up(host, runs, run, &woken);
    } else if (look_unless_pausing(runs)) {
        /* No thread is woken until all runs have been reported, since one run's clean-up could unblock another run. */
        LIST_FOR_EACH (link, runs)
            break_up(host, runs, run_at(link), &woken);
    }
    while (!list_is_empty(&woken))
        cml_sleepers_post(thread_of(list_pop(&woken))); /* ends the quiet before another run can look */
    cml_registry_unlock();
    return again;
}
