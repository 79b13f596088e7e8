/* Counted copies of bytes, so that a value can be written to a slow client while no lock is held. */
#ifndef TEXT_H
#define TEXT_H

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "table.h"

typedef struct Text {
    atomic_size_t references;
    struct Text *next; /* in a list */
    size_t size;
    char bytes[];
} Text;

/* Returns a text whose bytes the caller fills in, or NULL without memory. */
static inline Text *text_with_room(size_t size)
{
    Text *text = malloc(sizeof *text + size);
    if (text) {
        atomic_init(&text->references, 1);
        text->next = NULL;
        text->size = size;
    }
    return text;
}

/* Returns NULL without memory. */
static inline Text *text_new(Span span)
{
    Text *text = text_with_room(span.size);
    if (text)
        memcpy(text->bytes, span.bytes, span.size);
    return text;
}

static inline Text *text_retain(Text *text)
{
    if (text)
        text->references++;
    return text;
}

static inline void text_release(Text *text)
{
    if (text && --text->references == 0)
        free(text);
}

/* Releases a text and all that follow it. */
static inline void text_release_all(Text *first)
{
    for (Text *next; first; first = next) {
        next = first->next;
        text_release(first);
    }
}

static inline Span span_of(const Text *text)
{
    return (Span){text->bytes, text->size};
}

#endif
