/* A worker's ready threads, in four places:
 *
 * - The slot holds the thread that was woken last. It runs next, while what it was handed is still in the cache.
 * - `urgent` holds threads that a timer, a descriptor or mail has woken, first in, first out.
 * - The queue holds other woken threads, first in, first out.
 * - `fresh` holds newborns. Each turn's spawns go to its front, in their order, so a tree of threads runs depth first
 *   and needs few stacks.
 *
 * The queue and `fresh` take turns, and the two together take turns with `urgent`. Where turns are long, all of the
 * urgent threads go first. A thread that "goes behind" waits for all that was ready.
 *
 * Where only a few urgent threads are ready, they run as a wave: all of them have their turns before the threads that
 * they wake, which become urgent. A server then answers requests in bursts, and so wakes its peers less often.
 *
 * The monitor ends turns at arbitrary moments, and a heartbeat must not fall behind a thousand jobs for that. So an
 * urgent thread gets one reprieve: the first time that its turn is cut short, it stays urgent. */
#ifndef SCHED_READY_H
#define SCHED_READY_H

#include "base/random.h"
#include "sched/thread.h"

enum { MOST_HANDOFFS = 64 };

typedef struct {
    Lock lock;                  /* covers the rest; thieves read the atomic fields without it, as hints */
    Task *_Atomic slot;         /* never a pinned thread, but for an observer's decoy */
    List *last_spawned;         /* in this turn; else &fresh */
    uint32_t handoffs;          /* so many turns in a row went straight to a thread that the one before had readied */
    _Atomic uint32_t stealable; /* the tasks in the three lists, less the pinned threads */
    List queue, fresh, urgent;
    _Atomic uint32_t urgent_count; /* no pinned thread is urgent */
    uint32_t urgent_run;           /* so many urgent threads go before any other task */
    _Atomic uint32_t fresh_turns;  /* the newborns that have left `fresh` to start here */
    _Atomic uint32_t departures;   /* the other tasks that have left the three lists */
    _Atomic uint32_t pinned;       /* the pinned threads in the queue */
    bool fresh_is_next;
    bool is_in_wave;           /* the running thread makes no hand-off; the thread that it wakes joins `urgent` */
    atomic_bool serves_urgent; /* the running thread came from `urgent`, or by hand-offs from a thread that did */
} Ready;

void cml_ready_init(Locker *locker, Ready *ready);

/* The rest of ready_take, under the lock. */
Task *cml_ready_take_listed(Ready *ready);

/* Under the lock, for a thread that loses the slot while it holds a mutex. Behind a long queue the thread would keep
 * the mutex from every task there. */
void cml_ready_enqueue_near_front(Ready *ready, Task *task);

/* Moves a list of tasks to the end of the queue, or of `fresh`: there the first goes last, as it was when stolen. */
void cml_ready_append(Locker *locker, Ready *ready, List *tasks);

/* Moves a list of threads to the end of `urgent`. */
void cml_ready_append_urgent(Locker *locker, Ready *ready, List *threads);

/* Puts a task at the front of the queue. */
void cml_ready_prepend(Locker *locker, Ready *ready, Task *task);

/* For a worker whose turns are long: ends the chain of hand-offs, and lets the urgent threads go first. */
void cml_ready_rotate(Locker *locker, Ready *ready);

/* Puts the running thread behind all others. False, and nothing done, if there are none and it need not. */
bool cml_ready_go_behind(Locker *locker, Ready *ready, Task *task, bool must);

/* Puts the running thread behind the urgent threads, if it is owed a reprieve. Returns false otherwise. */
bool cml_ready_reprieve(Locker *locker, Ready *ready, Task *task);

/* Moves up to `most` listed tasks, the oldest first, to `urgent` and then to `others`. If no task is listed, moves the
 * slot's thread to `others` if asked. */
void cml_ready_steal(Locker *locker, Ready *ready, uint32_t most, bool slot_too, List *urgent, List *others);

/* Moves every task that is not pinned to `loot`, and returns how many it moved. */
uint32_t cml_ready_steal_all(Locker *locker, Ready *ready, List *loot);

/* Moves up to `most` urgent threads to `loot`, and returns how many it moved. */
uint32_t cml_ready_steal_urgent(Locker *locker, Ready *ready, uint32_t most, List *loot);

/* Takes the slot's thread, or else the oldest task that is not urgent. Returns NULL if there is neither. */
Task *cml_ready_steal_one(Locker *locker, Ready *ready);

/* Puts back a task that has been taken, and takes one at random. */
Task *cml_ready_draw(Locker *locker, Ready *ready, Task *taken, Random *random);

/* Sets the count of hand-offs, and gives what it was. */
uint32_t cml_ready_swap_handoffs(Locker *locker, Ready *ready, uint32_t handoffs);

/* Whether another worker might find a task here. */
INLINE bool ready_seems_stealable(const Ready *ready)
{
    return load_relaxed(&ready->stealable) > 0 || load_relaxed(&ready->slot);
}

/* The tasks that are in the three lists, and those that have ever left them. */
INLINE uint32_t ready_listed(const Ready *ready)
{
    return load_relaxed(&ready->stealable) + load_relaxed(&ready->pinned);
}

INLINE uint32_t ready_departures(const Ready *ready)
{
    return load_relaxed(&ready->fresh_turns) + load_relaxed(&ready->departures);
}

/* Counts a task that has joined the queue. */
INLINE void ready_count_arrival(Ready *ready, const Task *task)
{
    if (likely(task->kind != TASK_PINNED))
        step_relaxed(&ready->stealable, 1);
    else
        step_relaxed(&ready->pinned, 1);
}

INLINE void ready_enqueue(Ready *ready, Task *task)
{
    list_append(&ready->queue, &task->link);
    ready_count_arrival(ready, task);
}

/* Whether the task is a thread that holds a mutex, such as an heir. */
INLINE bool task_holds_mutex(Task *task)
{
    return unlikely(task->kind == TASK_THREAD && load_relaxed(&thread_of(&task->link)->wait.holds));
}

/* Puts a thread in the slot. True if that pushed another into the queue. */
INLINE bool ready_hand_off(Locker *locker, Ready *ready, Task *task)
{
    const bool biased = lock(locker, &ready->lock, RANK_LEAF);
    Task *displaced = load_relaxed(&ready->slot);
    store_relaxed(&ready->slot, task);
    if (unlikely(displaced) && task_holds_mutex(displaced))
        cml_ready_enqueue_near_front(ready, displaced);
    else if (unlikely(displaced))
        ready_enqueue(ready, displaced);
    unlock_as(locker, &ready->lock, RANK_LEAF, biased);
    return displaced != NULL;
}

INLINE void ready_add_newborn(Locker *locker, Ready *ready, Task *newborn)
{
    const bool biased = lock(locker, &ready->lock, RANK_LEAF);
    list_insert_after(ready->last_spawned, &newborn->link);
    ready->last_spawned = &newborn->link;
    add_relaxed(&ready->stealable, 1);
    unlock_as(locker, &ready->lock, RANK_LEAF, biased);
}

/* The task whose turn it is, or NULL. */
INLINE Task *ready_take(Locker *locker, Ready *ready)
{
    const bool biased = lock(locker, &ready->lock, RANK_LEAF);
    Task *task = load_relaxed(&ready->slot);
    if (likely(task && ready->handoffs < MOST_HANDOFFS)) {
        store_relaxed(&ready->slot, NULL);
        ready->handoffs++;
    } else {
        task = cml_ready_take_listed(ready);
    }
    ready->last_spawned = &ready->fresh;
    unlock_as(locker, &ready->lock, RANK_LEAF, biased);
    return task;
}

#endif
