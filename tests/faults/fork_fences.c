/* A forked child on a kernel, such as gVisor's, that does not pass the membarrier registration on. */
#include <stdarg.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/fence.h"
#include "support/harness.h"
#include "support/process.h"

long __real_syscall(long number, ...);
long __wrap_syscall(long number, ...);

/* The arguments that the caller left out are read too. */
__attribute__((no_sanitize_address)) long __wrap_syscall(long number, ...)
{
    enum { REGISTER_EXPEDITED = 1 << 4, MOST_ARGUMENTS = 6 };

    static _Atomic pid_t registered;
    long arguments[MOST_ARGUMENTS];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < MOST_ARGUMENTS; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_membarrier && (int)arguments[0] == REGISTER_EXPEDITED)
        registered = getpid();
    if (number == SYS_membarrier && registered != getpid()) {
        errno = EPERM;
        return -1;
    }
    return __real_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
}

SINGLE_TEST(a_child_registers_for_heavy_fences_again)
{
    EXPECT_OK(cml_yield());
    const pid_t child = fork();
    EXPECT(child >= 0);
    cml_fence_heavy();
    if (child == 0)
        _exit(0);
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
}
