/* The plain baseline: a ring buffer under one mutex and two condition
 * variables, on OS threads. WORKERS is ignored. */
#include "../../common/queue_workloads.h"

static struct {
    pthread_mutex_t lock;
    pthread_cond_t not_empty, not_full;
    int64_t *items;
    size_t capacity; /* a power of two */
    size_t head, count;
    bool bounded;
} q = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .not_empty = PTHREAD_COND_INITIALIZER,
    .not_full = PTHREAD_COND_INITIALIZER,
};

/* Doubles a full ring, moving the wrapped part after the old end. */
static void grow(void)
{
    q.capacity = q.capacity ? 2 * q.capacity : QUEUE_BOUND;
    q.items = allocated(realloc(q.items, q.capacity * sizeof *q.items));
    memcpy(q.items + q.count, q.items, q.head * sizeof *q.items);
}

static bool queue_open(bool bounded)
{
    q.bounded = bounded;
    grow();
    return true;
}

static void queue_put(int64_t value)
{
    pthread_mutex_lock(&q.lock);
    while (q.count == q.capacity) {
        if (q.bounded)
            pthread_cond_wait(&q.not_full, &q.lock);
        else
            grow();
    }
    q.items[(q.head + q.count++) & (q.capacity - 1)] = value;
    pthread_mutex_unlock(&q.lock);
    pthread_cond_signal(&q.not_empty);
}

static int64_t queue_take(void)
{
    pthread_mutex_lock(&q.lock);
    while (q.count == 0)
        pthread_cond_wait(&q.not_empty, &q.lock);
    int64_t value = q.items[q.head];
    q.head = (q.head + 1) & (q.capacity - 1);
    q.count--;
    pthread_mutex_unlock(&q.lock);
    if (q.bounded)
        pthread_cond_signal(&q.not_full);
    return value;
}

int main(int argc, char **argv)
{
    return queue_main(parse_args(argc, argv));
}
