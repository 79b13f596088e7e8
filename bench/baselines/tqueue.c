/* The design of Haskell's TQueue, on pthreads: writers push on one stack, readers pop from another, and the reader
 * that runs dry takes the write stack and reverses it.
 *
 * Each operation is a small transaction. It looks at the stacks without a lock, commits by a compare-and-swap that
 * fails if what it saw has changed, and then starts again. As in GHC's STM, a variable holds a marker while a commit
 * is under way. That also stands in for the collector: a reader follows a pointer only once it has set the marker.
 * Writers go on during a reversal, as they do with TQueue's lazy one, while the other readers wait for it. */
#include "../common/queue_workloads.h"

#include <sched.h>

struct cell {
    int64_t value;
    struct cell *next;
};

static struct cell committing; /* the marker */
static _Alignas(128) struct cell *_Atomic read_stack;
static _Alignas(128) struct cell *_Atomic write_stack;

/* STM's retry: readers sleep until a write, which wakes them all. */
static struct {
    _Alignas(128) atomic_bool wanted; /* changed under lock */
    pthread_mutex_t lock;
    pthread_cond_t written;
} wakeup = {.lock = PTHREAD_MUTEX_INITIALIZER, .written = PTHREAD_COND_INITIALIZER};

static bool queue_open(bool bounded)
{
    return !bounded;
}

/* Cells move from the write stack to the read stack, so looking in that order misses none. */
static bool is_empty(void)
{
    return !atomic_load(&write_stack) && !atomic_load(&read_stack);
}

/* A reader sets wanted and then looks; a writer pushes and then reads wanted. One of them sees the other. */
static void sleep_until_written(void)
{
    pthread_mutex_lock(&wakeup.lock);
    atomic_store(&wakeup.wanted, true);
    if (is_empty())
        pthread_cond_wait(&wakeup.written, &wakeup.lock);
    pthread_mutex_unlock(&wakeup.lock);
}

static void wake_readers(void)
{
    pthread_mutex_lock(&wakeup.lock);
    atomic_store(&wakeup.wanted, false);
    pthread_mutex_unlock(&wakeup.lock);
    pthread_cond_broadcast(&wakeup.written);
}

static void queue_put(int64_t value)
{
    struct cell *cell = allocated(malloc(sizeof *cell));
    cell->value = value;
    struct cell *top = atomic_load(&write_stack);
    do
        cell->next = top;
    while (!atomic_compare_exchange_weak(&write_stack, &top, cell));
    if (atomic_load(&wakeup.wanted))
        wake_readers();
}

static struct cell *reversed(struct cell *stack)
{
    struct cell *result = NULL;
    while (stack) {
        struct cell *rest = stack->next;
        stack->next = result;
        result = stack;
        stack = rest;
    }
    return result;
}

/* One transaction. Gives the oldest cell, or NULL if it has to be run again. */
static struct cell *try_pop(void)
{
    struct cell *seen = atomic_load(&read_stack);
    if (seen == &committing) {
        sched_yield();
        return NULL;
    }
    if (!seen && is_empty()) {
        sleep_until_written();
        return NULL;
    }
    if (!atomic_compare_exchange_strong(&read_stack, &seen, &committing))
        return NULL;
    struct cell *oldest = seen ? seen : reversed(atomic_exchange(&write_stack, NULL));
    atomic_store(&read_stack, oldest ? oldest->next : NULL);
    return oldest;
}

static int64_t queue_take(void)
{
    struct cell *cell = NULL;
    while (!cell)
        cell = try_pop();
    int64_t value = cell->value;
    free(cell);
    return value;
}

int main(int argc, char **argv)
{
    return queue_main(parse_args(argc, argv));
}
