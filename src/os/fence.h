/* Asymmetric fences. Where two OS threads each store and then load what the other stored, one of them must see the
 * other's store. The frequent side uses the light fence, which costs nothing; the rare side pays for both. */
#ifndef OS_FENCE_H
#define OS_FENCE_H

#include "base/compiler.h"

/* Whether the kernel offers membarrier. Written once, by cml_fence_init, before any fence is used. */
extern HIDDEN bool cml_fences_are_asymmetric;

void cml_fence_init(void);

/* Acts as a full fence on every running thread of the process. */
void cml_fence_heavy(void);

/* The light fence, for code that runs only where fences are asymmetric. */
INLINE void fence_compiler(void)
{
    atomic_signal_fence(memory_order_seq_cst);
}

INLINE void fence_light(void)
{
    if (likely(cml_fences_are_asymmetric))
        fence_compiler();
    else
        atomic_thread_fence(memory_order_seq_cst);
}

#endif
