/* Groups of threads. A member's error is cml_fail, or a negative result other than CML_CANCELED and
 * CML_CLOSED. */
#ifndef CML_GROUP_H
#define CML_GROUP_H

#include "event.h"
#include "thread.h"

/* What a member's error does to the others. */
typedef enum {
    CML_TOGETHER,    /* it cancels them */
    CML_INDEPENDENT, /* it does not: a server's connections */
} cml_group_mode;

CML_API_ int cml_group_spawn_raw(const char *site, size_t copy, cml_group *group, cml_fn *fn,
                                 const void *arg) CML_CHECKED_;

/* Runs fn as one more member of a new group, and waits for the others however fn is left. If fn gives a
 * negative status they are canceled. The result is the first error, else why the caller was interrupted,
 * else fn's. fn borrows the group. Needs a run. */
CML_API_ int cml_with_group(cml_group_mode mode, int (*fn)(cml_group *group, void *arg), void *arg) CML_CHECKED_;

/* A group that outlives the call that made it; the caller releases it. NULL on failure. Needs a run. */
CML_API_ cml_group *cml_group_new(cml_group_mode mode);

/* cml_spawn, into a group. */
CML_INLINE_ CML_CHECKED_ int cml_group_spawn(cml_group *group, cml_fn *fn, void *arg)
{
    return cml_group_spawn_raw(NULL, 0, group, fn, arg);
}
#define cml_group_spawn(...) cml_group_spawn_raw(CML_HERE_, 0, __VA_ARGS__)

/* cml_spawn_copy, into a group. */
#define cml_group_spawn_copy(group, fn, ...) \
    cml_group_spawn_raw(CML_HERE_, CML_COPY_SIZE_(__VA_ARGS__), (group), (fn), (__VA_ARGS__))

/* Returns only once every member has ended, with the first error or CML_OK. A caller that is canceled or out
 * of time cancels the members, waits for them, and gets that reason. A member gets -EDEADLK. The next spawn
 * into a group that was waited for, and not canceled, clears its error. */
CML_API_ int cml_group_wait(cml_group *group) CML_CHECKED_;

/* Cancels the members, and any that join later. Never waits. */
CML_API_ void cml_group_cancel(cml_group *group);

/* Ready while the group has no member, with the first error or CML_OK. It only watches: losing cancels
 * nobody. */
CML_INLINE_ CML_CHECKED_ cml_event cml_on_group(cml_group *group)
{
    return cml_event_(CML_TAKE_, group, NULL, 0);
}

#endif
