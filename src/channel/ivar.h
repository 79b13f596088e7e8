/* A cell that is written once. A nack is an ivar whose value is empty. */
#ifndef CHANNEL_IVAR_H
#define CHANNEL_IVAR_H

#include "wait/wait_list.h"

typedef struct Ivar {
    Object object;
    size_t size;
    void (*drop)(void *);
    Lock lock; /* covers the readers and the write */
    WaitList readers;
    atomic_bool written; /* its release pairs with a reader's acquire, and publishes the value */
    _Alignas(CACHE_LINE) char value[];
} Ivar;

extern HIDDEN const Kind cml_ivar_kind;

INLINE bool ivar_is_written(const Ivar *ivar)
{
    return load_acquire(&ivar->written);
}

/* Writes the value and serves the readers. Returns CML_OK or CML_ALREADY. For a nack, `value` is NULL. */
int cml_ivar_write(Host *host, Ivar *ivar, const void *value);

#endif
