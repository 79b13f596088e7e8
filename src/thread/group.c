#include "thread/group.h"

#include "base/exceptions.h"
#include "base/memory.h"
#include "choice/choose.h"

static bool is_error(int result)
{
    return result < 0 && result != CML_CANCELED && result != CML_CLOSED;
}

/* The next two functions work under the lock. */
static void cancel_members(Host *host, cml_group *group, List *woken)
{
    if (group->canceled)
        return;
    group->canceled = true;
    LIST_FOR_EACH (link, &group->started) {
        const Member *member = CONTAINER_OF(link, Member, link);
        cml_scope_cancel(host, member->thread, member->scope, woken);
    }
}

static void note_error(Host *host, cml_group *group, int error, List *woken)
{
    if (group->error == CML_OK)
        group->error = error;
    if (group->first_error == CML_OK)
        group->first_error = error;
    if (group->mode == CML_TOGETHER)
        cancel_members(host, group, woken);
}

void cml_group_leave(Host *host, cml_group *group, Member *member, int result)
{
    List woken;
    list_init(&woken);
    race_release(group);
    lock(&host->locker, &group->lock, RANK_SOURCE);
    list_remove(&member->link);
    if (unlikely(is_error(result)))
        note_error(host, group, result, &woken);
    const bool was_last = load_relaxed(&group->members) == 1;
    store_release(&group->members, load_relaxed(&group->members) - 1);
    const bool must_release = was_last && !group->serves_call;
    if (was_last) {
        race_acquire(group);
        wait_list_commit_all(host, &group->waiters, group->error, &woken);
    }
    unlock(&host->locker, &group->lock, RANK_SOURCE);
    if (must_release)
        object_release(&group->object);
    wake_all(host, &woken);
}

void cml_group_cancel(cml_group *group)
{
    if (!group)
        return;
    Host *host = this_host();
    List woken;
    list_init(&woken);
    lock(&host->locker, &group->lock, RANK_SOURCE);
    cancel_members(host, group, &woken);
    unlock(&host->locker, &group->lock, RANK_SOURCE);
    wake_all(host, &woken);
}

static bool peek(Host *host, const cml_event *event)
{
    const cml_group *group = event->object_;
    return load_relaxed(&group->members) == 0 || host->current->life.group == group;
}

static ssize_t attempt(Host *host, const cml_event *event)
{
    cml_group *group = event->object_;
    if (host->current->life.group == group)
        return -EDEADLK;
    lock(&host->locker, &group->lock, RANK_SOURCE);
    const bool is_empty = load_relaxed(&group->members) == 0;
    const int error = group->error;
    unlock(&host->locker, &group->lock, RANK_SOURCE);
    race_acquire(group);
    return is_empty ? error : NOT_READY;
}

static bool has_no_members(const Offer *offer)
{
    return load_relaxed(&((const cml_group *)offer->object)->members) == 0;
}

static bool enrol(Host *host, Offer *offer)
{
    return wait_list_enrol(host, &((cml_group *)offer->object)->waiters, offer, has_no_members);
}

static void destroy(Object *object)
{
    memory_free(object);
}

static const Source awaiting = {peek, attempt, enrol, cml_wait_list_withdraw, .purpose = "for the members of"};
static const Kind group_kind = {.take = &awaiting, .destroy = destroy, .allows_lookouts = true};

void cml_group_init(cml_group *group, cml_group_mode mode, const char *label)
{
    object_init(&group->object, &group_kind, label);
    group->mode = mode;
    lock_init(&this_host()->locker, &group->lock);
    atomic_init(&group->members, 0);
    list_init(&group->started);
    wait_list_init(&group->waiters, &group->lock);
    group->error = group->first_error = CML_OK;
    group->bindings = NULL;
    group->serves_call = group->canceled = group->was_waited_for = false;
}

cml_group *cml_group_make(cml_group_mode mode)
{
    cml_group *group = memory_new(sizeof *group, 0, 0);
    if (group)
        cml_group_init(group, mode, "a group");
    return group;
}

static bool is_mode(cml_group_mode mode)
{
    return mode == CML_TOGETHER || mode == CML_INDEPENDENT;
}

cml_group *cml_group_new(cml_group_mode mode)
{
    return this_host()->worker && is_mode(mode) ? cml_group_make(mode) : NULL;
}

static int await_members(void *group)
{
    return cml_sync(cml_on_group(group)) == CML_CANCELED ? -EDEADLK : CML_OK;
}

int cml_group_abort(cml_group *group, Shield strength)
{
    cml_group_cancel(group);
    return cml_call_aside(strength, await_members, group);
}

/* Waits for the members. Returns CML_OK and stores the group's error; or, if the caller is interrupted, cancels the
 * members, still waits for them, and returns the reason. */
static int join(cml_group *group, int interruption, Shield strength, int *error)
{
    if (interruption == CML_OK) {
        const cml_choice choice = cml_choose(cml_on_group(group));
        *error = choice.index == 0 ? (int)choice.result : CML_OK;
        if (choice.index == 0)
            return CML_OK;
        interruption = (int)choice.result;
    }
    const int status = cml_group_abort(group, strength);
    return status < 0 ? status : interruption;
}

int cml_group_wait(cml_group *group)
{
    if (!group)
        return -EINVAL;
    const int interruption = sync_always();
    if (this_thread()->life.group == group)
        return -EDEADLK;
    int error = CML_OK;
    const int status = join(group, interruption, SHIELD_JOIN, &error);

    Host *host = this_host();
    lock(&host->locker, &group->lock, RANK_SOURCE);
    group->was_waited_for = load_relaxed(&group->members) == 0;
    unlock(&host->locker, &group->lock, RANK_SOURCE);
    return status < 0 ? status : error;
}

/* The function of cml_with_group, as a member that is not counted. */
typedef struct {
    Scope scope;
    Member member;
    cml_group *group;
} Founder;

/* Takes the founder's scoped values away from a group that has no members, and stores its first error. Returns false if
 * the group has members. */
static bool part_from(cml_group *group, int *error)
{
    Host *host = this_host();
    lock(&host->locker, &group->lock, RANK_SOURCE);
    const bool is_empty = load_relaxed(&group->members) == 0;
    if (is_empty)
        group->bindings = NULL;
    *error = group->first_error;
    unlock(&host->locker, &group->lock, RANK_SOURCE);
    return is_empty;
}

/* Ends the group of a founder whose scope has been popped, and returns the result of cml_with_group. */
static int dissolve(Founder *founder, int result, int interruption)
{
    cml_group *group = founder->group;
    Host *host = this_host();
    List woken;
    list_init(&woken);
    lock(&host->locker, &group->lock, RANK_SOURCE);
    list_remove(&founder->member.link);
    if (result == CML_CANCELED && group->canceled)
        result = CML_OK;
    if (is_error(result))
        note_error(host, group, result, &woken);
    if (result < 0)
        cancel_members(host, group, &woken);
    unlock(&host->locker, &group->lock, RANK_SOURCE);
    wake_all(host, &woken);

    int error = CML_OK;
    do
        interruption = join(group, interruption, SHIELD_ABSOLUTE, &error);
    while (!part_from(group, &error));
    object_release(&group->object);
    return error < 0 ? error : interruption < 0 ? interruption : result;
}

static void dissolve_on_failure(Scope *scope)
{
    dissolve(CONTAINER_OF(scope, Founder, scope), CML_FAILED, CML_CANCELED);
}

/* Calls fn as the founder of a new group, and takes over the caller's reference to the group. */
static NOINLINE int found(cml_group *group, int (*fn)(cml_group *group, void *arg), void *arg)
{
    Thread *self = this_thread();
    Founder founder = {
        .scope = {.deadline = CML_FOREVER, .unwind = dissolve_on_failure},
        .member = {.thread = self, .scope = &founder.scope},
        .group = group,
    };
    group->bindings = self->wait.strand.bindings;
    scope_push(self, &founder.scope);
    group_enter(this_host(), group, &founder.member);
    REFUSE_EXCEPTIONS();
    const int result = fn(group, arg);
    scope_pop(self, &founder.scope);
    return dissolve(&founder, result, CML_OK);
}

int cml_with_group(cml_group_mode mode, int (*fn)(cml_group *group, void *arg), void *arg)
{
    if (!fn || !is_mode(mode))
        return -EINVAL;
    if (!this_host()->worker)
        return CML_NO_RUN;
    CML_TRY(sync_always());
    cml_group *group = cml_group_make(mode);
    return group ? found(group, fn, arg) : -ENOMEM;
}
