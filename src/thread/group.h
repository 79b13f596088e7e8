/* Groups, as spawning sees them. */
#ifndef THREAD_GROUP_H
#define THREAD_GROUP_H

#include "wait/scope.h"
#include "wait/wait_list.h"

/* A scope that the group's cancellation reaches. The record lives with the scope's thread. */
typedef struct {
    List link;
    Thread *thread;
    Scope *scope;
} Member;

struct cml_group {
    Object object; /* while there are members, they share one reference, unless the group serves a call */
    cml_group_mode mode;
    bool serves_call;       /* see call.h; constant */
    Lock lock;              /* covers the rest */
    _Atomic size_t members; /* started or not; also read without the lock */
    List started;
    WaitList waiters;
    const struct Binding *bindings; /* the founder's scoped values, for as long as the founder waits for the members */
    int error;                      /* the first error since the group was last reused */
    int first_error;                /* the first error ever */
    bool canceled;
    bool was_waited_for;
};

/* Returns a new group, or NULL without memory. Unlike cml_group_new, works outside a run too. */
cml_group *cml_group_make(cml_group_mode mode);

/* Sets up a group in the caller's memory. */
void cml_group_init(cml_group *group, cml_group_mode mode, const char *label);

/* Cancels the members, and waits for them behind a shield. Returns -EDEADLK if a stuck run breaks the shield. */
int cml_group_abort(cml_group *group, Shield strength);

/* Whether the end of the run leaves it to the thread's caller, which may be shielded, to cancel the thread. */
INLINE bool is_part_of_call(const Thread *thread)
{
    return thread->life.group && thread->life.group->serves_call;
}

/* Counts a member as ended with this result. */
void cml_group_leave(Host *host, cml_group *group, Member *member, int result);

/* As cml_group_leave, without a call for a member that has succeeded and is not the last. */
INLINE void group_leave(Host *host, cml_group *group, Member *member, int result)
{
    race_release(group);
    if (likely(result >= 0) && lock_biased(&host->locker, &group->lock, RANK_SOURCE)) {
        const size_t members = load_relaxed(&group->members);
        if (likely(members > 1)) {
            list_remove(&member->link);
            store_release(&group->members, members - 1);
            unlock_biased(&host->locker, RANK_SOURCE);
            return;
        }
        unlock_biased(&host->locker, RANK_SOURCE);
    }
    cml_group_leave(host, group, member, result);
}

/* Counts a member that is yet to start. */
INLINE void group_admit(Host *host, cml_group *group)
{
    const bool biased = lock(&host->locker, &group->lock, RANK_SOURCE);
    const size_t members = load_relaxed(&group->members);
    store_relaxed(&group->members, members + 1);
    if (unlikely(members == 0)) {
        if (!group->serves_call)
            object_retain(&group->object);
        if (group->was_waited_for && !group->canceled)
            group->error = CML_OK;
        group->was_waited_for = false;
    }
    unlock_as(&host->locker, &group->lock, RANK_SOURCE, biased);
}

/* Lists a member as started. The member's own thread calls this, before anybody else can cancel the scope. */
INLINE void group_enter(Host *host, cml_group *group, Member *member)
{
    const bool biased = lock(&host->locker, &group->lock, RANK_SOURCE);
    if (unlikely(group->canceled)) {
        member->scope->canceled = true;
        thread_alert(member->thread);
    }
    if (unlikely(group->bindings))
        member->thread->wait.strand.bindings = group->bindings;
    list_append(&group->started, &member->link);
    unlock_as(&host->locker, &group->lock, RANK_SOURCE, biased);
}

#endif
