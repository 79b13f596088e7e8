/* The calls that change a thread's current custodian, and the calls that give things to that custodian. */
#include "base/exceptions.h"
#include "thread/custodian.h"
#include "thread/run_state.h"
#include "wait/object.h"
#include "wait/scope.h"

/* The time for which a call has a custodian current. */
typedef struct {
    Scope scope;
    cml_custodian *inner, *outer;
    void (*end)(cml_custodian *);
} Tenure;

static void end_tenure(Scope *scope)
{
    const Tenure *tenure = CONTAINER_OF(scope, Tenure, scope);
    this_thread()->wait.strand.custodian = tenure->outer;
    tenure->end(tenure->inner);
}

static NOINLINE int call_with(cml_custodian *custodian, void (*end)(cml_custodian *), cml_fn *fn, void *arg)
{
    Thread *self = this_thread();
    Tenure tenure = {{.deadline = CML_FOREVER, .unwind = end_tenure}, custodian, self->wait.strand.custodian, end};
    self->wait.strand.custodian = custodian;
    scope_push(self, &tenure.scope);
    REFUSE_EXCEPTIONS();
    const int result = fn(arg);
    scope_pop(self, &tenure.scope);
    end_tenure(&tenure.scope);
    return result;
}

cml_custodian *cml_custodian_root(void)
{
    Scheduler *scheduler = this_thread()->scheduler;
    return scheduler ? run_of(scheduler)->root : NULL;
}

int cml_with_custodian(cml_custodian *custodian, cml_fn *fn, void *arg)
{
    if (!custodian || !fn)
        return -EINVAL;
    if (!this_thread()->wait.strand.custodian)
        return CML_NO_RUN;
    cml_custodian_enter(custodian);
    return call_with(custodian, cml_custodian_leave, fn, arg);
}

int cml_contained(cml_fn *fn, void *arg)
{
    cml_custodian *current = this_thread()->wait.strand.custodian;
    if (!fn)
        return -EINVAL;
    if (!current)
        return CML_NO_RUN;
    cml_custodian *custodian = cml_custodian_make(current);
    return custodian ? call_with(custodian, cml_custodian_end, fn, arg) : -ENOMEM;
}

typedef struct {
    void (*callback)(void *);
    void *arg;
} Call;

static void call_once(void *arg)
{
    Call *call = arg;
    void (*callback)(void *) = call->callback;
    call->callback = NULL;
    if (callback)
        callback(call->arg);
}

/* Gives the thing to the current custodian. On failure, releases the thing and returns the status. */
static int own(Thing thing)
{
    cml_custodian *custodian = this_thread()->wait.strand.custodian;
    Thing *kept = custodian ? cml_box_new_raw(sizeof *kept) : NULL;
    if (!kept) {
        cml_run_callbacks(call_once, &(Call){thing.release, thing.arg});
        return custodian ? -ENOMEM : CML_NO_RUN;
    }
    *kept = thing;
    if (cml_custodian_give(custodian, kept) && !thing_postpones_close(kept, custodian))
        cml_run_callbacks(call_once, &(Call){thing.close, thing.arg});
    return CML_OK;
}

void *cml_own_with(void *thing, void (*release)(void *))
{
    return thing && release && own((Thing){.release = release, .arg = thing}) == CML_OK ? thing : NULL;
}

void *cml_own_raw(void *object)
{
    if (!object)
        return NULL;
    const Kind *kind = ((const Object *)object)->kind;
    const Thing thing = {.close = kind->shut_down,
                         .release = cml_release_raw,
                         .arg = object,
                         .may_postpone = kind->postpone_shut_down != NULL};
    return own(thing) == CML_OK ? object : NULL;
}

int cml_at_shutdown(void (*hook)(void *), void *arg)
{
    return hook ? own((Thing){.close = hook, .arg = arg}) : -EINVAL;
}
