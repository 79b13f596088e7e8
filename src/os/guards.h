/* Stack guards, of three kinds:
 *
 * - A marker (MADV_GUARD_INSTALL, from Linux 6.13) costs no mapping, so a process can have any number of markers.
 * - Elsewhere, and in locked memory, a guard is a PROT_NONE mapping, which also splits the mapping around it. The
 *   kernel limits the mappings of a process, so these guards have a budget, which the whole process shares.
 * - A stack beyond the budget has a movable guard. A parked thread cannot overflow, so a few hundred movable guards are
 *   installed at a time: those of the threads that run, and of those that ran last. */
#ifndef OS_GUARDS_H
#define OS_GUARDS_H

#include "arch/context.h"
#include "base/list.h"

typedef enum { GUARD_MARKED, GUARD_MAPPED, GUARD_OVER_BUDGET, GUARD_FAILED } GuardOutcome;

/* Installs a guard that stays until its memory is unmapped. */
GuardOutcome cml_guard_fix(char *start, size_t size);

/* Returns to the budget so many guards that were GUARD_MAPPED, and have been unmapped. */
void cml_guards_refund(size_t count);

typedef struct MovableGuard {
    char *start; /* constant, as is the size */
    uint32_t size;
    uint32_t installed_in;     /* the process's generation, or 0. A mutex in guards.c covers this and the next two. */
    List link;                 /* among the installed guards */
    const Context *user;       /* the guard stays while this context is not saved; NULL for a free stack */
    struct MovableGuard *next; /* among the guards of one thread, which alone uses this field */
} MovableGuard;

/* A user that always counts as running, for a stack whose thread is yet to begin or is ending. */
extern HIDDEN const Context cml_guard_keeper;

/* Installs the guard if that displaces no other, so that there are guards to move later. Returns false if the kernel
 * refuses. */
bool cml_guard_offer(MovableGuard *guard);

/* Installs a further guard for a user that is running. Returns false if no mapping can be had for the guard. */
bool cml_guard_take(MovableGuard *guard, const Context *user);

/* Installs the guard and those that follow it, for a user that already counts as running. If the program has used up
 * the process's mappings and no guard can be moved, this waits. */
void cml_guards_install(MovableGuard *first, const Context *user);

/* Changes the user of a guard that is installed. */
void cml_guard_pass(MovableGuard *guard, const Context *user);

/* For an array of guards whose memory is about to be unmapped. */
void cml_guards_forget(MovableGuard *guards, size_t count);

#endif
