/* Allocates newborns and stacks, through the worker's caches. */
#ifndef SCHED_SUPPLY_H
#define SCHED_SUPPLY_H

#include "sched/scheduler.h"

/* Enough for the threads that one turn can spawn, twice over. */
enum { CACHED_NEWBORNS = 2 * CALLS_PER_TURN };

/* Returns the pool for stacks of at least this size, or NULL without memory. */
StackPool *cml_supply_pool(Scheduler *scheduler, size_t size);

/* Returns the next of the scheduler's pools, or NULL. The first is scheduler->stacks. */
StackPool *cml_supply_next_pool(Scheduler *scheduler, const StackPool *pool);

/* The slow paths of the inline functions below. For the first two, the worker may be NULL. */
Newborn *cml_supply_new_newborn(Worker *worker, StackPool *pool);
void cml_supply_free_newborn(Worker *worker, Newborn *newborn);
char *cml_supply_bind_stack(Worker *worker, Newborn *newborn);
char *cml_supply_stack(Host *host, StackPool *pool);
void cml_supply_return_stack(Host *host, StackPool *pool, char *stack);

/* Returns a worker's cached newborns and stacks to the pools. */
void cml_supply_empty_caches(Worker *worker);

/* Frees the pools at the end of a run, once the caches are empty. */
void cml_supply_free(Scheduler *scheduler);

INLINE bool is_cached_pool(const Host *host, const StackPool *pool)
{
    return pool == host->cached_pool;
}

INLINE Newborn *pop_cached_newborn(Worker *worker)
{
    Newborn *newborn = worker->cached_newborns;
    worker->cached_newborns = (Newborn *)(void *)newborn->task.link.next;
    worker->newborn_count--;
    return newborn;
}

/* Returns a newborn with a stack in reserve, or NULL. */
INLINE Newborn *newborn_make(Worker *worker, StackPool *pool)
{
    const Newborn *cached = worker->cached_newborns;
    if (likely(cached && cached->stack && cached->stacks == pool))
        return pop_cached_newborn(worker);
    return cml_supply_new_newborn(worker, pool);
}

INLINE void newborn_free(Worker *worker, Newborn *newborn)
{
    if (unlikely(worker->newborn_count == CACHED_NEWBORNS)) {
        cml_supply_free_newborn(worker, newborn);
        return;
    }
    newborn->task.link.next = (List *)(void *)worker->cached_newborns;
    worker->cached_newborns = newborn;
    worker->newborn_count++;
}

/* Returns the stack on which the newborn starts, and sets newborn->stacks to that stack's pool. */
INLINE char *newborn_bind_stack(Worker *worker, Newborn *newborn)
{
    if (likely(newborn->stacks == &worker->scheduler->stacks && worker->stack_count > 0))
        return worker->stacks[--worker->stack_count];
    return cml_supply_bind_stack(worker, newborn);
}

/* Returns a further stack for the running thread, or NULL. `pool` is the thread's `stacks` field, which the call may
 * change. */
INLINE char *stack_take(Host *host, StackPool *pool)
{
    if (likely(is_cached_pool(host, pool) && host->worker->stack_count > 0))
        return host->worker->stacks[--host->worker->stack_count];
    return cml_supply_stack(host, pool);
}

/* Caches a stack, or returns false if there is no room. No other worker can take a cached stack, so the caller may
 * still be running on the stack. */
INLINE bool stack_cache(Host *host, const StackPool *pool, char *stack)
{
    if (unlikely(!is_cached_pool(host, pool) || host->worker->stack_count == CACHED_STACKS))
        return false;
    host->worker->stacks[host->worker->stack_count++] = stack;
    return true;
}

INLINE void stack_return(Host *host, StackPool *pool, char *stack)
{
    if (!stack_cache(host, pool, stack))
        cml_supply_return_stack(host, pool, stack);
}

#endif
