#include "os/fence.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/spin.h"
#include "os/fork.h"

enum { MEMBARRIER_EXPEDITED = 1 << 3, MEMBARRIER_REGISTER_EXPEDITED = 1 << 4 };

bool cml_fences_are_asymmetric;

static bool register_process(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_REGISTER_EXPEDITED, 0, 0) == 0;
}

void cml_fence_init(void)
{
    cml_fences_are_asymmetric = register_process();
}

/* Linux passes the registration on to a child, but gVisor does not. */
IN_FORKED_CHILD(register_child)
{
    const int saved = errno;
    if (cml_fences_are_asymmetric)
        (void)register_process();
    errno = saved;
}

void cml_fence_heavy(void)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (!cml_fences_are_asymmetric)
        return;
    for (unsigned round = 0; syscall(SYS_membarrier, MEMBARRIER_EXPEDITED, 0, 0) != 0; round++) {
        if (errno != ENOMEM) {
            /* Other threads rely on the fence at this moment, so there is no safe way on. */
            perror("libcml: membarrier worked at start-up and is now refused; allow it in the seccomp filter");
            abort();
        }
        spin_back_off(round);
    }
}
