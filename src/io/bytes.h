/* A queue of bytes in one piece of memory. */
#ifndef IO_BYTES_H
#define IO_BYTES_H

#include "base/memory.h"

enum {
    BYTES_CAPACITY = 16 * 1024, /* the usual capacity, which fills a TLS record */
    BYTES_SLACK = 8,            /* bytes_trim copies a queue only if that makes its memory this many times smaller */
};

/* Starts out zeroed, with no memory. */
typedef struct {
    char *memory;
    size_t start, end, capacity;
} Bytes;

INLINE size_t bytes_length(const Bytes *bytes)
{
    return bytes->end - bytes->start;
}

/* The queue must have memory. */
INLINE char *bytes_first(const Bytes *bytes)
{
    return bytes->memory + bytes->start;
}

INLINE size_t bytes_room(const Bytes *bytes)
{
    return bytes->capacity - bytes->end;
}

static inline void bytes_clear(Bytes *bytes)
{
    memory_free(bytes->memory);
    *bytes = (Bytes){0};
}

/* Moves the bytes to the start of new memory. Returns false without memory. */
static inline bool bytes_resize(Bytes *bytes, size_t capacity)
{
    const size_t length = bytes_length(bytes);
    char *memory = memory_new(0, capacity, 1);
    if (!memory)
        return false;
    if (length > 0)
        memcpy(memory, bytes_first(bytes), length);
    memory_free(bytes->memory);
    *bytes = (Bytes){memory, 0, length, capacity};
    return true;
}

/* Makes room for at least one more byte at the end. Returns false without memory. The bytes move to the front only if
 * as many have been dropped, which keeps the total cost linear. */
static inline bool bytes_make_room(Bytes *bytes)
{
    const size_t length = bytes_length(bytes);
    if (bytes->capacity < BYTES_CAPACITY)
        return bytes_resize(bytes, BYTES_CAPACITY);
    if (length > bytes->start)
        return bytes_room(bytes) > 0 || bytes_resize(bytes, MAX_OF(2 * length, BYTES_CAPACITY));
    memmove(bytes->memory, bytes_first(bytes), length);
    bytes->start = 0;
    bytes->end = length;
    return true;
}

/* Drops the first bytes, and keeps the memory. */
INLINE void bytes_drop(Bytes *bytes, size_t count)
{
    bytes->start += count;
    if (bytes->start == bytes->end)
        bytes->start = bytes->end = 0;
}

/* Frees the memory that a queue does not need while it is idle. */
static inline void bytes_trim(Bytes *bytes)
{
    const size_t length = bytes_length(bytes);
    if (length == 0)
        bytes_clear(bytes);
    else if (length <= bytes->capacity / BYTES_SLACK)
        (void)bytes_resize(bytes, length);
}

#endif
