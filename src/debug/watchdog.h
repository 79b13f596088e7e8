/* The watchdog: the OS thread that finds threads which have held their workers for too long, and calls on_stall.
 *
 * The watchdog reads the counts that workers keep anyway, several times in each stall_time. It shares nothing with the
 * monitor, so a callback that blocks holds up no scheduling, and a run without a monitor is watched all the same. While
 * every worker sleeps the watchdog sleeps too, until the first worker to find a task rouses it. */
#ifndef DEBUG_WATCHDOG_H
#define DEBUG_WATCHDOG_H

#include <signal.h>

#include "thread/run_state.h"
#include "wait/scope.h"

typedef struct Stretch Stretch;

typedef struct {
    Run *run;               /* NULL if the run has no watchdog; constant, as are the next three */
    cml_time limit;         /* the length from which a stretch is a stall */
    sigset_t programs_mask; /* the signal mask of the OS thread that started the run */
    pthread_t os_thread;
    Stretch *stretches;     /* by the worker's number; the watchdog's own */
    Scope scope;            /* around the callbacks; the end of the run cancels it */
    Thread *_Atomic thread; /* whose scope that is; set by a release, which pairs with the acquire in the stop */
    atomic_bool is_stopping;
} Watchdog;

INLINE bool wants_watchdog(const cml_options *options)
{
    return options->stall_time > 0 || options->on_stall;
}

/* Does nothing unless the run's options want a watchdog. Returns 0 or -errno. */
int cml_watchdog_start(Watchdog *watchdog, Run *run);

/* Ends the OS thread, once the run's threads have ended. Waits for a callback that is running. */
void cml_watchdog_stop(Watchdog *watchdog);

#endif
