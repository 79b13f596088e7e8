/* Whatever can wait: a green thread, or an outside thread. */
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

/* What ready queues and lists of threads to wake hold. */
typedef struct {
    List link;
    TaskKind kind;
    bool was_reprieved; /* since the thread last became urgent; see ready.h. A ready queue's lock covers this. */
    bool waiting;       /* of a thread: it can be claimed. The thread's lock covers this. */
    uint8_t
        detours; /* the thread's lock covers this while `waiting` is set; else it belongs to whoever runs the task */
    uint16_t sightings; /* by sweeps, under the thread's lock */
} Task;

/* All that a plain wait touches lies in the first two cache lines. */
typedef struct Thread {
    Task task;           /* its link belongs to whoever has claimed the thread, or to the queue that holds it */
    Scheduler *roams_in; /* its scheduler, if any of that scheduler's workers may run it unobserved; else NULL */
    Context context;     /* where it parked */
    Lock lock;           /* covers task.waiting, and what WaitPart says */
    WaitPart wait;

    Scheduler *scheduler; /* NULL for an outside thread */
    Worker *worker;       /* where it started */
    StackPool *stacks;    /* where its stack and its branches' stacks come from */
    MovableGuard *guards; /* of those stacks; has a value only while `stacks` is an annex */
    char *name;
    const char *site; /* where it was spawned */
    LifePart life;
    Waker waker; /* only in an observed run; belongs to whoever has claimed the thread */
    IF_THREAD_SANITIZER(void *fiber;)
} Thread;

INLINE Thread *thread_of(List *link)
{
    return CONTAINER_OF(link, Thread, task.link);
}

/* Ends a thread's wait, unless somebody else has. After true, the caller must wake it, once. */
INLINE bool thread_claim(Locker *locker, Thread *thread)
{
    const bool biased = lock(locker, &thread->lock, RANK_LEAF);
    const bool claimed = thread->task.waiting;
    thread->task.waiting = false;
    unlock_as(locker, &thread->lock, RANK_LEAF, biased);
    return claimed;
}

/* As thread_claim, but returns false too if the thread's lock is not biased to the caller. */
INLINE bool thread_claim_biased(Locker *locker, Thread *thread)
{
    if (!lock_biased(locker, &thread->lock, RANK_LEAF))
        return false;
    const bool claimed = thread->task.waiting;
    thread->task.waiting = false;
    unlock_biased(locker, RANK_LEAF);
    return likely(claimed);
}

/* Has a waiting thread look again. The caller then wakes those on the list. */
INLINE void thread_poke(Locker *locker, Thread *thread, List *woken)
{
    if (thread_claim(locker, thread))
        list_append(woken, &thread->task.link);
}

/* For a thread that is ending. */
INLINE void thread_abandon_holds(struct Host *host, Thread *thread)
{
    const Hold *first = load_relaxed(&thread->wait.holds);
    if (unlikely(first))
        first->abandon_all(host, thread);
}

enum { THREAD_LABEL_SIZE = 512 };

/* Says which thread it is, in one line. Safe in a signal handler. */
void cml_thread_label(const Thread *thread, char label[static THREAD_LABEL_SIZE]);

/* Replaces each control character by a question mark. */
void cml_make_printable(char *text);

#endif
