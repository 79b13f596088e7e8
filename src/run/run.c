/* A run ends in three steps. When main returns or the run is deadlocked, every thread is canceled. Once no thread is
 * left, a final thread shuts the root custodian down. Once no thread is left again, the workers stop. */
#include "run/run.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/options.h"
#include "debug/dumper.h"
#include "debug/observer.h"
#include "debug/trace.h"
#include "debug/watchdog.h"
#include "run/deadlock.h"
#include "run/environment.h"
#include "run/error.h"
#include "sched/sleepers.h"
#include "thread/custodian.h"
#include "thread/registry.h"
#include "thread/spawn.h"
#include "thread/stragglers.h"
#include "thread/sweep.h"

enum { LONGEST_LINE = 2048 };

typedef struct {
    const cml_options *options;
    const char *line;
} Announcement;

static int announce(void *arg)
{
    const Announcement *announcement = arg;
    announcement->options->on_failure(announcement->line, announcement->options->on_failure_arg);
    return CML_OK;
}

static void on_failure(Thread *thread, const char *words)
{
    Run *run = run_of(thread->scheduler);
    char label[THREAD_LABEL_SIZE];
    char line[LONGEST_LINE];
    cml_thread_label(thread, label);
    (void)snprintf(line, sizeof line, "%s failed: %s", label, words);
    for (char *at = line; *at != '\0'; at++)
        if ((unsigned char)*at < ' ')
            *at = ' ';
    if (!atomic_exchange(&run->has_failed, true))
        run->failure = strdup(line);

    /* If the callback itself fails, that failure is only printed. */
    if (run->options.on_failure && !thread->life.is_announcing) {
        thread->life.is_announcing = true;
        cml_call_aside(SHIELD_PLAIN, announce, &(Announcement){&run->options, line});
        thread->life.is_announcing = false;
    } else {
        (void)fprintf(stderr, "libcml: %s\n", line);
    }
}

static void begin_ending(Scope *scope)
{
    (void)scope;
    Host *host = this_host();
    List woken;
    list_init(&woken);
    cml_cancel_all(host, run_of(host->scheduler), &woken);
    wake_all(host, &woken);
}

static int run_main(void *arg)
{
    Run *run = arg;
    Thread *self = this_thread();
    Scope scope = {.deadline = CML_FOREVER, .unwind = begin_ending};
    scope_push(self, &scope);
    run->main_result = run->main(run->main_arg);
    scope_pop(self, &scope);
    begin_ending(&scope);
    return CML_OK;
}

static int shut_root_down(void *arg)
{
    Run *run = arg;
    race_acquire(&run->scheduler);
    cml_custodian_shutdown(run->root);
    return CML_OK;
}

static cml_time on_quiet(Scheduler *scheduler, int64_t live_threads, cml_time quiet_since)
{
    Run *run = run_of(scheduler);
    if (live_threads > 0)
        return cml_deadlock_check(run, quiet_since);
    if (run->closer) {
        Newborn *closer = run->closer;
        run->closer = NULL;
        store_relaxed(&scheduler->awaits_lingerers, true);
        run->uncounted = NULL; /* the closer takes over the run's use of the root custodian */
        newborn_schedule(this_host(), closer);
    } else {
        cml_registry_remove(run);
        cml_scheduler_stop(scheduler);
    }
    return CML_FOREVER;
}

static const SchedulerHooks hooks = {cml_thread_entry, on_quiet, on_failure, cml_sweep_step, cml_sweep_unsettle};

/* The OS threads that the debugging options ask for. */
typedef struct {
    Dumper dumper;
    Watchdog watchdog;
} Aids;

static int start_aids(Aids *aids, Run *run)
{
    CML_TRY(cml_dumper_start(&aids->dumper, run->options.dump_signal));
    const int status = cml_watchdog_start(&aids->watchdog, run);
    if (status != CML_OK)
        cml_dumper_stop(&aids->dumper);
    return status;
}

static void stop_aids(Aids *aids)
{
    cml_watchdog_stop(&aids->watchdog);
    cml_dumper_stop(&aids->dumper);
}

int cml_run_perform(Run *run)
{
    const bool is_observed = run->is_traced || run->options.shuffled;
    CML_TRY(cml_scheduler_start(&run->scheduler, &hooks, is_observed ? &cml_observer_hooks : NULL, &run->options));
    Host *host = this_host();
    cml_custodian_shard(run->root, run->scheduler.worker_count);
    cml_pool_init(&run->pool, run->options.blocking_threads);
    Aids aids;
    Newborn *first = cml_newborn_for(host, "main", run_main, run);
    run->closer = first ? cml_newborn_for(host, "shutdown of the root custodian", shut_root_down, run) : NULL;
    const int status = run->closer ? start_aids(&aids, run) : -ENOMEM;
    if (status == CML_OK) {
        first->group = run->main_group;
        group_admit(host, run->main_group);

        cml_registry_add(run);
        newborn_schedule(host, first);
        host_note_wait(host, true);
        cml_scheduler_work(&run->scheduler);
        host_note_wait(host, false);
        stop_aids(&aids);
    } else {
        cml_newborn_discard(host, run->closer);
        cml_newborn_discard(host, first);
    }
    race_acquire(&run->scheduler); /* every thread has ended */
    cml_pool_finish(&run->pool);
    cml_stragglers_join();
    cml_scheduler_finish(&run->scheduler);
    return status;
}

int cml_run_configure(Run *run, const cml_options *options, size_t options_size)
{
    cml_run_error_set(NULL);
    if (!run->main || !read_options(&run->options, sizeof run->options, options, options_size) ||
        run->options.workers > MOST_WORKERS || run->options.spare_workers > MOST_WORKERS ||
        run->options.stack_size > LARGEST_STACK_SIZE || run->options.stall_time < 0)
        return -EINVAL;
    return cml_environment_fill(&run->options);
}

int cml_run_furnish(Run *run, cml_custodian *parent)
{
    CML_TRY(cml_environment_open_trace(&run->is_traced));
    run->main_group = cml_group_make(CML_INDEPENDENT);
    run->root = run->uncounted = run->main_group ? cml_custodian_make(parent) : NULL;
    return run->root ? CML_OK : -ENOMEM;
}

int cml_run_conclude(Run *run, int status)
{
    if (status == CML_OK)
        cml_release(run->root);
    else if (run->root)
        cml_custodian_end(run->root);
    cml_release(run->main_group);
    if (run->is_traced)
        cml_trace_close();
    if (status != CML_OK)
        return status;
    if (atomic_load(&run->has_failed)) {
        free(run->report);
        cml_run_error_set(run->failure);
        return CML_FAILED;
    }
    cml_run_error_set(run->report);
    return run->is_deadlocked ? CML_DEADLOCK : run->main_result;
}

Run *cml_run_of_caller(void)
{
    const Host *host = this_host();
    if (host->scheduler || host->watches)
        return run_of(host->scheduler ? host->scheduler : host->watches);
    Pool *pool = cml_pool_of(host);
    return pool ? CONTAINER_OF(pool, Run, pool) : NULL;
}
