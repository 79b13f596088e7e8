#include "sched/ready.h"

enum {
    OLDEST_NEWBORN_PERIOD = 1024, /* so that a tree of threads that never ends buries nobody for ever */
    MOST_STOLEN = 256,
    COLD_QUEUE = 64, /* from this length on, its threads are unlikely to be in the cache */
    PREFETCHED_FRAMES = 4 * CACHE_LINE,
    MOST_DRAWN_FROM = 256,
};

static Task *task_of(List *link)
{
    return CONTAINER_OF(link, Task, link);
}

void cml_ready_init(Locker *locker, Ready *ready)
{
    *ready = (Ready){.last_spawned = &ready->fresh};
    lock_init(locker, &ready->lock);
    list_init(&ready->queue);
    list_init(&ready->fresh);
}

static void put_behind(Ready *ready, Task *task)
{
    list_splice(&ready->queue, &ready->fresh);
    ready->last_spawned = &ready->fresh;
    ready_enqueue(ready, task);
}

static Task *take_newborn(Ready *ready)
{
    const bool oldest = ++ready->fresh_turns % OLDEST_NEWBORN_PERIOD == 0;
    subtract_relaxed(&ready->stealable, 1);
    return task_of(oldest ? list_remove(ready->fresh.previous) : list_pop(&ready->fresh));
}

/* The record of the thread after next, and the frames of the next. */
static void prefetch_next(const Ready *ready)
{
    List *next = ready->queue.next;
    __builtin_prefetch(next->next);
    if (next == &ready->queue || task_of(next)->kind == TASK_NEWBORN)
        return;
    __builtin_prefetch(&thread_of(next)->lock);
    __builtin_prefetch(&thread_of(next)->wait.noticed);
    const uintptr_t frames = (uintptr_t)load_relaxed(&thread_of(next)->context.stack_pointer);
    for (uintptr_t offset = 0; offset < PREFETCHED_FRAMES; offset += CACHE_LINE)
        __builtin_prefetch((const void *)(frames + offset));
}

Task *cml_ready_take_listed(Ready *ready)
{
    Task *spent = load_relaxed(&ready->slot);
    if (spent) {
        store_relaxed(&ready->slot, NULL);
        put_behind(ready, spent);
    } else if (!list_is_empty(&ready->fresh) && (ready->fresh_is_next || list_is_empty(&ready->queue))) {
        ready->fresh_is_next = false;
        ready->handoffs = ready->last_spawned != &ready->fresh ? ready->handoffs + 1 : 0;
        Task *newborn = take_newborn(ready);
        if (ready->handoffs <= MOST_HANDOFFS)
            return newborn;
        put_behind(ready, newborn);
    }
    ready->handoffs = 0;
    ready->fresh_is_next = true;
    if (list_is_empty(&ready->queue))
        return NULL;
    Task *task = task_of(list_pop(&ready->queue));
    subtract_relaxed(&ready->stealable, task->kind != TASK_PINNED);
    if (load_relaxed(&ready->stealable) >= COLD_QUEUE)
        prefetch_next(ready);
    return task;
}

void cml_ready_append(Locker *locker, Ready *ready, List *tasks)
{
    lock(locker, &ready->lock, RANK_LEAF);
    List *last_fresh = ready->fresh.previous;
    while (!list_is_empty(tasks)) {
        Task *task = task_of(list_pop(tasks));
        if (task->kind == TASK_NEWBORN) {
            list_insert_after(last_fresh, &task->link);
            add_relaxed(&ready->stealable, 1);
        } else {
            ready_enqueue(ready, task);
        }
    }
    unlock(locker, &ready->lock, RANK_LEAF);
}

bool cml_ready_go_behind(Locker *locker, Ready *ready, Task *task, bool must)
{
    lock(locker, &ready->lock, RANK_LEAF);
    const bool goes =
        must || load_relaxed(&ready->slot) || !list_is_empty(&ready->queue) || !list_is_empty(&ready->fresh);
    if (goes) {
        /* The thread in the slot must stay ahead, even if the hand-offs have run out. */
        ready->handoffs = MIN_OF(ready->handoffs, MOST_HANDOFFS - 1);
        put_behind(ready, task);
    }
    unlock(locker, &ready->lock, RANK_LEAF);
    return goes;
}

Task *cml_ready_draw(Locker *locker, Ready *ready, Task *taken, Random *random)
{
    lock(locker, &ready->lock, RANK_LEAF);
    put_behind(ready, taken);
    if (load_relaxed(&ready->slot))
        put_behind(ready, load_relaxed(&ready->slot));
    store_relaxed(&ready->slot, NULL);
    List *drawn = ready->queue.next;
    uint32_t seen = 1;
    for (List *link = drawn->next; link != &ready->queue && seen < MOST_DRAWN_FROM; link = link->next)
        if (random_below(random, ++seen) == 0)
            drawn = link;
    Task *task = task_of(list_remove(drawn));
    subtract_relaxed(&ready->stealable, task->kind != TASK_PINNED);
    unlock(locker, &ready->lock, RANK_LEAF);
    return task;
}

uint32_t cml_ready_swap_handoffs(Locker *locker, Ready *ready, uint32_t handoffs)
{
    lock(locker, &ready->lock, RANK_LEAF);
    const uint32_t former = ready->handoffs;
    ready->handoffs = handoffs;
    unlock(locker, &ready->lock, RANK_LEAF);
    return former;
}

void cml_ready_steal(Locker *locker, Ready *ready, bool slot_too, List *loot)
{
    lock(locker, &ready->lock, RANK_LEAF);
    const uint32_t count = MIN_OF((load_relaxed(&ready->stealable) + 1) / 2, MOST_STOLEN);
    uint32_t taken = 0;
    for (List *link = ready->queue.next; taken < count && link != &ready->queue;) {
        List *next = link->next;
        if (task_of(link)->kind != TASK_PINNED) {
            list_append(loot, list_remove(link));
            taken++;
        }
        link = next;
    }
    for (; taken < count; taken++) {
        if (ready->last_spawned == ready->fresh.previous)
            ready->last_spawned = ready->last_spawned->previous;
        list_append(loot, list_remove(ready->fresh.previous));
    }
    subtract_relaxed(&ready->stealable, count);

    Task *waiting = load_relaxed(&ready->slot);
    if (count == 0 && slot_too && waiting && waiting->kind != TASK_PINNED) {
        store_relaxed(&ready->slot, NULL);
        list_append(loot, &waiting->link);
    }
    unlock(locker, &ready->lock, RANK_LEAF);
}
