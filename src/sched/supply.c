#include "sched/supply.h"

#include "base/memory.h"
#include "os/clock.h"
#include "sched/movable.h"
#include "sched/overflow.h"
#include "sched/signal_stack.h"
#include "sched/upkeep.h"

StackPool *cml_supply_pool(Scheduler *scheduler, size_t size)
{
    if (size == scheduler->stacks.size)
        return &scheduler->stacks;
    size_t rounded = SMALLEST_STACK_SIZE; /* powers of two keep the pools few */
    while (rounded < size)
        rounded *= 2;
    pthread_mutex_lock(&scheduler->mutex);
    StackPool *pool = &scheduler->stacks;
    while (pool && pool->size != round_up(rounded, pool->page))
        pool = pool->next;
    if (!pool && (pool = memory_new(sizeof *pool, 0, 0))) {
        cml_stacks_init(pool, rounded);
        pool->next = scheduler->stacks.next;
        scheduler->stacks.next = pool;
    }
    pthread_mutex_unlock(&scheduler->mutex);
    return pool;
}

StackPool *cml_supply_next_pool(Scheduler *scheduler, const StackPool *pool)
{
    pthread_mutex_lock(&scheduler->mutex);
    StackPool *next = pool->next;
    pthread_mutex_unlock(&scheduler->mutex);
    return next;
}

static void unreserve(Worker *worker, Newborn *newborn)
{
    if (!newborn->stack)
        return;
    if (!worker || newborn->stacks != &worker->scheduler->stacks) {
        cml_stacks_give_cold(newborn->stacks, &newborn->stack, 1);
    } else {
        if (worker->reserve_count == CACHED_RESERVES) {
            worker->reserve_count /= 2;
            cml_stacks_give_cold(newborn->stacks, worker->reserves + worker->reserve_count, CACHED_RESERVES / 2);
        }
        worker->reserves[worker->reserve_count++] = newborn->stack;
    }
    newborn->stack = NULL;
}

void cml_supply_free_newborn(Worker *worker, Newborn *newborn)
{
    unreserve(worker, newborn);
    memory_free(newborn);
}

/* Returns a used stack, or NULL. The worker may be NULL. */
static char *take_warm(Worker *worker, StackPool *pool)
{
    if (worker && pool == &worker->scheduler->stacks) {
        if (worker->stack_count == 0)
            worker->stack_count = (uint32_t)cml_stacks_take_warm(pool, worker->stacks, CACHED_STACKS / 2);
        return worker->stack_count > 0 ? worker->stacks[--worker->stack_count] : NULL;
    }
    char *stack = NULL;
    cml_stacks_take_warm(pool, &stack, 1);
    return stack;
}

/* Like cml_stacks_reserve, but uses the worker's cache. The worker may be NULL. */
static char *take_cold(Worker *worker, StackPool **pool)
{
    if (worker && *pool == &worker->scheduler->stacks) {
        if (worker->reserve_count == 0)
            worker->reserve_count = (uint32_t)cml_stacks_take_cold(*pool, worker->reserves, CACHED_RESERVES / 2);
        if (worker->reserve_count > 0)
            return worker->reserves[--worker->reserve_count];
    }
    return cml_stacks_reserve(pool);
}

Newborn *cml_supply_new_newborn(Worker *worker, StackPool *pool)
{
    Newborn *newborn = NULL;
    if (worker && worker->cached_newborns) {
        newborn = pop_cached_newborn(worker);
        unreserve(worker, newborn);
    } else if (!(newborn = memory_new(sizeof *newborn, 0, 0))) {
        return NULL;
    }
    newborn->task.kind = TASK_NEWBORN;
    newborn->task.detours = DETOUR_NEWBORN;
    newborn->stacks = pool;
    if ((newborn->stack = take_cold(worker, &newborn->stacks)) || (newborn->stack = take_warm(worker, pool)))
        return newborn;
    memory_free(newborn);
    return NULL;
}

char *cml_supply_bind_stack(Worker *worker, Newborn *newborn)
{
    StackPool *pool = newborn->stacks;
    char *stack = take_warm(worker, pool->ordinary);
    if (stack) {
        if (is_annex(pool))
            unreserve(worker, newborn);
        newborn->stacks = pool->ordinary;
        return stack;
    }
    if (!is_annex(pool) || !(stack = take_warm(worker, pool))) {
        stack = newborn->stack;
        newborn->stack = NULL;
    }
    if (is_annex(pool))
        cml_movable_start(worker, newborn, stack);
    return stack;
}

/* Takes a branch's stack from an annex. Prefers a warm stack, which probably still has its guard. */
static char *take_movable(Thread *self, StackPool *annex, char *cold)
{
    char *stack = take_warm(NULL, annex);
    if (stack)
        cml_stacks_give_cold(annex, &cold, 1);
    else
        stack = cold;
    if (cml_movable_add(self, annex, stack))
        return stack;
    cml_stacks_give_warm(annex, &stack, 1);
    return NULL;
}

char *cml_supply_stack(Host *host, StackPool *pool)
{
    pool = pool->ordinary;
    char *stack = take_warm(host->worker, pool);
    if (stack)
        return stack;
    if (!host->worker) {
        cml_overflow_install();
        if (!cml_signal_stack_ensure(host))
            return NULL;
    }
    stack = take_cold(host->worker, &pool);
    return is_annex(pool) ? take_movable(host->current, pool, stack) : stack;
}

/* An outside thread has no loop that could trim its stacks while it is idle, so it trims as it uses branches. */
static void trim_outside(Host *host)
{
    if (!cml_stacks_have_surplus(&host->stacks) || clock_soon() < host->trim_at)
        return;
    while (!cml_stacks_trim(&host->stacks)) {
    }
    host->trim_at = clock_soon() + UPKEEP_PERIOD;
}

void cml_supply_return_stack(Host *host, StackPool *pool, char *stack)
{
    if (is_annex(pool))
        pool = cml_movable_drop(host->current, pool, stack);
    if (stack_cache(host, pool, stack))
        return;
    if (is_cached_pool(host, pool)) {
        Worker *worker = host->worker;
        worker->stack_count -= CACHED_STACKS / 2;
        cml_stacks_give_warm(pool, worker->stacks + worker->stack_count, CACHED_STACKS / 2);
        worker->stacks[worker->stack_count++] = stack;
    } else {
        cml_stacks_give_warm(pool, &stack, 1);
    }
    if (!host->scheduler)
        trim_outside(host);
    else if (cml_stacks_have_surplus(pool))
        cml_upkeep_plan(host->scheduler);
}

void cml_supply_empty_caches(Worker *worker)
{
    StackPool *pool = &worker->scheduler->stacks;
    while (worker->cached_newborns)
        cml_supply_free_newborn(worker, pop_cached_newborn(worker));
    if (worker->stack_count > 0)
        cml_stacks_give_warm(pool, worker->stacks, worker->stack_count);
    cml_stacks_give_cold(pool, worker->reserves, worker->reserve_count);
    worker->stack_count = worker->reserve_count = 0;
}

void cml_supply_free(Scheduler *scheduler)
{
    for (StackPool *pool = &scheduler->stacks, *next = NULL; pool; pool = next) {
        next = pool->next;
        cml_stacks_destroy(pool);
        if (pool != &scheduler->stacks)
            memory_free(pool);
    }
}
