/* Uses threads' stacks, and steers the way in which they are guarded. */
#ifndef TESTS_STACKS_H
#define TESTS_STACKS_H

#include "process.h"

/* Room for the library's frames, and for the last frame of use_stack. */
#define ALL_BUT_A_LITTLE(bytes) ((size_t)((bytes)-KIB(8)))

/* Bodies that write to as much of a stack as the size_t at their argument says. */
int use_stack(void *bytes);
int use_stack_in_branch(void *bytes);

/* Refuses MADV_GUARD_INSTALL, as kernels before Linux 6.13 do. */
void force_older_guards(void);

#endif
