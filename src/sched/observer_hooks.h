/* What the scheduler calls in a run that is traced or shuffled. debug/observer.h explains the arrangement. */
#ifndef SCHED_OBSERVER_HOOKS_H
#define SCHED_OBSERVER_HOOKS_H

#include "sched/host.h"

typedef struct Observer Observer;

typedef struct {
    /* Returns the observer for a worker that has yet to start, or NULL without memory. */
    Observer *(*create)(Worker *worker);
    /* Frees the observer of a worker that has stopped. */
    void (*destroy)(Observer *observer);
    /* Makes the turn that is ending go back to the worker's loop. */
    void (*divert)(Host *host);
    /* For the loop: returns the task to run in place of `due`. */
    Task *(*begin_turn)(Host *host, Task *due);
    /* For the loop: returns the task that is due next, or NULL. */
    Task *(*end_turn)(Host *host);
    /* Notes that the caller, which may be any OS thread, wakes a claimed thread. */
    void (*note_wake)(const Host *host, Thread *thread);
} ObserverHooks;

#endif
