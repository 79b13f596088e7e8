/* Joins OS threads that end of their own accord. Each such thread joins the thread that retired before it, so at most
 * one thread is left for the owner to join. The owner's mutex covers the record. */
#ifndef THREAD_RETIREE_H
#define THREAD_RETIREE_H

#include <pthread.h>

#include "base/compiler.h"

typedef struct {
    bool exists;
    pthread_t thread;
} Retiree;

/* Records the calling OS thread as the latest to retire. Returns the previous retiree, which the caller must join. */
INLINE Retiree retiree_succeed(Retiree *latest)
{
    const Retiree previous = *latest;
    *latest = (Retiree){true, pthread_self()};
    return previous;
}

INLINE void retiree_join(Retiree retiree)
{
    if (retiree.exists)
        pthread_join(retiree.thread, NULL);
}

#endif
