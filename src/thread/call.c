/* A whole call as an event: a branch that spawns the call, and offers to wait for its end. */
#include "thread/call.h"

#include "choice/tree.h"
#include "sched/scheduler.h"

void cml_call_group_init(cml_group *group, const char *label)
{
    cml_group_init(group, CML_INDEPENDENT, label);
    group->serves_call = true;
    group->bindings = this_thread()->wait.strand.bindings;
}

int cml_call_spawn(const char *site, cml_group *group, cml_fn *fn, const void *arg, size_t size)
{
    const Thread *self = this_thread();
    const cml_spawn_options options = {
        .group = group,
        .copy = size,
        .stack_size = self->stacks == &self->scheduler->stacks ? 0 : self->stacks->size,
    };
    return cml_spawn_raw(site, sizeof options, &options, fn, arg);
}

typedef struct {
    const cml_event *event;
    int result; /* the function's result; the member's leaving the group publishes it */
    LossNotice notice;
    cml_group group;
} Call;

static int make_call(void *arg)
{
    Call *call = arg;
    const int result = call->event->fn_(call->event->data_);
    if (!this_thread()->wait.failed)
        call->result = result;
    return CML_OK;
}

/* Every losing call is canceled before the first is joined, since one call's clean-up may wait for another's end. */
static void cancel_if_lost(LossNotice *notice, bool has_lost)
{
    if (has_lost)
        cml_group_cancel(&CONTAINER_OF(notice, Call, notice)->group);
}

/* The wait of a transparent branch returns only once the choice is decided, and never fails the thread. So this frame
 * outlasts the notice and the call without a scope that cleans up. */
static ssize_t run_branch(const cml_event *event)
{
    const Host *host = this_host();
    if (!host->worker)
        return CML_NO_RUN;
    Branch *branch = host->current->wait.strand.guard;
    branch->is_transparent = true;
    if (branch->tree->only_tries)
        return cml_sync(cml_never());

    Call call;
    call.event = event;
    call.result = CML_FAILED;
    cml_call_group_init(&call.group, "a call of cml_on_return");
    CML_TRY(cml_call_spawn((const char *)(intptr_t)event->amount_, &call.group, make_call, &call, 0));
    tree_add_notice(branch, &call.notice, cancel_if_lost);
    const cml_event end = cml_on_group(&call.group);
    const cml_choice choice = cml_branch_offer(this_host(), &end, 1, CML_FOREVER, false);
    if (choice.index == 0)
        return call.result;
    (void)cml_group_abort(&call.group, SHIELD_ABSOLUTE);
    return choice.result;
}

static const Source whole_call = {.finish = run_branch};

cml_event cml_on_return_raw(const char *site, cml_fn *fn, void *arg)
{
    cml_event event = cml_branch(fn, arg);
    event.source_ = &whole_call;
    event.amount_ = (intptr_t)site;
    return event;
}
