#include "sched/wake.h"

#include "os/futex.h"

static void wake_outside(Thread *thread)
{
    _Atomic uint32_t *state = &CONTAINER_OF(thread, Host, outside)->wake_state;
    if (atomic_exchange_explicit(state, OUTSIDE_WOKEN, memory_order_release) == OUTSIDE_ASLEEP)
        futex_wake(state);
}

static bool runs_here(const Host *host, const Thread *thread)
{
    return host->worker &&
           (thread->task.kind == TASK_PINNED ? thread->worker == host->worker : thread->scheduler == host->scheduler);
}

INLINE void note_wake(const Host *host, Thread *thread)
{
    if (!thread->roams_in && thread->worker && unlikely(thread->worker->observer))
        thread->scheduler->observer_hooks->note_wake(host, thread);
}

void cml_wake_distant(Host *host, Thread *thread)
{
    note_wake(host, thread);
    if (thread->task.kind == TASK_OUTSIDE) {
        wake_outside(thread);
    } else if (!runs_here(host, thread)) {
        race_ignore_begin(); /* the program need not have ordered the caller after the start of that run */
        cml_sleepers_post(thread);
        race_ignore_end();
    } else if (thread->task.kind == TASK_PINNED) {
        lock(&host->locker, &host->worker->ready.lock, RANK_LEAF);
        ready_enqueue(&host->worker->ready, &thread->task);
        unlock(&host->locker, &host->worker->ready.lock, RANK_LEAF);
    } else {
        hand_off(host, thread);
        if (load_relaxed(&host->worker->nudging) >= NUDGE_ALWAYS)
            cml_sleepers_nudge(host->worker);
        else
            store_relaxed(&host->hands_off_in, host->scheduler);
    }
}

/* Wakes the threads that cannot run on the caller's worker, and moves the others to `local`. */
static void wake_distant_ones(Host *host, List *threads, List *local)
{
    list_init(local);
    while (!list_is_empty(threads)) {
        Thread *thread = thread_of(list_pop(threads));
        if (likely(thread->roams_in && thread->roams_in == host->scheduler)) {
            list_append(local, &thread->task.link);
        } else if (runs_here(host, thread)) {
            note_wake(host, thread);
            list_append(local, &thread->task.link);
        } else {
            cml_wake_distant(host, thread);
        }
    }
}

void cml_wake_all(Host *host, List *threads)
{
    if (threads->next == threads->previous) {
        wake(host, thread_of(list_pop(threads)));
        return;
    }
    List local;
    wake_distant_ones(host, threads, &local);
    if (!list_is_empty(&local)) {
        cml_ready_append(&host->locker, &host->worker->ready, &local);
        note_stealable(host->worker);
    }
}

void cml_wake_urgent(Host *host, List *threads)
{
    List local;
    wake_distant_ones(host, threads, &local);
    if (!list_is_empty(&local))
        cml_ready_append_urgent(&host->locker, &host->worker->ready, &local);
}

void cml_wake_timers(Host *host, Wheel *wheel)
{
    List woken;
    list_init(&woken);
    cml_wheel_serve(&host->locker, wheel, &woken);
    cml_wake_urgent(host, &woken);
}
