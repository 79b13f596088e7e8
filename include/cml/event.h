/* Events and choice. An event describes an operation that a choice may perform, or "commit". It is a plain, reusable
 * value that owns nothing. */
#ifndef CML_EVENT_H
#define CML_EVENT_H

#include "base.h"

/* A counted object that notifies another thread when a branch is not chosen. */
typedef struct cml_nack cml_nack;

/* These numbers are compiled into programs: add only at the end. */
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

/* An operation to wait for. */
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

/* The position and result of the committed event, or -1 and the reason that none committed. */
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

/* If out pointed to const, clang would consider the variable uninitialised afterwards. */
CML_INLINE_ CML_CHECKED_ cml_event cml_take_event_(void *object, void *out)
{
    return cml_event_(CML_TAKE_, object, out, 0);
}

/* Ready once the duration has passed since the event was offered. */
CML_INLINE_ CML_CHECKED_ cml_event cml_after(cml_time duration)
{
    return cml_event_(CML_AFTER_, NULL, NULL, duration);
}

/* Ready once cml_now() reaches the instant. */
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

/* Makes a function an event: fn runs up to its first wait, which joins the choice. If that wait is chosen, fn continues
 * and its result is the event's. Otherwise the wait returns CML_CANCELED and fn runs to its end. See also
 * cml_on_return. */
CML_INLINE_ CML_CHECKED_ cml_event cml_branch(cml_fn *fn, void *arg)
{
    cml_event event = cml_event_(CML_BRANCH_, NULL, arg, 0);
    event.fn_ = fn;
    return event;
}

/* Adds an array's events to a choice, as if each were listed there. If one is chosen, its result is this event's, and
 * its position is stored in *index unless index is NULL. The array must last until the choice returns. */
CML_API_ cml_event cml_on_any(const cml_event *events, size_t count, int *index) CML_CHECKED_;

/* Returns a new nack, or NULL without memory. The nack becomes ready if the choice ends without choosing the caller's
 * branch. The caller releases the nack. */
CML_API_ cml_nack *cml_nack_new(void);

/* Ready once the nack's branch has lost. */
CML_INLINE_ CML_CHECKED_ cml_event cml_on_nack(cml_nack *nack)
{
    return cml_event_(CML_TAKE_, nack, NULL, 0);
}

/* Waits for one event, and returns its result. */
CML_INLINE_ CML_CHECKED_ ssize_t cml_sync(cml_event event)
{
    return cml_sync_raw(&event, CML_FOREVER);
}

/* Like cml_sync, but returns CML_TIMEOUT if the event is not ready within the limit. */
CML_INLINE_ CML_CHECKED_ ssize_t cml_sync_for(cml_event event, cml_time limit)
{
    return cml_sync_raw(&event, limit);
}

/* Waits until an event is ready, and commits exactly one, drawn uniformly from the ready events. The others have no
 * effect. Returns -EINVAL for more than INT_MAX events. */
CML_API_ cml_choice cml_choose_n(const cml_event *events, size_t count) CML_CHECKED_;

/* Like cml_choose_n, but returns CML_AGAIN if no event is ready. Never waits. */
CML_API_ cml_choice cml_try_choose_n(const cml_event *events, size_t count) CML_CHECKED_;

/* Calls cml_choose_n on the listed events. */
#define cml_choose(...) CML_AMONG_(cml_choose_n, __VA_ARGS__)

/* Calls cml_try_choose_n on the listed events. */
#define cml_try_choose(...) CML_AMONG_(cml_try_choose_n, __VA_ARGS__)

/* Like cml_choose_n, but commits the first ready event, so a busy event starves later events. It never skips an earlier
 * event that has been ready since the choice began. Among channel-like events, it also never skips one that has been
 * ready since before the winner was first ready during the choice. A choice inside a branch applies its own rule. */
CML_API_ cml_choice cml_choose_first_n(const cml_event *events, size_t count) CML_CHECKED_;

/* Like cml_choose_first_n, but returns CML_AGAIN if no event is ready. Never waits. */
CML_API_ cml_choice cml_try_choose_first_n(const cml_event *events, size_t count) CML_CHECKED_;

/* Call those two functions on the listed events. */
#define cml_choose_first(...) CML_AMONG_(cml_choose_first_n, __VA_ARGS__)
#define cml_try_choose_first(...) CML_AMONG_(cml_try_choose_first_n, __VA_ARGS__)

#endif
