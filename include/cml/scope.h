/* Clean-up at the end of a block, and scoped values. */
#ifndef CML_SCOPE_H
#define CML_SCOPE_H

#include "sync.h"

/* Releases the object that the variable holds when the enclosing block is left in any way but longjmp, including
 * CML_TRY and cml_fail. Set the variable to NULL to keep the object. The macro is a declaration. A block's deferred
 * steps run newest first. */
#define CML_DEFER_RELEASE(variable) \
    CML_DEFER_(__COUNTER__, cml_release_variable_, ((void)sizeof(CML_OBJECT_(variable)), &(variable)))

/* Like CML_DEFER_RELEASE, but unlocks the mutex if the thread still holds it. The argument is evaluated immediately. */
#define CML_DEFER_UNLOCK(mutex) CML_DEFER_(__COUNTER__, cml_unlock_deferred_, CML_MUTEX_(mutex))

/* Calls fn(arg) and returns its result. Meanwhile cml_value(key) returns the value in fn, and in the branches and
 * threads that cannot outlive this call: the members of a cml_with_group that fn calls, and whatever fn runs through
 * cml_on_return, cml_race, cml_blocking or cml_run. The key is any address but NULL, usually a static variable's. */
CML_API_ int cml_with_value(const void *key, void *value, cml_fn *fn, void *arg);

/* Returns the value of the innermost cml_with_value that has this key, or NULL if there is no such call. */
CML_API_ void *cml_value(const void *key) CML_CHECKED_;

typedef struct {
    void *room_[8];
} cml_deferred_;

CML_API_ cml_deferred_ *cml_defer_raw(cml_deferred_ *room, void (*step)(void *), const void *arg);
CML_API_ void cml_deferred_end_raw(cml_deferred_ *const *deferred);

CML_INLINE_ void cml_release_variable_(void *variable)
{
    void *object;
    __builtin_memcpy(&object, variable, sizeof object);
    cml_release_raw(object);
}

CML_INLINE_ void cml_unlock_deferred_(void *mutex)
{
    cml_mutex_unlock((cml_mutex *)mutex);
}

#define CML_DEFER_(number, step, arg) CML_DEFER_AS_(number, step, arg)
#define CML_DEFER_AS_(number, step, arg)                                                            \
    CML_NO_JUMP_PAST_(cml_fence_##number)                                                           \
    cml_deferred_ cml_room_##number;                                                                \
    cml_deferred_ *const cml_step_##number __attribute__((cleanup(cml_deferred_end_raw), unused)) = \
        cml_defer_raw(&cml_room_##number, step, arg)

#endif
