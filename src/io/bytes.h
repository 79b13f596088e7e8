/* A queue of bytes in one piece of memory. */
#ifndef IO_BYTES_H
#define IO_BYTES_H

#include "base/memory.h"

/* The usual capacity, which is the most that a TLS record holds. */
enum { BYTES_CAPACITY = 16 * 1024 };

/* Starts out zeroed, with no memory. */
typedef struct {
    char *memory;
    size_t start, end, capacity;
} Bytes;

INLINE size_t bytes_length(const Bytes *bytes)
{
    return bytes->end - bytes->start;
}

INLINE size_t bytes_room(const Bytes *bytes)
{
    return bytes->capacity - bytes->end;
}

/* Makes room for at least one more byte at the end. False without memory. */
static inline bool bytes_make_room(Bytes *bytes)
{
    if (bytes_room(bytes) > 0)
        return true;
    const size_t length = bytes_length(bytes);
    const bool must_grow = length >= bytes->capacity / 2;
    const size_t capacity = must_grow ? MAX_OF(2 * bytes->capacity, BYTES_CAPACITY) : bytes->capacity;
    char *memory = must_grow ? memory_new(0, capacity, 1) : bytes->memory;
    if (!memory)
        return false;
    if (length > 0)
        memmove(memory, bytes->memory + bytes->start, length);
    if (must_grow)
        memory_free(bytes->memory);
    *bytes = (Bytes){memory, 0, length, capacity};
    return true;
}

/* Drops the first bytes. Memory that a long message needed goes with the last of them. */
static inline void bytes_drop(Bytes *bytes, size_t count)
{
    bytes->start += count;
    if (bytes->start < bytes->end)
        return;
    bytes->start = bytes->end = 0;
    if (bytes->capacity > BYTES_CAPACITY) {
        memory_free(bytes->memory);
        *bytes = (Bytes){0};
    }
}

#endif
