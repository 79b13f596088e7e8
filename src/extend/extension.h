/* The library's part of a user's object. This part lies in front of the user's struct, so that it can grow under
 * programs that are already linked. The user's struct starts with the Object. */
#ifndef EXTEND_EXTENSION_H
#define EXTEND_EXTENSION_H

#include <pthread.h>

#include "wait/object.h"

typedef struct Extension {
    _Alignas(CACHE_LINE) cml_object_type type; /* constant */
    /* The custodian whose close of the object has been postponed. Is set once, and whoever sets it owns the link. */
    cml_custodian *_Atomic postponed_by;
    struct Extension *next_postponed;
    atomic_bool is_closing; /* cml_close has been called */
    bool is_closed;         /* under the mutex */
    /* Covers the rest, and the user's fields. A spin lock would not do, since users' code runs under the mutex. */
    pthread_mutex_t mutex;
    List queues; /* the request queues that have offers, in the order in which they are served next */
    size_t queue_count;
    struct RequestQueue *spare; /* an empty queue, which saves most waits an allocation; or NULL */
} Extension;

INLINE Extension *extension_of(void *object)
{
    return (Extension *)object - 1;
}

/* Whether the caller is inside a callback of some object. The caller may then take no object's lock. */
INLINE bool holds_object_lock(const Host *host)
{
    return host->current->wait.confinement == CONFINED_UNDER_LOCK;
}

/* The source of cml_on_object. */
extern HIDDEN const Source cml_requesting;

/* Marks the object as closed, and ends the waits on it. */
void cml_extension_seal(void *object);

/* The Kind.postpone_shut_down of a user's object. A close needs the object's lock, so a caller that holds the lock of
 * any such object closes the object once it has unlocked. */
bool cml_extension_postpone_close(void *object, cml_custodian *owner);

#endif
