/* Whatever can wait: a green thread, or an outside thread. */
#ifndef SCHED_THREAD_H
#define SCHED_THREAD_H

#include "arch/context.h"
#include "atomics/lock.h"
#include "base/list.h"
#include "os/stacks.h"

typedef struct Scheduler Scheduler;
typedef struct Worker Worker;

typedef enum {
    TASK_THREAD,
    TASK_PINNED,  /* a thread that stays on its worker */
    TASK_NEWBORN, /* a thread that has yet to start */
    TASK_OUTSIDE,
} TaskKind;

/* What ready queues and lists of threads to wake hold. */
typedef struct {
    List link;
    TaskKind kind;
} Task;

/* What changes as a thread goes from its own stack to a branch's. */
typedef struct {
    struct Branch *guard;            /* the branch whose offer the next wait will be, if any */
    struct Scope *scope;             /* the innermost */
    struct cml_custodian *custodian; /* the current one */
    char *stack;                     /* NULL on an OS thread's own */
} Strand;

/* Who woke a thread, and when, for a trace. */
typedef struct {
    cml_time at;
    uint32_t track; /* 0: no thread did */
} Waker;

typedef struct Thread {
    Task task;            /* belongs to whoever has claimed the thread, or to the queue that holds it */
    Scheduler *roams_in;  /* its scheduler, if any of that one's workers may run it unobserved; else NULL */
    Context context;      /* where it parked */
    struct Offer *chosen; /* the offer that a claimant committed, with `result`; NULL after a poke */

    Lock lock;         /* covers `waiting`, `forced`, each scope's `canceled`, and the clearing of `alert` */
    bool waiting;      /* it can be claimed */
    atomic_bool alert; /* its next wait must look at its scopes first */
    uint8_t forced;    /* shields of this strength or less no longer hold */
    uint8_t leftovers; /* what is to be done about its other offers; see wait/offer.h */
    uint32_t offer_count;
    struct Offer *offers; /* what it waits on */
    ssize_t result;
    cml_time deadline; /* of its limits; true unless `alert` is set */
    Strand strand;     /* its first field is the last that a plain wait touches, and ends the second cache line */
    cml_time noticed;  /* limits up to this instant are known to have passed */

    Scheduler *scheduler;    /* NULL for an outside thread */
    Worker *worker;          /* where it started */
    StackPool *stacks;       /* where its stack and its branches' come from */
    struct cml_group *group; /* the one that it is a member of */
    char *name;
    const char *site; /* where it was spawned */
    char *run_error;
    bool failed;
    bool is_announcing;              /* its own failure, to the run's callback */
    atomic_bool is_in_blocking_call; /* for dumps */
    Waker waker;                     /* only in an observed run; belongs to whoever has claimed the thread */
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
    const bool claimed = thread->waiting;
    thread->waiting = false;
    unlock_as(locker, &thread->lock, RANK_LEAF, biased);
    return claimed;
}

/* Has a waiting thread look again. The caller then wakes those on the list. */
INLINE void thread_poke(Locker *locker, Thread *thread, List *woken)
{
    if (thread_claim(locker, thread))
        list_append(woken, &thread->task.link);
}

enum { THREAD_LABEL_SIZE = 512 };

/* Says which thread it is, in one line. Safe in a signal handler. */
void cml_thread_label(const Thread *thread, char label[static THREAD_LABEL_SIZE]);

/* Replaces each control character by a question mark. */
void cml_make_printable(char *text);

#endif
