/* A run that is traced or shuffled must see every turn and every wake. It does so by way of slow paths that exist
 * anyway, so that other runs pay nothing:
 *
 * - Its workers glance at the end of each turn. The glance takes the next task aside, and leaves in the slot a decoy
 *   that looks like a thread still on its stack. So each turn begins and ends in the worker's loop.
 * - Its threads have no `roams_in`, so each wake goes by cml_wake_distant or cml_wake_all. */
#ifndef DEBUG_OBSERVER_H
#define DEBUG_OBSERVER_H

#include "debug/trace.h"
#include "sched/scheduler.h"

/* A worker's own. */
struct Observer {
    Thread decoy; /* pinned, so that no thief takes it */
    Task *aside;  /* what the decoy stands in for, and the count of hand-offs that goes with it */
    uint32_t handoffs;
    cml_fn *first_fn; /* of the thread that is about to start */
    bool shuffles, traces;
    Random random; /* apart from the host's, whose draws belong to choices */
    uint32_t turn_kinds;
    Track track;
};

/* For a worker that has yet to start. The trace file is open, if it is to trace. */
void cml_observer_init(Observer *observer, Worker *worker, bool shuffles, bool traces);

/* For a worker that has stopped. */
void cml_observer_finish(Observer *observer);

/* Makes the turn that is ending go back to the loop. */
void cml_observer_divert(Host *host);

/* These two are for the loop. The first gives the task that is to have the turn, and the second the one that is due
 * next, or NULL. */
Task *cml_observer_begin_turn(Host *host, Task *due);
Task *cml_observer_end_turn(Host *host);

/* For a claimed thread of an observed run. The caller may be any OS thread. */
void cml_observer_note_wake(const Host *host, Thread *thread);

#endif
