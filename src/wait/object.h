/* Counted objects, and the interface through which a choice knows the sources of events. */
#ifndef WAIT_OBJECT_H
#define WAIT_OBJECT_H

#include "sched/host.h"

typedef struct Object Object;
typedef struct Offer Offer;

/* The event is not ready. CML_AGAIN would not do, since a group's member may return that as its result. */
#define NOT_READY ((ssize_t)INT64_MIN)

/* The attempt has committed, and the source's `finish` is to do the work. */
#define AFTER_COMMIT (NOT_READY + 1)

/* The attempt has had no effect, but what the choice saw before the attempt is out of date. */
#define LOOK_AGAIN (NOT_READY + 2)

INLINE ssize_t again_as_not_ready(ssize_t result)
{
    return result == CML_AGAIN ? NOT_READY : result;
}

/* One way to wait on an object, such as sending to a bounded channel. */
typedef struct cml_source_ {
    /* Returns false only if the event was not ready at some instant during the call. Has no effect. A store that makes
     * the event ready is a release, which pairs with the fence between the peeks of a choice in order. */
    _Alignas(CACHE_LINE) bool (*peek)(Host *host, const cml_event *event);
    /* Does the event and returns its result, or returns NOT_READY and has no effect. */
    ssize_t (*attempt)(Host *host, const cml_event *event);
    /* Queues the offer of a waiting thread. Returns false, with nothing queued, if the event may be ready. */
    bool (*enrol)(Host *host, Offer *offer);
    /* Takes the offer back, if it is still queued. */
    void (*withdraw)(Host *host, Offer *offer);
    const char *purpose; /* for reports: "to send to" */
    /* Returns the result after AFTER_COMMIT, or after a claimant has committed the offer with CML_OK. It runs once the
     * losers have ended, and may wait. Only sources of CML_SOURCE_ events may have it. A CML_BRANCH_ event may name a
     * source that has nothing else: the branch then runs this function, which needs more of the event than `data_`. */
    ssize_t (*finish)(const cml_event *event);
    /* For a choice in order, which must not take an event that became ready only after the choice had peeked at an
     * earlier event. As peek, but the answer is exact, even if that takes a lock or a system call. Where a CML_SOURCE_
     * event has no probe, such a choice attempts the event whatever peek says. */
    bool (*probe)(Host *host, const cml_event *event);
    /* For a choice in order, where the peek is inexact and no probe can make up for that. As attempt, but returns
     * LOOK_AGAIN if what made the peek true has come to nothing. May be NULL. */
    ssize_t (*attempt_in_order)(Host *host, const cml_event *event);
} Source;

/* A Source.peek that is always true: the event is always ready, or only an attempt can tell. */
bool cml_peek_always(Host *host, const cml_event *event);

INLINE cml_event source_event(const Source *source, void *object, const void *data, int64_t amount)
{
    cml_event event = cml_event_(CML_SOURCE_, object, data, amount);
    event.source_ = source;
    return event;
}

/* Returns an event that is ready with -EINVAL. */
INLINE cml_event invalid_event(void)
{
    return cml_event_(CML_TAKE_, NULL, NULL, 0);
}

typedef void Drop(void *value);

/* What becomes of a value that is taken into NULL. */
typedef struct {
    Drop *drop; /* NULL if the value needs nothing done */
    size_t size;
} Discard;

/* What the objects of one type share. Each function but `destroy` may be NULL. */
typedef struct {
    const Source *give, *take; /* of its CML_GIVE_ and CML_TAKE_ events */
    int (*close)(Object *object);
    void (*destroy)(Object *object); /* may run users' callbacks, and so switch threads */
    void (*shut_down)(void *object); /* is called when a custodian that owns the object is shut down */
    /* Is called before shut_down, and takes no lock. Returns true if the object cannot be closed yet, in which case
     * the object keeps a use of its owner until it has called shut_down itself. */
    bool (*postpone_shut_down)(void *object, cml_custodian *owner);
    Discard (*discard)(const Object *object);
    /* For reports: the thread that holds the object, or NULL. The thread may have ended: only compare the address. */
    const Thread *(*holder)(const Object *object);
    const Object *(*mutex)(const Object *object); /* for reports: a condition's mutex */
    /* Whether a notifier may watch `give` and `take`; see lookout.h. To enrol there must only queue the offer, and
     * wait_list_claim must meet the offer whenever its event could be done. */
    bool allows_lookouts;
    /* As Source.enrol, for an object that keeps lookouts apart from its waiters. */
    bool (*enrol_lookout)(Host *host, Offer *offer);
} Kind;

struct Object {
    const Kind *kind;
    _Atomic size_t references;
    const char *label; /* for reports: "a nack" */
};

INLINE void object_init(Object *object, const Kind *kind, const char *label)
{
    object->kind = kind;
    atomic_init(&object->references, 1);
    object->label = label;
}

INLINE void object_retain(Object *object)
{
    atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
}

/* The last reference needs no atomic instruction. The library may add a reference while it relies on the caller's (C7),
 * but only before the effect that lets the caller release. So a count of one cannot rise. */
INLINE void object_release(Object *object)
{
    perturb();
    race_release(&object->references);
    if (load_acquire(&object->references) == 1 ||
        atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) == 1) {
        race_acquire(&object->references);
        object->kind->destroy(object);
    }
}

/* Marks an object as closed and commits the offers that wait on it, adding their threads to `woken`. Returns false if
 * the object was closed already. */
typedef bool Sealer(Host *host, Object *object, List *woken);

/* Does the work of Kind.close. */
int cml_close_with(Object *object, Sealer *seal);

/* Calls drop as a user's callback for each value that `next` takes out of the container, and then calls `finish`. If a
 * drop fails its thread, the unwinding goes on with the next value. Either `drop` or `finish` may be NULL. */
void cml_drop_each(void *container, Drop *drop, void *(*next)(void *container), void (*finish)(void *container));

#endif
