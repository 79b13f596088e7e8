/* Giving up the worker. A thread that stops switches straight to the next thread. The worker's own loop runs only when
 * there is no thread to switch to. */
#ifndef SCHED_PARK_H
#define SCHED_PARK_H

#include "base/exceptions.h"
#include "sched/glance.h"

/* The slow path of park_green, for a thread with C++ exceptions in flight. */
void cml_park_with_exceptions(Host *host);

/* Returns the context to switch to for a task that cannot be resumed directly, or for no task. */
Context *cml_worker_prepare(Host *host, Task *task);

/* Puts the caller behind the worker's other ready threads, and begins a new turn. An urgent thread whose turn the
 * monitor has cut short may get a reprieve instead. */
void cml_give_way(Host *host, bool is_cut_short);

/* Ends the running thread, and gives its stack to the worker. Returns the context to which the caller must switch at
 * once. A call that never returned would make the processor mispredict every return of the next thread. */
Context *cml_thread_exit(Host *host, StackPool *pool, char *stack);

/* Parks an outside thread. Returns false if the deadline passed first; the thread may still be woken afterwards. */
bool cml_park_outside(Host *host, cml_time deadline);

INLINE Context *enter_thread(Host *host, Thread *thread)
{
    host->current = thread;
    IF_THREAD_SANITIZER(fiber_enter(thread->fiber));
    return &thread->context;
}

/* Begins the next turn, which the caller has counted. Returns the task to run, or NULL. */
INLINE Task *begin_next_turn(Host *host)
{
    perturb();
    Task *task = ready_take(&host->locker, &host->worker->ready);
    host_begin_turn(host);
    return task;
}

INLINE Context *enter_task(Host *host, Task *task)
{
    if (likely(task && !task->detours && context_is_saved(&thread_of(&task->link)->context)))
        return enter_thread(host, thread_of(&task->link));
    return cml_worker_prepare(host, task);
}

INLINE Context *next_context(Host *host)
{
    return enter_task(host, begin_next_turn(host));
}

/* Parks a green thread. Returns once the thread has been woken, perhaps on another host. */
INLINE void park_green(Host *host, Thread *self)
{
    perturb();
    if (unlikely(worker_count_switch(host->worker))) {
        if (worker_must_glance(host->worker))
            cml_worker_glance_at_switch(host);
        if (exceptions_are_in_flight(host->exceptions)) {
            cml_park_with_exceptions(host);
            return;
        }
    }
    context_switch(&self->context, next_context(host));
}

#endif
