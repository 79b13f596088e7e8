/* A whole call as an event: a branch that spawns the call, and offers to wait for its end. */
#include "thread/call.h"

#include "choice/tree.h"
#include "sched/scheduler.h"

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
    int result; /* the function's; the group's end publishes it */
    bool has_won;
} Call;

static int make_call(void *arg)
{
    Call *call = arg;
    const int result = call->event->fn_(call->event->data_);
    if (!this_thread()->wait.failed)
        call->result = result;
    return CML_OK;
}

static void cancel_call(Object *group)
{
    cml_group_cancel((cml_group *)group);
}

/* Every losing call is canceled before the first is joined, since one call's clean-up may wait for another's end. */
static int offer_call(cml_group *group, void *arg)
{
    Call *call = arg;
    if (!cml_tree_notify_loss(this_thread()->wait.strand.guard, &group->object, cancel_call))
        return -ENOMEM;
    CML_TRY(cml_call_spawn((const char *)(intptr_t)call->event->amount_, group, make_call, call, 0));
    const cml_choice choice = cml_choose(cml_on_group(group));
    call->has_won = choice.index == 0;
    return call->has_won ? CML_OK : (int)choice.result;
}

static ssize_t run_branch(const cml_event *event)
{
    const Host *host = this_host();
    if (!host->worker)
        return CML_NO_RUN;
    Branch *branch = host->current->wait.strand.guard;
    if (branch->tree->only_tries) {
        branch->is_transparent = true;
        return cml_sync(cml_never());
    }
    Call call = {event, CML_FAILED, false};
    const int status = cml_with_call_group("a call of cml_on_return", offer_call, &call);
    if (call.has_won)
        return call.result;
    return status < 0 ? status : CML_CANCELED;
}

static const Source whole_call = {.finish = run_branch};

cml_event cml_on_return_raw(const char *site, cml_fn *fn, void *arg)
{
    cml_event event = cml_branch(fn, arg);
    event.source_ = &whole_call;
    event.amount_ = (intptr_t)site;
    return event;
}
