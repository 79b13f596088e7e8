#include "debug/watchdog.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "os/futex.h"
#include "os/threads.h"
#include "sched/wake.h"
#include "thread/roster.h"

#define DEFAULT_LIMIT CML_MS(100)   /* about the shortest pause that a person notices */
#define SHORTEST_PERIOD CML_US(250) /* keeps the cost of a tiny limit to a few percent of a core */

/* The first look at a stretch and the last may each be a period late, so a stall is found within 1.25 limits. */
enum { LOOKS_PER_LIMIT = 8 };

/* Two equal marks show that one thread had the worker all the time between them, and offered it to nobody. */
typedef struct {
    const Thread *thread; /* NULL if there is none. The thread may have ended, so only compare the address. */
    uint64_t turns;
    cml_time busy_word; /* changes with each rest */
} Mark;

typedef enum { STRETCH_SHORT, STRETCH_TOO_LONG, STRETCH_NAMED, STRETCH_REPORTED } StretchStage;

/* The time for which one thread has been seen to hold one worker. */
struct Stretch {
    const Worker *worker;
    Mark mark;
    cml_time since;
    StretchStage stage;
    /* These are set when the thread is named. */
    cml_time length;
    pid_t os_thread_id;
    char label[THREAD_LABEL_SIZE];
};

/* The stretches of the workers that a look has found. */
typedef struct {
    Stretch *stretches;
    unsigned count;
} Crew;

static Mark mark_of(const Worker *worker)
{
    const Host *host = load_acquire(&worker->host);
    const cml_time busy_word = load_relaxed(&worker->busy_meter);
    if (!host || busy_word >= 0)
        return (Mark){0};
    /* The worker writes `current` as a plain field, since every call reads it. A stale value only delays a report. */
    const Thread *thread = __atomic_load_n(&host->current, __ATOMIC_RELAXED);
    return (Mark){thread, load_relaxed(&worker->switches) + load_relaxed(&worker->turns_given), busy_word};
}

static bool goes_on(const Stretch *stretch, Mark mark)
{
    return mark.thread && mark.thread == stretch->mark.thread && mark.turns == stretch->mark.turns &&
           mark.busy_word == stretch->mark.busy_word;
}

/* Returns true if the worker's stretch has become too long, and is yet to be reported. The clock is read before the
 * last mark and after the first, so a stretch never seems longer than it is. */
static bool follow(const Watchdog *watchdog, const Worker *worker)
{
    Stretch *stretch = &watchdog->stretches[worker->number];
    const cml_time now = clock_now();
    const Mark mark = mark_of(worker);
    if (!goes_on(stretch, mark)) {
        stretch->worker = worker;
        stretch->mark = mark;
        stretch->since = clock_now();
        stretch->stage = STRETCH_SHORT;
    } else if (stretch->stage == STRETCH_SHORT && now - stretch->since >= watchdog->limit) {
        stretch->stage = STRETCH_TOO_LONG;
    }
    return stretch->stage == STRETCH_TOO_LONG;
}

/* Only a thread that is found on a roster is safe to read, since the roster's lock keeps the thread from ending. */
static void name_if_stalled(Host *host, Green *green, void *arg)
{
    (void)host;
    const Crew *crew = arg;
    if (context_is_saved(&green->thread.context))
        return;
    const cml_time now = clock_now();
    for (Stretch *stretch = crew->stretches; stretch < crew->stretches + crew->count; stretch++) {
        if (stretch->stage != STRETCH_TOO_LONG || stretch->mark.thread != &green->thread ||
            !goes_on(stretch, mark_of(stretch->worker)))
            continue;
        stretch->stage = STRETCH_NAMED;
        stretch->length = now - stretch->since;
        stretch->os_thread_id = load_relaxed(&stretch->worker->os_thread_id);
        cml_thread_label(&green->thread, stretch->label);
    }
}

/* The callback is the program's code, so its faults, raises and children get the program's signal mask. A handler may
 * wake a thread, and therefore runs here only while `is_reporting_stalls` is set. */
static void call_back(const Watchdog *watchdog, const char *line)
{
    const cml_options *options = &watchdog->run->options;
    sigset_t own;
    pthread_sigmask(SIG_SETMASK, &watchdog->programs_mask, &own);
    options->on_stall(line, options->on_stall_arg);
    pthread_sigmask(SIG_SETMASK, &own, NULL);
}

static void report(const Watchdog *watchdog, const Stretch *stretch)
{
    char line[THREAD_LABEL_SIZE + 128];
    (void)snprintf(line, sizeof line, "%s has held its worker for %" PRId64 " ms, on OS thread %d", stretch->label,
                   stretch->length / CML_MS(1), stretch->os_thread_id);
    if (watchdog->run->options.on_stall)
        call_back(watchdog, line);
    else
        (void)fprintf(stderr, "libcml: %s\n", line);
}

/* The flag is set before any thread is found to be still stalled. So a run that is quiet while the flag is clear has no
 * callback to come, which might wake a thread. */
static void report_stalls(const Watchdog *watchdog, Crew *crew)
{
    Run *run = watchdog->run;
    atomic_store(&run->is_reporting_stalls, true);
    cml_each_unsettled_thread(this_host(), run, name_if_stalled, crew);
    for (Stretch *stretch = crew->stretches; stretch < crew->stretches + crew->count; stretch++) {
        if (stretch->stage == STRETCH_NAMED)
            report(watchdog, stretch);
        if (stretch->stage != STRETCH_SHORT)
            stretch->stage = STRETCH_REPORTED;
    }
    atomic_store(&run->is_reporting_stalls, false);
}

/* Returns false if every worker sleeps. The first worker to find a task will then ring the bell. */
static bool look(const Watchdog *watchdog)
{
    Scheduler *scheduler = &watchdog->run->scheduler;
    bool sees_stall = false;
    pthread_mutex_lock(&scheduler->mutex);
    const bool is_busy = load_relaxed(&scheduler->awake) > 0;
    store_relaxed(&scheduler->watchdog_is_dormant, !is_busy);
    Crew crew = {watchdog->stretches, scheduler->crew_size};
    for (unsigned i = 0; i < load_relaxed(&scheduler->on_duty); i++)
        sees_stall |= follow(watchdog, crew_member(scheduler, i));
    pthread_mutex_unlock(&scheduler->mutex);
    if (sees_stall)
        report_stalls(watchdog, &crew);
    return is_busy;
}

static void *watch(void *arg)
{
    Watchdog *watchdog = arg;
    Scheduler *scheduler = &watchdog->run->scheduler;
    const cml_time period = MAX_OF(watchdog->limit / LOOKS_PER_LIMIT, SHORTEST_PERIOD);
    cml_os_thread_name("cml-watchdog");
    Host *host = this_host();
    host->watches = scheduler;
    scope_push(&host->outside, &watchdog->scope);
    store_release(&watchdog->thread, &host->outside);
    for (;;) {
        const uint32_t bell = atomic_load(&scheduler->watchdog_bell);
        if (atomic_load(&watchdog->is_stopping))
            break;
        const cml_time until = look(watchdog) ? clock_now() + period : CML_FOREVER;
        futex_wait(&scheduler->watchdog_bell, bell, until);
    }
    scope_pop(&host->outside, &watchdog->scope);
    host->watches = NULL;
    return NULL;
}

int cml_watchdog_start(Watchdog *watchdog, Run *run)
{
    *watchdog = (Watchdog){0};
    if (!wants_watchdog(&run->options))
        return CML_OK;
    *watchdog = (Watchdog){
        .run = run,
        .limit = run->options.stall_time > 0 ? run->options.stall_time : DEFAULT_LIMIT,
        .stretches = calloc(run->scheduler.worker_count + run->scheduler.most_spares, sizeof(Stretch)),
        .scope.deadline = CML_FOREVER,
    };
    pthread_sigmask(SIG_SETMASK, NULL, &watchdog->programs_mask);
    const int status = watchdog->stretches ? cml_os_thread_start_deaf(&watchdog->os_thread, watch, watchdog) : -ENOMEM;
    if (status != CML_OK) {
        free(watchdog->stretches);
        watchdog->run = NULL;
    }
    return status;
}

/* A callback may be waiting for one of the run's threads, and those have all ended. */
static void cancel_callback(Watchdog *watchdog)
{
    Thread *thread = load_acquire(&watchdog->thread);
    if (!thread)
        return;
    Host *host = this_host();
    List woken;
    list_init(&woken);
    cml_scope_cancel(host, thread, &watchdog->scope, &woken);
    wake_all(host, &woken);
}

void cml_watchdog_stop(Watchdog *watchdog)
{
    if (!watchdog->run)
        return;
    cancel_callback(watchdog);
    atomic_store(&watchdog->is_stopping, true);
    cml_sleepers_rouse_watchdog(&watchdog->run->scheduler);
    pthread_join(watchdog->os_thread, NULL);
    free(watchdog->stretches);
}
