/* Guarded stacks of one size, carved from large mappings.
 *
 * A stack is known by its top. It is cold while it has no memory behind it, and warm once it has been used. Each stack
 * of an ordinary pool has a fixed guard. Where the process can have no more fixed guards, the pool gets an annex: a
 * second pool, whose stacks have movable guards. */
#ifndef OS_STACKS_H
#define OS_STACKS_H

#include <pthread.h>

#include "os/guards.h"

/* Ordinary C, with libc and a TLS handshake, fits the default, and a million such stacks fit the address space. */
#define DEFAULT_STACK_SIZE ((size_t)256 << 10)
#define SMALLEST_STACK_SIZE ((size_t)32 << 10) /* holds the library's own frames and a signal's */
#define LARGEST_STACK_SIZE ((size_t)1 << 40)   /* keeps the arithmetic on sizes from overflowing */

typedef struct Slab Slab;

typedef struct StackPool {
    size_t size; /* what users can count on; constant, as are the next three */
    size_t page, guard_size;
    struct StackPool *ordinary;      /* the pool itself, unless the pool is an annex */
    struct StackPool *next;          /* the owner's list of ordinary pools */
    struct StackPool *_Atomic annex; /* set once, under the mutex; the release pairs with pool_annex */

    pthread_mutex_t mutex; /* covers the rest */
    Slab **slabs;          /* in the order of their addresses */
    char **warm;           /* has room for every stack, so giving a stack back cannot fail */
    Slab *newest;          /* the only slab that may have stacks yet to be carved, or NULL */
    List with_cold;        /* the slabs that have cold stacks; those that have no others come last */
    size_t slab_count, total, room;
    _Atomic size_t warm_count; /* also read without the mutex, as a hint */
    size_t unused;             /* so many warm stacks have lain here since the last trim */
} StackPool;

void cml_stacks_init(StackPool *pool, size_t size);
void cml_stacks_destroy(StackPool *pool);

/* Returns a cold stack, or NULL if the kernel refuses. Sets `*pool` to the annex if the stack is from there. */
char *cml_stacks_reserve(StackPool **pool);

/* Each takes up to `most` stacks that the pool already has, and returns how many it took. */
size_t cml_stacks_take_cold(StackPool *pool, char **tops, size_t most);
size_t cml_stacks_take_warm(StackPool *pool, char **tops, size_t most);

void cml_stacks_give_cold(StackPool *pool, char *const *tops, size_t count);
void cml_stacks_give_warm(StackPool *pool, char *const *tops, size_t count);

/* Returns the guard of a stack of the annex, or NULL if the stack is not from there. */
MovableGuard *cml_stacks_guard_of(StackPool *annex, const char *top);

/* Whether cml_stacks_trim could give memory back. */
bool cml_stacks_have_surplus(const StackPool *pool);

/* Gives back the memory of the stacks of a pool and its annex that have lain unused since the last trim. Each call
 * does a small part of that work, and returns false if another call is needed to finish. */
bool cml_stacks_trim(StackPool *pool);

/* Gives back the memory below the frames of a context, if the context is saved on the stack. The caller must keep the
 * context from resuming. */
void cml_stacks_release_below(const StackPool *pool, char *top, const Context *context);

/* Returns the resident memory of the stacks of a pool and its annex, in use or not. Where there are many stacks, the
 * result is an estimate from a sample of them. */
size_t cml_stacks_resident_bytes(StackPool *pool);

/* Maps a guarded stack that belongs to no pool, and returns its bottom, or NULL. The size is a multiple of 64 KiB. */
char *cml_stacks_map_one(size_t size);
void cml_stacks_unmap_one(char *bottom, size_t size);

/* Makes the sanitizers forget what a thread did on the stack. */
void cml_stacks_forget(const StackPool *pool, void *top);

INLINE bool is_annex(const StackPool *pool)
{
    return pool->ordinary != pool;
}

INLINE StackPool *pool_annex(const StackPool *pool)
{
    return load_acquire(&pool->annex);
}

INLINE char *stack_bottom(const StackPool *pool, char *top)
{
    return top - (uintptr_t)top % pool->page - pool->size;
}

#endif
