#include "stacks.h"

#include <sys/syscall.h>

enum { GUARD_INSTALL = 102 }; /* MADV_GUARD_INSTALL, which older headers lack */

__attribute__((noinline)) static int descend(uintptr_t top, size_t bytes)
{
    volatile char frame[256] = {1};
    if (top - (uintptr_t)__builtin_frame_address(0) < bytes)
        frame[1] = (char)descend(top, bytes);
    return frame[1];
}

int use_stack(void *bytes)
{
    return descend((uintptr_t)__builtin_frame_address(0), *(const size_t *)bytes);
}

int use_stack_in_branch(void *bytes)
{
    return (int)cml_sync(cml_branch(use_stack, bytes));
}

void force_older_guards(void)
{
    fail_system_call_when(SYS_madvise, 2, GUARD_INSTALL, EINVAL);
}
