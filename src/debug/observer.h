/* The observer sees every turn and every wake of a run that is traced or shuffled. It uses slow paths that exist
 * anyway, so that other runs pay nothing:
 *
 * - The run's workers glance at the end of each turn. The glance takes the next task aside, and leaves in the slot a
 * decoy that looks like a thread still on its stack. So each turn begins and ends in the worker's loop.
 * - The run's threads have no `roams_in`, so each wake goes by cml_wake_distant or cml_wake_all. */
#ifndef DEBUG_OBSERVER_H
#define DEBUG_OBSERVER_H

#include "debug/trace.h"
#include "sched/scheduler.h"

/* The state of one observed worker, which only that worker touches. */
struct Observer {
    Thread decoy; /* pinned, so that no thief takes the decoy */
    Task *aside;  /* the task that the decoy stands in for, and that task's count of hand-offs */
    uint32_t handoffs;
    cml_fn *first_fn; /* of the thread that is about to start */
    bool shuffles, traces;
    Random random;       /* separate from the host's generator, whose draws belong to choices */
    uint32_t turn_kinds; /* how many of the turn lengths in observer.c the worker draws from */
    Track track;
};

extern HIDDEN const ObserverHooks cml_observer_hooks;

#endif
