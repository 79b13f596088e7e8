/* A worker keeps its ready tasks in four places:
 *
 * - The slot holds the thread that was woken last. That thread runs next, while its message is still in the cache.
 * - `urgent` holds threads that a timer, a descriptor or mail has woken, first in, first out.
 * - The queue holds other woken threads, first in, first out.
 * - `fresh` holds newborns. Each turn's spawns go to the front, in order, so a tree of threads runs depth first and
 *   needs few stacks.
 *
 * The queue and `fresh` alternate, and together they alternate with `urgent`. When turns are long, all urgent threads
 * go first. A thread that "goes behind" waits for every task that was already ready.
 *
 * When only a few urgent threads are ready, they run as a wave: they all have their turns before the threads that they
 * wake, which become urgent. A server then answers requests in bursts, and so wakes its peers less often.
 *
 * The monitor ends turns at arbitrary moments, which must not put a heartbeat behind a thousand jobs. So an urgent
 * thread gets one reprieve: the first time that its turn is cut short, the thread stays urgent. */
#ifndef SCHED_READY_H
#define SCHED_READY_H

#include "base/random.h"
#include "sched/thread.h"

/* Bounds a chain of hand-offs, so that two communicating threads cannot starve the queue. */
enum { MOST_HANDOFFS = 64 };

typedef struct {
    Lock lock;                  /* protects the other fields; thieves read the atomic fields without it, as hints */
    Task *_Atomic slot;         /* never a pinned thread, except an observer's decoy */
    List *last_spawned;         /* the latest newborn of this turn; else &fresh */
    uint32_t handoffs;          /* consecutive turns that went straight to a thread readied in the previous turn */
    _Atomic uint32_t stealable; /* the tasks in the three lists, less the pinned threads */
    List queue, fresh, urgent;
    _Atomic uint32_t urgent_count; /* no pinned thread is urgent */
    uint32_t urgent_run;           /* the number of urgent threads that run before any other task */
    _Atomic uint32_t fresh_turns;  /* the newborns that have left `fresh` to start here */
    _Atomic uint32_t departures;   /* the other tasks that have left the three lists */
    _Atomic uint32_t pinned;       /* the pinned threads in the queue */
    bool fresh_is_next;
    bool is_in_wave;           /* the running thread makes no hand-off; the thread that it wakes joins `urgent` */
    atomic_bool serves_urgent; /* the running thread came from `urgent`, or by hand-offs from a thread that did */
} Ready;

void cml_ready_init(Locker *locker, Ready *ready);

/* The slow path of ready_take. Requires the lock. */
Task *cml_ready_take_listed(Ready *ready);

/* Requeues a thread that loses the slot while it holds a mutex. At the back of a long queue, the thread would keep the
 * mutex from every task ahead. Requires the lock. */
void cml_ready_enqueue_near_front(Ready *ready, Task *task);

/* Moves threads to the end of the queue, and newborns to the end of `fresh`. The newborns are reversed, which restores
 * the order that they had before they were stolen. */
void cml_ready_append(Locker *locker, Ready *ready, List *tasks);

/* Moves a list of threads to the end of `urgent`. */
void cml_ready_append_urgent(Locker *locker, Ready *ready, List *threads);

/* Puts a task at the front of the queue. */
void cml_ready_prepend(Locker *locker, Ready *ready, Task *task);

/* For a worker whose turns are long: ends the chain of hand-offs, and lets the urgent threads go first. */
void cml_ready_rotate(Locker *locker, Ready *ready);

/* Puts the running thread behind all other tasks. If there are none and `must` is false, does nothing and returns
 * false. */
bool cml_ready_go_behind(Locker *locker, Ready *ready, Task *task, bool must);

/* Puts the running thread behind the urgent threads, if it is owed a reprieve. Returns false otherwise. */
bool cml_ready_reprieve(Locker *locker, Ready *ready, Task *task);

/* Steals up to `most` listed tasks, oldest first: urgent threads into `urgent`, and then the rest into `others`. If no
 * task is listed and `slot_too` is set, moves the slot's thread to `others`. */
void cml_ready_steal(Locker *locker, Ready *ready, uint32_t most, bool slot_too, List *urgent, List *others);

/* Moves every task that is not pinned to `loot`, and returns how many it moved. */
uint32_t cml_ready_steal_all(Locker *locker, Ready *ready, List *loot);

/* Moves up to `most` urgent threads to `loot`, and returns how many it moved. */
uint32_t cml_ready_steal_urgent(Locker *locker, Ready *ready, uint32_t most, List *loot);

/* Takes the slot's thread, or else the oldest task that is not urgent. Returns NULL if there is neither. */
Task *cml_ready_steal_one(Locker *locker, Ready *ready);

/* Takes the task if it is an unpinned thread in the slot or near the front of the queue. The pointer may be stale. */
Task *cml_ready_steal_wanted(Locker *locker, Ready *ready, const Task *wanted);

/* Puts back the task `taken`, and takes a random task instead. */
Task *cml_ready_draw(Locker *locker, Ready *ready, Task *taken, Random *random);

/* Sets the count of hand-offs, and returns the previous count. */
uint32_t cml_ready_swap_handoffs(Locker *locker, Ready *ready, uint32_t handoffs);

/* Whether another worker might find a task here. */
INLINE bool ready_seems_stealable(const Ready *ready)
{
    return load_relaxed(&ready->stealable) > 0 || load_relaxed(&ready->slot);
}

/* Returns the number of tasks in the three lists. */
INLINE uint32_t ready_listed(const Ready *ready)
{
    return load_relaxed(&ready->stealable) + load_relaxed(&ready->pinned);
}

/* Returns the number of tasks that have ever left the three lists. */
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

/* Requeues a task that has lost the slot. Requires the lock. */
INLINE void ready_enqueue_from_slot(Ready *ready, Task *task)
{
    if (task_holds_mutex(task))
        cml_ready_enqueue_near_front(ready, task);
    else
        ready_enqueue(ready, task);
}

/* Puts a thread in the slot. Returns true if that displaced another thread into the queue. */
INLINE bool ready_hand_off(Locker *locker, Ready *ready, Task *task)
{
    const bool biased = lock(locker, &ready->lock, RANK_LEAF);
    Task *displaced = load_relaxed(&ready->slot);
    store_relaxed(&ready->slot, task);
    if (unlikely(displaced))
        ready_enqueue_from_slot(ready, displaced);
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

/* Removes and returns the task that runs next, or returns NULL. */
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
