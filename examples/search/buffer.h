/* A growing array of bytes. */
#ifndef SEARCH_BUFFER_H
#define SEARCH_BUFFER_H

#include <stddef.h>

/* All zeroes is an empty buffer. */
typedef struct {
    char *bytes;
    size_t length;
    size_t capacity;
} Buffer;

/* Makes room for count more bytes. Returns 0 or -ENOMEM. */
int buffer_reserve(Buffer *buffer, size_t count);

/* Appends the bytes. Returns 0 or -ENOMEM. */
int buffer_append(Buffer *buffer, const char *bytes, size_t count);

/* Frees a Buffer's bytes. Its type suits a channel's drop function. */
void buffer_free(void *buffer);

#endif
