/* Linux sends a child its PR_SET_PDEATHSIG signal when the OS thread that started the child ends, even though the
 * process lives on. An OS thread that could retire early therefore asks first whether it is a parent. */
#ifndef OS_OFFSPRING_H
#define OS_OFFSPRING_H

#include <stdbool.h>
#include <sys/wait.h>

/* Returns true if the calling OS thread has started a child that nobody has reaped yet. Reaps nothing. */
static inline bool os_thread_has_children(void)
{
    return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) == 0;
}

#endif
