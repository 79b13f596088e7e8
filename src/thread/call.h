/* What whole calls and races share. Each runs its functions as the members of a group of its own. */
#ifndef THREAD_CALL_H
#define THREAD_CALL_H

#include "thread/group.h"

/* Spawns a member whose stack is as large as the caller's. The member gets a copy of the bytes at arg. */
int cml_call_spawn(const char *site, cml_group *group, cml_fn *fn, const void *arg, size_t size);

#endif
