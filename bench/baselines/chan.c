/* The design of Haskell's Chan, on pthreads: a linked list with a lock at each end.
 *
 * The list ends in a hole, a node that is not filled yet. A writer fills it and leaves a new one. A reader waits for
 * the first node to be filled while it holds the read lock, so the other readers queue behind it. Every message
 * costs an allocation and two locks, and a thread that the OS stops inside a lock holds up its whole side. */
#include "../common/queue_workloads.h"

#include <semaphore.h>

struct node {
    sem_t filled; /* stands for the MVar: posted once value and next are written */
    int64_t value;
    struct node *next;
};

static struct end {
    _Alignas(128) pthread_mutex_t lock; /* covers node */
    struct node *node;
} read_end = {.lock = PTHREAD_MUTEX_INITIALIZER}, write_end = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct node *hole_new(void)
{
    struct node *hole = allocated(malloc(sizeof *hole));
    sem_init(&hole->filled, 0, 0);
    return hole;
}

static bool queue_open(bool bounded)
{
    read_end.node = write_end.node = hole_new();
    return !bounded;
}

static void queue_put(int64_t value)
{
    struct node *next = hole_new();
    pthread_mutex_lock(&write_end.lock);
    struct node *hole = write_end.node;
    hole->value = value;
    hole->next = next;
    sem_post(&hole->filled);
    write_end.node = next;
    pthread_mutex_unlock(&write_end.lock);
}

static int64_t queue_take(void)
{
    pthread_mutex_lock(&read_end.lock);
    struct node *first = read_end.node;
    while (sem_wait(&first->filled) != 0)
        continue; /* a signal interrupted it */
    read_end.node = first->next;
    pthread_mutex_unlock(&read_end.lock);

    int64_t value = first->value;
    sem_destroy(&first->filled);
    free(first);
    return value;
}

int main(int argc, char **argv)
{
    return queue_main(parse_args(argc, argv));
}
