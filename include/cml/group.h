/* Groups of threads. A member's error is cml_fail, or a negative result other than CML_CANCELED and CML_CLOSED. */
#ifndef CML_GROUP_H
#define CML_GROUP_H

#include "event.h"
#include "thread.h"

/* The effect of a member's error. */
typedef enum {
    CML_TOGETHER,    /* cancels the other members */
    CML_INDEPENDENT, /* leaves them running, as for a server's connections */
} cml_group_mode;

CML_API_ int cml_group_spawn_raw(const char *site, size_t copy, cml_group *group, cml_fn *fn,
                                 const void *arg) CML_CHECKED_;

/* Calls fn as a member of a new group, which fn borrows, and then waits for the other members. If fn returns a negative
 * status, they are canceled first. Returns the first error, or else the reason that the caller was interrupted, or else
 * fn's result. Returns CML_NO_RUN outside a run. */
CML_API_ int cml_with_group(cml_group_mode mode, int (*fn)(cml_group *group, void *arg), void *arg) CML_CHECKED_;

/* Returns a new group that the caller releases, or NULL without memory or outside a run. */
CML_API_ cml_group *cml_group_new(cml_group_mode mode);

/* Like cml_spawn, into a group. */
CML_INLINE_ CML_CHECKED_ int cml_group_spawn(cml_group *group, cml_fn *fn, void *arg)
{
    return cml_group_spawn_raw(NULL, 0, group, fn, arg);
}
#define cml_group_spawn(...) cml_group_spawn_raw(CML_HERE_, 0, __VA_ARGS__)

/* Like cml_spawn_copy, into a group. */
#define cml_group_spawn_copy(group, fn, ...) \
    cml_group_spawn_raw(CML_HERE_, CML_COPY_SIZE_(__VA_ARGS__), (group), (fn), (__VA_ARGS__))

/* Waits for every member to end, and returns the first error or CML_OK. If the caller is canceled or out of time,
 * cancels the members, still waits, and returns that reason. Returns -EDEADLK to a member. After a wait, the next spawn
 * into an uncanceled group clears its error. */
CML_API_ int cml_group_wait(cml_group *group) CML_CHECKED_;

/* Cancels all present and future members. Never waits. */
CML_API_ void cml_group_cancel(cml_group *group);

/* Ready while the group is empty, with the first error or CML_OK. The event never cancels members. */
CML_INLINE_ CML_CHECKED_ cml_event cml_on_group(cml_group *group)
{
    return cml_event_(CML_TAKE_, group, NULL, 0);
}

#endif
