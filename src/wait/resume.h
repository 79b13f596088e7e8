/* The return from a function that has parked. The processor expects it to go where the previous thread's function would
 * have returned. Where both threads run the same code that is right, for the outer frames too; otherwise the function
 * returns by a jump. A jump leaves the predictions for outer frames off by one, so it suits only a function that
 * returns to the user's code. Only speed depends on this, so a park that notes no return site does no harm. */
#ifndef WAIT_RESUME_H
#define WAIT_RESUME_H

#include "arch/returns.h"
#include "sched/host.h"

/* Notes where the calling function, into which this is inlined, will return to. Call it before parking. */
INLINE void note_return_site(Host *host)
{
    if (RETURNS_BY_JUMP)
        host->return_site = __builtin_return_address(0);
}

INLINE bool is_return_expected(void)
{
    return !RETURNS_BY_JUMP || host_if_any()->return_site == __builtin_return_address(0);
}

/* Stands after `return` in such a function. For a tail call, the offers and the timer must have gone out of scope. */
#define RESUME_WITH(value)                                          \
    (is_return_expected() ? (value)                                 \
                          : _Generic((value), int                   \
                                     : jump_with_status, ssize_t    \
                                     : jump_with_result, cml_choice \
                                     : jump_with_choice)(value))

#endif
