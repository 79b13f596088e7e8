/* The mixed workloads on one mutex, for any kind of thread. The file that includes this one defines the guard_
 * functions declared first. */
#ifndef BENCH_LOCK_WORKLOADS_H
#define BENCH_LOCK_WORKLOADS_H

#include "mixed.h"

enum { LOCKERS = 8, BUFFER_PAIRS = 4, MAX_BUFFER_CAPACITY = 1024 };

enum change { NOT_EMPTY, NOT_FULL, CHANGES };

/* The program's one mutex, and a condition on that mutex for each change. */
static void guard_open(void);
static void guard_lock(void);
static void guard_unlock(void);
static void guard_wait(enum change change);
static void guard_signal(enum change change);

/* Protected by the mutex. */
static struct {
    _Alignas(64) int64_t all;
    int64_t head, count, items[MAX_BUFFER_CAPACITY];
} guarded;

static void work_under_mutex(int64_t index)
{
    const int64_t inside = given.param[0];
    const int64_t outside = given.param[1];
    for (int64_t value = index + 1; value <= given.n; value += LOCKERS) {
        work(value, outside);
        guard_lock();
        guarded.all ^= work(value, inside);
        guard_unlock();
    }
}

/* mutex-IN-OUT */
static void contended_mutex(void)
{
    guard_open();
    run_all(LOCKERS, work_under_mutex);
    check(guarded.all, work(xor_up_to(given.n), given.param[0]));
    report_wall(given.n);
}

static void buffer_put(int64_t value, int64_t capacity)
{
    guard_lock();
    while (guarded.count == capacity)
        guard_wait(NOT_FULL);
    guarded.items[(guarded.head + guarded.count++) % MAX_BUFFER_CAPACITY] = value;
    guard_signal(NOT_EMPTY);
    guard_unlock();
}

static int64_t buffer_take(void)
{
    guard_lock();
    while (guarded.count == 0)
        guard_wait(NOT_EMPTY);
    int64_t value = guarded.items[guarded.head++ % MAX_BUFFER_CAPACITY];
    guarded.count--;
    guard_signal(NOT_FULL);
    guard_unlock();
    return value;
}

/* The threads with an even index produce, and the others consume. */
static void use_buffer(int64_t index)
{
    const int64_t cost = given.param[0];
    int64_t all = 0;
    for (int64_t value = index / 2 + 1; value <= given.n; value += BUFFER_PAIRS) {
        if (index % 2 == 0)
            buffer_put(work(value, cost), given.param[1]);
        else
            all ^= work(buffer_take(), cost);
    }
    guard_lock();
    guarded.all ^= all;
    guard_unlock();
}

/* buffer-W-C */
static void bounded_buffer(void)
{
    const int64_t cost = given.param[0];
    if (given.param[1] < 1 || given.param[1] > MAX_BUFFER_CAPACITY)
        die("the capacity must be from 1 to 1024");
    guard_open();
    run_all(2 * BUFFER_PAIRS, use_buffer);
    check(guarded.all, work(work(xor_up_to(given.n), cost), cost));
    report_wall(given.n);
}

#endif
