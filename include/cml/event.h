/* Events and choice. An event is a plain value that owns nothing, and may be used again. */
#ifndef CML_EVENT_H
#define CML_EVENT_H

#include "base.h"

/* Tells the partner of a branch that the branch has lost. A counted object. */
typedef struct cml_nack cml_nack;

/* Programs have these numbers compiled in: add only at the end. */
enum cml_event_kind_ {
    CML_NEVER_,
    CML_ALWAYS_,
    CML_AFTER_,
    CML_AT_,
    CML_BRANCH_,
    CML_GIVE_,   /* to object_, from data_ */
    CML_TAKE_,   /* from object_, into data_ */
    CML_SOURCE_, /* source_ does the work */
};

struct cml_source_;

/* Something to wait for. */
typedef struct {
    const struct cml_source_ *source_; /* first, so that a number or a handle in a list of events does not compile */
    enum cml_event_kind_ kind_;
    union {
        void *object_;
        cml_fn *fn_;
    };
    void *data_;
    int64_t amount_;
} cml_event;

/* index: the event committed, and result: as from cml_sync. Or index -1, and result: the reason. */
typedef struct {
    int index;
    ssize_t result;
} cml_choice;

CML_API_ ssize_t cml_sync_raw(const cml_event *event, cml_time limit) CML_CHECKED_;

CML_INLINE_ CML_CHECKED_ cml_event cml_event_(enum cml_event_kind_ kind, void *object, const void *data, int64_t amount)
{
    cml_event event;
    event.kind_ = kind;
    event.object_ = object;
    event.data_ = (void *)(uintptr_t)data;
    event.amount_ = amount;
    event.source_ = NULL;
    return event;
}

/* Were out a pointer to const, clang would hold that the variable behind it stays uninitialised. */
CML_INLINE_ CML_CHECKED_ cml_event cml_take_event_(void *object, void *out)
{
    return cml_event_(CML_TAKE_, object, out, 0);
}

/* Ready once the duration has passed, counted from when the event is offered. */
CML_INLINE_ CML_CHECKED_ cml_event cml_after(cml_time duration)
{
    return cml_event_(CML_AFTER_, NULL, NULL, duration);
}

/* Ready from the instant on. */
CML_INLINE_ CML_CHECKED_ cml_event cml_at(cml_time instant)
{
    return cml_event_(CML_AT_, NULL, NULL, instant);
}

/* Always ready, with CML_OK. */
CML_INLINE_ CML_CHECKED_ cml_event cml_always(void)
{
    return cml_event_(CML_ALWAYS_, NULL, NULL, 0);
}

/* Never ready. */
CML_INLINE_ CML_CHECKED_ cml_event cml_never(void)
{
    return cml_event_(CML_NEVER_, NULL, NULL, 0);
}

/* Any function as an event: fn runs up to its first wait, which is its commit point. If that wait wins, fn
 * goes on and its result is the event's. If it loses, it returns CML_CANCELED and fn runs to its end. */
CML_INLINE_ CML_CHECKED_ cml_event cml_branch(cml_fn *fn, void *arg)
{
    cml_event event = cml_event_(CML_BRANCH_, NULL, arg, 0);
    event.fn_ = fn;
    return event;
}

/* The events of an array as one event, each with the chance that it would have if it were listed in that event's place.
 * If one of them wins, its result is this event's, and its position goes to *index, unless index is NULL. The array
 * must last until the choice returns. */
CML_API_ cml_event cml_on_any(const cml_event *events, size_t count, int *index) CML_CHECKED_;

/* CML's withNack: a nack that is ready once the choice is left without the caller's branch. The caller
 * releases it. NULL when out of memory. */
CML_API_ cml_nack *cml_nack_new(void);

/* Ready once the nack is. */
CML_INLINE_ CML_CHECKED_ cml_event cml_on_nack(cml_nack *nack)
{
    return cml_event_(CML_TAKE_, nack, NULL, 0);
}

/* Waits for one event, and returns what its plain call, or the branch, gave. */
CML_INLINE_ CML_CHECKED_ ssize_t cml_sync(cml_event event)
{
    return cml_sync_raw(&event, CML_FOREVER);
}

/* As cml_sync, but returns CML_TIMEOUT if the event is still not ready when the limit has passed. */
CML_INLINE_ CML_CHECKED_ ssize_t cml_sync_for(cml_event event, cml_time limit)
{
    return cml_sync_raw(&event, limit);
}

/* Waits for exactly one of the events, drawn uniformly from those that are ready; the others have no effect.
 * More than INT_MAX events return -EINVAL. */
CML_API_ cml_choice cml_choose_n(const cml_event *events, size_t count) CML_CHECKED_;

/* As cml_choose_n, but returns CML_AGAIN where none is ready. It is not a wait. */
CML_API_ cml_choice cml_try_choose_n(const cml_event *events, size_t count) CML_CHECKED_;

/* cml_choose_n over the arguments. */
#define cml_choose(...) CML_AMONG_(cml_choose_n, __VA_ARGS__)

/* cml_try_choose_n over the arguments. */
#define cml_try_choose(...) CML_AMONG_(cml_try_choose_n, __VA_ARGS__)

/* As cml_choose_n, but of the events that are ready it takes the first, so a busy event starves those after it. Nor
 * does a race make it pass over an earlier event on a channel or the like that was ready first, or one on a descriptor
 * that was ready when the choice began. A choice inside a
 * branch keeps its own rule among its own events. */
CML_API_ cml_choice cml_choose_first_n(const cml_event *events, size_t count) CML_CHECKED_;

/* As cml_choose_first_n, but returns CML_AGAIN where none is ready. It is not a wait. */
CML_API_ cml_choice cml_try_choose_first_n(const cml_event *events, size_t count) CML_CHECKED_;

/* The same two over the arguments. */
#define cml_choose_first(...) CML_AMONG_(cml_choose_first_n, __VA_ARGS__)
#define cml_try_choose_first(...) CML_AMONG_(cml_try_choose_first_n, __VA_ARGS__)

#endif
