/* The library's heap memory, and the copying of users' values. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stdlib.h>
#include <string.h>

#include "base/sanitizer.h"

/* Allocates a header and then an array, on a cache line. Returns NULL on overflow or without memory.
 * glibc's aligned_alloc takes several times as long. */
static inline void *memory_new(size_t header, size_t count, size_t each)
{
    size_t size = 0;
    if (__builtin_mul_overflow(count, each, &size) || size > PTRDIFF_MAX - CACHE_LINE - header)
        return NULL;
    race_ignore_begin();
    unsigned char *block = malloc(header + size + CACHE_LINE);
    race_ignore_end();
    if (!block)
        return NULL;
    const size_t offset = CACHE_LINE - (uintptr_t)block % CACHE_LINE;
    block[offset - 1] = (unsigned char)offset;
    return block + offset;
}

static inline void memory_free(void *memory)
{
    if (!memory)
        return;
    unsigned char *aligned = memory;
    race_ignore_begin();
    free(aligned - aligned[-1]);
    race_ignore_end();
}

static inline void memory_zero(void *memory, size_t size)
{
    race_ignore_begin();
    memset(memory, 0, size);
    race_ignore_end();
}

enum { SMALL_VALUE = 16 }; /* values up to this size are copied inline, without a call of memcpy */

/* Copies at most SMALL_VALUE bytes without a call, as a first and a last piece that may overlap. */
INLINE void copy_small(void *to, const void *from, size_t size)
{
    char *target = to;
    const char *source = from;
    if (likely(size == 8)) {
        __builtin_memcpy(target, source, 8);
    } else if (size > 8) {
        __builtin_memcpy(target, source, 8);
        __builtin_memcpy(target + size - 8, source + size - 8, 8);
    } else if (size >= 4) {
        __builtin_memcpy(target, source, 4);
        __builtin_memcpy(target + size - 4, source + size - 4, 4);
    } else if (size > 0) {
        target[0] = source[0];
        target[size / 2] = source[size / 2];
        target[size - 1] = source[size - 1];
    }
}

INLINE void copy_value(void *to, const void *from, size_t size)
{
    if (likely(size <= SMALL_VALUE)) {
        copy_small(to, from, size);
        return;
    }
    race_ignore_begin();
    memcpy(to, from, size);
    race_ignore_end();
}

#endif
