/* The threads of a run that have started and not ended. Each worker lists the threads that started on it. */
#ifndef THREAD_ROSTER_H
#define THREAD_ROSTER_H

#include "thread/group.h"
#include "thread/run_state.h"

/* Lies in the thread's first frame. */
typedef struct {
    Thread thread;
    Scope scope; /* the thread's outermost scope */
    List roster_link;
    Member member;
    cml_custodian *custodian; /* the custodian that the thread has a use of, if any */
    void *heap_copy;
} Green;

typedef void ThreadVisitor(Host *host, Green *green, void *arg);

/* Calls visit for each thread that has started and not ended, under a lock of RANK_SOURCE. */
void cml_each_thread(Host *host, Run *run, ThreadVisitor *visit, void *arg);

/* As cml_each_thread, but skips the threads that have been parked for some seconds; see sweep.h. */
void cml_each_unsettled_thread(Host *host, Run *run, ThreadVisitor *visit, void *arg);

/* Cancels every thread, and any that starts later. A thread that is part of a call is left to the thread that made the
 * call. The caller then wakes the threads on the list. */
void cml_cancel_all(Host *host, Run *run, List *woken);

#endif
