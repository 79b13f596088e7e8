/* The record of anything that can wait: a green thread, or an outside thread. */
#ifndef SCHED_THREAD_H
#define SCHED_THREAD_H

#include "arch/context.h"
#include "atomics/lock.h"
#include "base/list.h"
#include "debug/part.h"
#include "os/stacks.h"
#include "thread/part.h"
#include "wait/part.h"

typedef struct Scheduler Scheduler;
typedef struct Worker Worker;

typedef enum __attribute__((packed)) {
    TASK_THREAD,
    TASK_PINNED,  /* a thread that stays on its worker */
    TASK_NEWBORN, /* a thread that has yet to start */
    TASK_OUTSIDE,
    TASK_LOOKOUT, /* never runs; see wait/lookout.h */
} TaskKind;

/* Reasons for which a worker cannot switch straight to a task. */
enum {
    DETOUR_NEWBORN = 1,
    DETOUR_GUARDS = 2,  /* see movable.h */
    DETOUR_MARKED = 4,  /* see thread/sweep.h */
    DETOUR_SETTLED = 8, /* likewise */
};

/* An entry in a ready queue, or in a list of threads to wake. */
typedef struct {
    List link;
    TaskKind kind;
    bool was_reprieved; /* since the thread last became urgent; see ready.h. A ready queue's lock protects it. */
    bool waiting;       /* the thread can be claimed. The thread's lock protects this flag. */
    /* The thread's lock protects `detours` while `waiting` is set; otherwise it belongs to whoever runs the task. */
    uint8_t detours;
    uint16_t sightings; /* how many sweeps have seen the thread; under the thread's lock */
} Task;

/* A plain wait touches only the first two cache lines. */
typedef struct Thread {
    Task task;           /* its link belongs to whoever has claimed the thread, or to the queue that holds it */
    Scheduler *roams_in; /* `scheduler`, unless the thread is pinned or observed; else NULL */
    Context context;     /* where the thread parked */
    Lock lock;           /* protects task.waiting, and the fields that WaitPart names */
    WaitPart wait;

    Scheduler *scheduler; /* NULL for an outside thread */
    Worker *worker;       /* where the thread started */
    StackPool *stacks;    /* the pool for the thread's stack and its branches' stacks */
    MovableGuard *guards; /* of those stacks; valid only while `stacks` is an annex */
    char *name;
    const char *site; /* where the thread was spawned */
    LifePart life;
    Waker waker; /* only in an observed run; belongs to whoever has claimed the thread */
    IF_THREAD_SANITIZER(void *fiber;)
} Thread;

INLINE Thread *thread_of(List *link)
{
    return CONTAINER_OF(link, Thread, task.link);
}

/* Ends a thread's wait, unless another claimant already has. If the result is true, the caller must wake the thread
 * exactly once. */
INLINE bool thread_claim(Locker *locker, Thread *thread)
{
    const bool biased = lock(locker, &thread->lock, RANK_LEAF);
    const bool claimed = thread->task.waiting;
    thread->task.waiting = false;
    unlock_as(locker, &thread->lock, RANK_LEAF, biased);
    return claimed;
}

/* Like thread_claim, but also returns false if the thread's lock is not biased to the caller. */
INLINE bool thread_claim_biased(Locker *locker, Thread *thread)
{
    if (!lock_biased(locker, &thread->lock, RANK_LEAF))
        return false;
    const bool claimed = thread->task.waiting;
    thread->task.waiting = false;
    unlock_biased(locker, RANK_LEAF);
    return likely(claimed);
}

/* Makes a waiting thread check its events again. The caller must then wake the threads in `woken`. */
INLINE void thread_poke(Locker *locker, Thread *thread, List *woken)
{
    if (thread_claim(locker, thread))
        list_append(woken, &thread->task.link);
}

/* Abandons the mutexes that an ending thread still holds. */
INLINE void thread_abandon_holds(struct Host *host, Thread *thread)
{
    const Hold *first = load_relaxed(&thread->wait.holds);
    if (unlikely(first))
        first->abandon_all(host, thread);
}

enum { THREAD_LABEL_SIZE = 512 };

/* Writes a one-line description of the thread. Safe in a signal handler. */
void cml_thread_label(const Thread *thread, char label[static THREAD_LABEL_SIZE]);

/* Replaces each control character by a question mark. */
void cml_make_printable(char *text);

#endif
