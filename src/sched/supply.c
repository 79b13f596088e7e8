#include "sched/supply.h"

#include "base/memory.h"
#include "os/clock.h"
#include "sched/overflow.h"
#include "sched/signal_stack.h"

#define TRIM_PERIOD CML_MS(100)
#define TRIM_PAUSE CML_MS(1) /* between the parts of a large trim */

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

void cml_supply_free_newborn(Newborn *newborn)
{
    if (newborn->stack)
        cml_stacks_unreserve(newborn->stacks, newborn->stack);
    memory_free(newborn);
}

Newborn *cml_supply_new_newborn(Worker *worker, StackPool *pool)
{
    Newborn *newborn = NULL;
    if (worker->cached_newborns) {
        newborn = pop_cached_newborn(worker);
        if (newborn->stack)
            cml_stacks_unreserve(newborn->stacks, newborn->stack);
    } else if (!(newborn = memory_new(sizeof *newborn, 0, 0))) {
        return NULL;
    }
    newborn->task.kind = TASK_NEWBORN;
    newborn->stacks = pool;
    newborn->stack = cml_stacks_reserve(pool);
    if (!newborn->stack && pool == &worker->scheduler->stacks && worker->stack_count > 0)
        newborn->stack = worker->stacks[--worker->stack_count];
    if (newborn->stack)
        return newborn;
    memory_free(newborn);
    return NULL;
}

char *cml_supply_warm_stack(Worker *worker, StackPool *pool)
{
    if (worker && pool == &worker->scheduler->stacks) {
        worker->stack_count = (uint32_t)cml_stacks_take_warm(pool, worker->stacks, CACHED_STACKS / 2);
        return worker->stack_count > 0 ? worker->stacks[--worker->stack_count] : NULL;
    }
    char *stack = NULL;
    cml_stacks_take_warm(pool, &stack, 1);
    return stack;
}

char *cml_supply_stack(Host *host, StackPool *pool)
{
    char *stack = cml_supply_warm_stack(host->worker, pool);
    if (stack)
        return stack;
    if (!host->worker) {
        cml_overflow_install();
        if (!cml_signal_stack_ensure(host))
            return NULL;
    }
    return cml_stacks_reserve(pool);
}

/* An outside thread has no loop that could do this while it idles, so it does it as it goes on using branches. */
static void trim_outside(Host *host)
{
    if (cml_stacks_have_surplus(&host->stacks) && clock_soon() >= host->trim_at && cml_stacks_trim(&host->stacks))
        host->trim_at = clock_soon() + TRIM_PERIOD;
}

void cml_supply_return_stack(Host *host, StackPool *pool, char *stack)
{
    if (is_cached_pool(host, pool)) {
        Worker *worker = host->worker;
        worker->stack_count -= CACHED_STACKS / 2;
        cml_stacks_give_warm(pool, worker->stacks + worker->stack_count, CACHED_STACKS / 2);
        worker->stacks[worker->stack_count++] = stack;
    } else {
        cml_stacks_give_warm(pool, &stack, 1);
    }
    Scheduler *scheduler = host->scheduler;
    if (!scheduler) {
        trim_outside(host);
    } else if (cml_stacks_have_surplus(pool) && load_relaxed(&scheduler->trim_at) == CML_FOREVER) {
        pthread_mutex_lock(&scheduler->mutex);
        store_relaxed(&scheduler->trim_at, clock_now() + TRIM_PERIOD);
        pthread_mutex_unlock(&scheduler->mutex);
    }
}

void cml_supply_trim(Scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->mutex);
    if (load_relaxed(&scheduler->trim_at) <= clock_now()) {
        store_relaxed(&scheduler->trim_at, CML_FOREVER);
        cml_time delay = CML_FOREVER;
        for (StackPool *pool = &scheduler->stacks; pool; pool = pool->next) {
            pthread_mutex_unlock(&scheduler->mutex);
            if (!cml_stacks_trim(pool))
                delay = TRIM_PAUSE;
            else if (cml_stacks_have_surplus(pool))
                delay = MIN_OF(delay, TRIM_PERIOD);
            pthread_mutex_lock(&scheduler->mutex);
        }
        const cml_time again = time_after(clock_now(), delay);
        store_relaxed(&scheduler->trim_at, MIN_OF(load_relaxed(&scheduler->trim_at), again));
    }
    pthread_mutex_unlock(&scheduler->mutex);
}

void cml_supply_empty_caches(Worker *worker)
{
    while (worker->cached_newborns)
        cml_supply_free_newborn(pop_cached_newborn(worker));
    if (worker->stack_count > 0)
        cml_stacks_give_warm(&worker->scheduler->stacks, worker->stacks, worker->stack_count);
    worker->stack_count = 0;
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
