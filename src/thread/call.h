/* What whole calls and races share. Each runs its functions as the members of a group that serves the call.
 *
 * Such a group lies in the caller's frame, and no user gets hold of it. So it needs no references: a member's last
 * touch of the group is to release the group's lock, and the caller takes that lock or is woken after that. The end of
 * a run leaves it to the caller to cancel the members. */
#ifndef THREAD_CALL_H
#define THREAD_CALL_H

#include "thread/group.h"

/* Sets up a group that serves a call. The members see the caller's scoped values. */
void cml_call_group_init(cml_group *group, const char *label);

/* Spawns a member whose stack is as large as the caller's. The member gets a copy of the bytes at arg. */
int cml_call_spawn(const char *site, cml_group *group, cml_fn *fn, const void *arg, size_t size);

#endif
