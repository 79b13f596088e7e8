/* Short names for the compiler's extensions and for the memory orders. */
#ifndef BASE_COMPILER_H
#define BASE_COMPILER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define HIDDEN __attribute__((visibility("hidden")))

#define CONTAINER_OF(pointer, Type, member) ((Type *)(void *)((char *)(pointer)-offsetof(Type, member)))
#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))

#define load_relaxed(object) atomic_load_explicit((object), memory_order_relaxed)
#define load_acquire(object) atomic_load_explicit((object), memory_order_acquire)
#define store_relaxed(object, value) atomic_store_explicit((object), (value), memory_order_relaxed)
#define store_release(object, value) atomic_store_explicit((object), (value), memory_order_release)

/* For a counter that has one writer at a time, and readers that take no lock. */
#define add_relaxed(object, amount) store_relaxed((object), load_relaxed(object) + (amount))
#define subtract_relaxed(object, amount) store_relaxed((object), load_relaxed(object) - (amount))

/* As add_relaxed with 1 or -1, for the hottest counters. gcc makes three instructions of a relaxed load and store,
 * where clang makes one, as both do for a plain variable. */
#if defined __x86_64__ && !defined __clang__
#define step_relaxed(object, step) __asm__("add%z0 %1, %0" : "+m"(*(object)) : "i"(step))
#else
#define step_relaxed(object, step) add_relaxed(object, (__typeof__(load_relaxed(object)))(step))
#endif

enum { CACHE_LINE = 64 };

INLINE size_t round_up(size_t size, size_t power_of_two)
{
    return (size + power_of_two - 1) & ~(power_of_two - 1);
}

#endif
