#include "sched/ready.h"

enum {
    OLDEST_NEWBORN_PERIOD = 1024, /* so that an endless tree of threads cannot starve an old newborn */
    COLD_QUEUE = 64,              /* in a queue this long, threads are unlikely to be in the cache */
    PREFETCHED_FRAMES = 4 * CACHE_LINE,
    NEAR_FRONT = 16,       /* tasks; enough that a chain of heirs leaves the others a fair part of the turns */
    MOST_SEARCHED = 24,    /* tasks; reaches any retrier of a mutex, since those avoid longer queues */
    MOST_DRAWN_FROM = 256, /* bounds the cost of a shuffled turn */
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
    list_init(&ready->urgent);
}

static void enqueue_newborns(Ready *ready)
{
    list_splice(&ready->queue, &ready->fresh);
    ready->last_spawned = &ready->fresh;
}

static void put_behind(Ready *ready, Task *task)
{
    enqueue_newborns(ready);
    ready_enqueue(ready, task);
}

/* If holders of mutexes could fill the front, the tasks behind the front would never move up. */
void cml_ready_enqueue_near_front(Ready *ready, Task *task)
{
    List *before = &ready->queue;
    int holders = 0;
    for (int i = 0; i < NEAR_FRONT && before->next != &ready->queue; i++) {
        before = before->next;
        holders += task_holds_mutex(task_of(before));
    }
    list_insert_after(holders < NEAR_FRONT / 2 ? before : ready->queue.previous, &task->link);
    ready_count_arrival(ready, task);
}

/* Requeues a task that was in the slot. */
static void put_behind_from_slot(Ready *ready, Task *task)
{
    enqueue_newborns(ready);
    ready_enqueue_from_slot(ready, task);
}

/* Counts a task that has left the queue, and returns the task. */
static Task *count_departure(Ready *ready, Task *task)
{
    if (likely(task->kind != TASK_PINNED))
        step_relaxed(&ready->stealable, -1);
    else
        step_relaxed(&ready->pinned, -1);
    step_relaxed(&ready->departures, 1);
    return task;
}

static Task *take_newborn(Ready *ready)
{
    const uint32_t turns = load_relaxed(&ready->fresh_turns) + 1;
    const bool oldest = turns % OLDEST_NEWBORN_PERIOD == 0;
    store_relaxed(&ready->fresh_turns, turns);
    step_relaxed(&ready->stealable, -1);
    return task_of(oldest ? list_remove(ready->fresh.previous) : list_pop(&ready->fresh));
}

/* Prefetches the next thread's frames, and the record of the thread after that. */
static void prefetch_next(const List *tasks)
{
    List *next = tasks->next;
    __builtin_prefetch(next->next);
    if (next == tasks || task_of(next)->kind == TASK_NEWBORN)
        return;
    __builtin_prefetch(&thread_of(next)->wait.result);
    __builtin_prefetch(&thread_of(next)->wait.noticed);
    const uintptr_t frames = (uintptr_t)load_relaxed(&thread_of(next)->context.stack_pointer);
    for (uintptr_t offset = 0; offset < PREFETCHED_FRAMES; offset += CACHE_LINE)
        __builtin_prefetch((const void *)(frames + offset));
}

static Task *take_urgent(Ready *ready)
{
    subtract_relaxed(&ready->urgent_count, 1);
    step_relaxed(&ready->stealable, -1);
    step_relaxed(&ready->departures, 1);
    ready->urgent_run -= ready->urgent_run > 0;
    return task_of(list_pop(&ready->urgent));
}

static bool has_ordinary(const Ready *ready)
{
    return !list_is_empty(&ready->queue) || !list_is_empty(&ready->fresh);
}

static void empty_slot(Ready *ready)
{
    Task *task = load_relaxed(&ready->slot);
    store_relaxed(&ready->slot, NULL);
    if (task)
        put_behind_from_slot(ready, task);
}

static void enqueue_urgent(Ready *ready, Task *task, bool is_reprieve)
{
    task->was_reprieved = is_reprieve;
    list_append(&ready->urgent, &task->link);
    add_relaxed(&ready->urgent_count, 1);
    add_relaxed(&ready->stealable, 1);
}

/* Moves the slot's thread to a list: to `urgent` if a thread of a wave has woken it. */
static void end_chain(Ready *ready)
{
    Task *woken = load_relaxed(&ready->slot);
    if (ready->is_in_wave && woken && woken->kind == TASK_THREAD) {
        store_relaxed(&ready->slot, NULL);
        enqueue_urgent(ready, woken, true);
    }
    empty_slot(ready);
}

static NOINLINE Task *take_urgent_in_turn(Ready *ready)
{
    end_chain(ready);
    store_relaxed(&ready->serves_urgent, true);
    Task *task = take_urgent(ready);
    const uint32_t left = load_relaxed(&ready->urgent_count);
    ready->is_in_wave = left > 0 && left < COLD_QUEUE && !task->was_reprieved && !has_ordinary(ready);
    ready->handoffs = ready->is_in_wave ? MOST_HANDOFFS : 0;
    if (left >= COLD_QUEUE)
        prefetch_next(&ready->urgent);
    return task;
}

Task *cml_ready_take_listed(Ready *ready)
{
    if (unlikely(load_relaxed(&ready->urgent_count) > 0) &&
        (!load_relaxed(&ready->serves_urgent) || ready->urgent_run > 0 || ready->is_in_wave || !has_ordinary(ready)))
        return take_urgent_in_turn(ready);
    ready->is_in_wave = false;
    store_relaxed(&ready->serves_urgent, false);
    Task *spent = load_relaxed(&ready->slot);
    if (spent) {
        store_relaxed(&ready->slot, NULL);
        put_behind_from_slot(ready, spent);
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
    Task *task = count_departure(ready, task_of(list_pop(&ready->queue)));
    if (load_relaxed(&ready->stealable) >= COLD_QUEUE)
        prefetch_next(&ready->queue);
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

void cml_ready_append_urgent(Locker *locker, Ready *ready, List *threads)
{
    lock(locker, &ready->lock, RANK_LEAF);
    while (!list_is_empty(threads)) {
        Task *task = task_of(list_pop(threads));
        if (task->kind == TASK_THREAD)
            enqueue_urgent(ready, task, false);
        else
            ready_enqueue(ready, task);
    }
    unlock(locker, &ready->lock, RANK_LEAF);
}

void cml_ready_prepend(Locker *locker, Ready *ready, Task *task)
{
    lock(locker, &ready->lock, RANK_LEAF);
    list_insert_after(&ready->queue, &task->link);
    ready_count_arrival(ready, task);
    unlock(locker, &ready->lock, RANK_LEAF);
}

void cml_ready_rotate(Locker *locker, Ready *ready)
{
    lock(locker, &ready->lock, RANK_LEAF);
    /* A thread that an urgent thread has just woken is part of the same response. */
    const bool is_response = load_relaxed(&ready->serves_urgent) && (ready->handoffs == 0 || ready->is_in_wave);
    if (!is_response && (has_ordinary(ready) || !list_is_empty(&ready->urgent)))
        empty_slot(ready);
    /* Only after an ordinary task's turn; otherwise urgent threads with long turns could starve the other tasks. */
    if (!load_relaxed(&ready->serves_urgent))
        ready->urgent_run = load_relaxed(&ready->urgent_count);
    unlock(locker, &ready->lock, RANK_LEAF);
}

bool cml_ready_go_behind(Locker *locker, Ready *ready, Task *task, bool must)
{
    lock(locker, &ready->lock, RANK_LEAF);
    const bool goes = must || load_relaxed(&ready->slot) || has_ordinary(ready) || !list_is_empty(&ready->urgent);
    if (goes) {
        /* The thread in the slot must stay ahead, even if the hand-offs have run out. */
        if (ready->handoffs >= MOST_HANDOFFS)
            end_chain(ready);
        /* One urgent thread runs before each ordinary task anyway. Always putting all urgent threads first could starve
         * the queue. */
        const uint32_t urgent = load_relaxed(&ready->urgent_count);
        const uint32_t ordinary = ready_listed(ready) - urgent;
        if (urgent > ordinary + ready->urgent_run)
            ready->urgent_run = urgent - ordinary;
        put_behind(ready, task);
    }
    unlock(locker, &ready->lock, RANK_LEAF);
    return goes;
}

bool cml_ready_reprieve(Locker *locker, Ready *ready, Task *task)
{
    lock(locker, &ready->lock, RANK_LEAF);
    const bool is_owed =
        load_relaxed(&ready->serves_urgent) && task->kind == TASK_THREAD && !task->was_reprieved && has_ordinary(ready);
    if (is_owed) {
        enqueue_urgent(ready, task, true);
        ready->urgent_run++;
    }
    unlock(locker, &ready->lock, RANK_LEAF);
    return is_owed;
}

Task *cml_ready_draw(Locker *locker, Ready *ready, Task *taken, Random *random)
{
    lock(locker, &ready->lock, RANK_LEAF);
    put_behind(ready, taken);
    empty_slot(ready);
    while (!list_is_empty(&ready->urgent))
        ready_enqueue(ready, take_urgent(ready));
    List *drawn = ready->queue.next;
    uint32_t seen = 1;
    for (List *link = drawn->next; link != &ready->queue && seen < MOST_DRAWN_FROM; link = link->next)
        if (random_below(random, ++seen) == 0)
            drawn = link;
    Task *task = count_departure(ready, task_of(list_remove(drawn)));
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

/* The next three functions require the lock. The first two return the number of tasks moved. */
static uint32_t move_urgent(Ready *ready, uint32_t most, List *loot)
{
    const uint32_t count = MIN_OF(load_relaxed(&ready->urgent_count), most);
    for (uint32_t i = 0; i < count; i++)
        list_append(loot, &take_urgent(ready)->link);
    return count;
}

static uint32_t move_ordinary(Ready *ready, uint32_t most, List *loot)
{
    const uint32_t count = MIN_OF(load_relaxed(&ready->stealable) - load_relaxed(&ready->urgent_count), most);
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
    add_relaxed(&ready->departures, count);
    return count;
}

static bool move_slot(Ready *ready, List *loot)
{
    Task *task = load_relaxed(&ready->slot);
    if (!task || task->kind == TASK_PINNED)
        return false;
    store_relaxed(&ready->slot, NULL);
    list_append(loot, &task->link);
    return true;
}

void cml_ready_steal(Locker *locker, Ready *ready, uint32_t most, bool slot_too, List *urgent, List *others)
{
    lock(locker, &ready->lock, RANK_LEAF);
    uint32_t moved = move_urgent(ready, most, urgent);
    moved += move_ordinary(ready, most - moved, others);
    if (moved == 0 && slot_too)
        move_slot(ready, others);
    unlock(locker, &ready->lock, RANK_LEAF);
}

uint32_t cml_ready_steal_all(Locker *locker, Ready *ready, List *loot)
{
    lock(locker, &ready->lock, RANK_LEAF);
    uint32_t moved = move_slot(ready, loot);
    moved += move_urgent(ready, UINT32_MAX, loot);
    moved += move_ordinary(ready, UINT32_MAX, loot);
    unlock(locker, &ready->lock, RANK_LEAF);
    return moved;
}

uint32_t cml_ready_steal_urgent(Locker *locker, Ready *ready, uint32_t most, List *loot)
{
    lock(locker, &ready->lock, RANK_LEAF);
    const uint32_t moved = move_urgent(ready, most, loot);
    unlock(locker, &ready->lock, RANK_LEAF);
    return moved;
}

Task *cml_ready_steal_one(Locker *locker, Ready *ready)
{
    List loot;
    list_init(&loot);
    lock(locker, &ready->lock, RANK_LEAF);
    if (!move_slot(ready, &loot))
        move_ordinary(ready, 1, &loot);
    unlock(locker, &ready->lock, RANK_LEAF);
    return list_is_empty(&loot) ? NULL : task_of(loot.next);
}

static Task *remove_near_front(Ready *ready, const Task *wanted)
{
    List *link = ready->queue.next;
    for (int i = 0; i < MOST_SEARCHED && link != &ready->queue; i++, link = link->next)
        if (task_of(link) == wanted && wanted->kind == TASK_THREAD)
            return count_departure(ready, task_of(list_remove(link)));
    return NULL;
}

Task *cml_ready_steal_wanted(Locker *locker, Ready *ready, const Task *wanted)
{
    lock(locker, &ready->lock, RANK_LEAF);
    Task *task = load_relaxed(&ready->slot);
    if (task && task == wanted && task->kind == TASK_THREAD)
        store_relaxed(&ready->slot, NULL);
    else
        task = remove_near_front(ready, wanted);
    unlock(locker, &ready->lock, RANK_LEAF);
    return task;
}
