/* Guarded stacks of one size, carved from large mappings.
 *
 * A stack is known by its top. It is cold while it has no memory behind it, and warm once it has been used. */
#ifndef OS_STACKS_H
#define OS_STACKS_H

#include <pthread.h>

#include "base/compiler.h"

#define DEFAULT_STACK_SIZE ((size_t)256 << 10)
#define SMALLEST_STACK_SIZE ((size_t)32 << 10)
#define LARGEST_STACK_SIZE ((size_t)1 << 40)

typedef struct Slab Slab;

typedef struct StackPool {
    size_t size; /* what users can count on; constant, as are the next two */
    size_t page, guard_size;
    struct StackPool *next; /* the owner's list of pools */

    pthread_mutex_t mutex; /* covers the rest */
    Slab *slabs;           /* the first may have stacks yet to be carved */
    char **cold, **warm;   /* each has room for every stack, so giving one back cannot fail */
    size_t total, room, cold_count;
    _Atomic size_t warm_count; /* also read without the mutex, as a hint */
    size_t unused;             /* so many warm stacks have lain here since the last trim */
} StackPool;

void cml_stacks_init(StackPool *pool, size_t size);
void cml_stacks_destroy(StackPool *pool);

/* Returns a stack for later use, cold if possible, or NULL if the kernel gives no more. */
char *cml_stacks_reserve(StackPool *pool);
void cml_stacks_unreserve(StackPool *pool, char *top);

/* Takes up to `most` warm stacks, and returns how many it took. */
size_t cml_stacks_take_warm(StackPool *pool, char **tops, size_t most);
void cml_stacks_give_warm(StackPool *pool, char *const *tops, size_t count);

/* Whether cml_stacks_trim could give memory back. */
bool cml_stacks_have_surplus(const StackPool *pool);

/* Gives back the memory of the stacks that have lain unused since the last trim. Each call does a bounded part of
 * that work, and returns false if another call is needed to finish. */
bool cml_stacks_trim(StackPool *pool);

/* Makes the sanitizers forget what a thread did on the stack. */
void cml_stacks_forget(const StackPool *pool, void *top);

INLINE char *stack_bottom(const StackPool *pool, char *top)
{
    return top - (uintptr_t)top % pool->page - pool->size;
}

#endif
