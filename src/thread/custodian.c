/* A custodian's things wait on its `open` list. A shutdown moves them to `spent`, newest first, and closes them on the
 * way. They are released from there, in the same order, once the custodian is shut down and has no uses.
 *
 * A use is a thread or a call that has the custodian current, a child that has uses, or a shutdown or release in
 * progress. A custodian is freed when it has no reference, use, thing or child.
 *
 * One mutex covers all custodians, and is released around each callback. Both walks keep their place in the tree and
 * not on the stack, so any depth is fine, and they can go on after a callback has failed. */
#include "thread/custodian.h"

#include "base/exceptions.h"
#include "base/memory.h"
#include "os/fork.h"
#include "wait/object.h"
#include "wait/scope.h"

typedef struct {
    List link;
    void (*close)(void *);   /* at the shutdown; may be NULL */
    void (*release)(void *); /* may be NULL */
    void *arg;
    bool is_child; /* then it is a custodian's `place` */
} Thing;

typedef enum { OPEN, SHUTTING, SHUT } State;

struct cml_custodian {
    Object object;
    _Atomic size_t uses; /* goes to and from 0 only under the mutex */
    cml_custodian *parent;
    Thing place; /* among the parent's things, until it has been released */
    List open, spent;
    size_t children;
    cml_custodian *next_shut; /* the order in which a shutdown came by */
    State state;
    bool is_referenced;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

IN_FORKED_CHILD(forget_holder)
{
    pthread_mutex_init(&mutex, NULL);
}

/* Down to the public functions, all works under the mutex. */

static Thing *thing_of(List *link)
{
    return CONTAINER_OF(link, Thing, link);
}

static cml_custodian *child_of(Thing *thing)
{
    return CONTAINER_OF(thing, cml_custodian, place);
}

static void call_unlocked(void (*callback)(void *), void *arg)
{
    if (!callback)
        return;
    pthread_mutex_unlock(&mutex);
    callback(arg);
    pthread_mutex_lock(&mutex);
}

static void use(cml_custodian *custodian)
{
    while (custodian && atomic_fetch_add(&custodian->uses, 1) == 0)
        custodian = custodian->parent;
}

/* Frees the custodian if nothing needs it any more. Gives its parent. */
static cml_custodian *collect(cml_custodian *custodian)
{
    cml_custodian *parent = custodian->parent;
    if (custodian->is_referenced || atomic_load(&custodian->uses) > 0 || custodian->children > 0 ||
        !list_is_empty(&custodian->open) || !list_is_empty(&custodian->spent))
        return parent;
    if (parent) {
        list_remove(&custodian->place.link);
        parent->children--;
    }
    memory_free(custodian);
    return parent;
}

/* Ends the use that *at stands for. Whoever ends the last use of a custodian that is shut down keeps that use while
 * releasing its things, and moves down into its children for theirs. */
static void leave(cml_custodian **at)
{
    while (*at) {
        cml_custodian *custodian = *at;
        size_t uses = atomic_load(&custodian->uses);
        if (uses > 1) {
            if (atomic_compare_exchange_weak(&custodian->uses, &uses, uses - 1))
                *at = NULL;
        } else if (custodian->state != SHUT || list_is_empty(&custodian->spent)) {
            atomic_store(&custodian->uses, 0);
            race_acquire(&custodian->uses);
            *at = collect(custodian);
        } else {
            race_acquire(&custodian->uses);
            Thing *thing = thing_of(list_pop(&custodian->spent));
            if (thing->is_child) {
                list_init(&thing->link);
                *at = child_of(thing);
                atomic_store(&(*at)->uses, 1); /* the caller's use of the parent is now the child's */
            } else {
                const Thing released = *thing;
                memory_free(thing);
                call_unlocked(released.release, released.arg);
            }
        }
    }
}

/* A shutdown, and the end of some uses. */
typedef struct {
    cml_custodian *top;      /* where the shutdown began */
    cml_custodian *shutting; /* where it is now */
    cml_custodian *last_shut;
    cml_custodian *to_leave; /* those that it has come by, each with a use of its own, in that order */
    cml_custodian *leaving;
} Work;

static void begin_shutting(Work *work, cml_custodian *custodian)
{
    use(custodian);
    custodian->state = SHUTTING;
    custodian->next_shut = NULL;
    *(work->last_shut ? &work->last_shut->next_shut : &work->to_leave) = custodian;
    work->shutting = work->last_shut = custodian;
}

static void shut_down(Work *work)
{
    while (work->shutting) {
        cml_custodian *custodian = work->shutting;
        if (list_is_empty(&custodian->open)) {
            custodian->state = SHUT;
            work->shutting = custodian == work->top ? NULL : custodian->parent;
            continue;
        }
        Thing *thing = thing_of(list_remove(custodian->open.previous));
        list_append(&custodian->spent, &thing->link);
        if (!thing->is_child)
            call_unlocked(thing->close, thing->arg);
        else if (child_of(thing)->state == OPEN)
            begin_shutting(work, child_of(thing));
    }
}

/* If nobody else uses the top, one walk from there releases everything in order. For that the shutdown must first let
 * go of those below, without releasing. */
static void let_go_below_top(Work *work)
{
    size_t own_uses = 0;
    size_t all_uses = 0;
    for (cml_custodian *shut = work->to_leave; shut; shut = shut->next_shut) {
        own_uses += shut == work->top ? 1 : 2; /* its own, and the one that it has on its parent */
        all_uses += atomic_load(&shut->uses);
    }
    if (own_uses != all_uses)
        return;
    for (cml_custodian *shut = work->top->next_shut; shut; shut = shut->next_shut)
        atomic_store(&shut->uses, 0);
    atomic_store(&work->top->uses, 1);
    work->top->next_shut = NULL;
}

static void do_work(void *arg)
{
    Work *work = arg;
    pthread_mutex_lock(&mutex);
    if (work->top && !work->last_shut && work->top->state == OPEN)
        begin_shutting(work, work->top);
    if (work->top && work->shutting) {
        shut_down(work);
        leave(&work->leaving);
        let_go_below_top(work);
    }
    for (leave(&work->leaving); work->to_leave; leave(&work->leaving)) {
        work->leaving = work->to_leave;
        work->to_leave = work->to_leave->next_shut;
    }
    pthread_mutex_unlock(&mutex);
}

static void forget(Object *object)
{
    pthread_mutex_lock(&mutex);
    cml_custodian *custodian = (cml_custodian *)object;
    custodian->is_referenced = false;
    /* A parent that is freed here is empty, so nothing is released. */
    while (custodian) {
        const size_t siblings = custodian->parent ? custodian->parent->children : 0;
        custodian = collect(custodian);
        if (custodian && custodian->children == siblings)
            break;
    }
    pthread_mutex_unlock(&mutex);
}

static const Kind custodian_kind = {.destroy = forget};

/* Gives a thing to a custodian that the caller uses. True if its shutdown has begun, and the caller must close it. */
static bool give(cml_custodian *custodian, Thing *thing)
{
    const bool is_late = custodian->state != OPEN;
    if (is_late)
        list_insert_after(&custodian->spent, &thing->link);
    else
        list_append(&custodian->open, &thing->link);
    return is_late;
}

static cml_custodian *make(cml_custodian *parent, bool is_used)
{
    cml_custodian *custodian = memory_new(sizeof *custodian, 0, 0);
    if (!custodian)
        return NULL;
    memory_zero(custodian, sizeof *custodian);
    object_init(&custodian->object, &custodian_kind, "a custodian");
    custodian->parent = parent;
    custodian->place.is_child = true;
    custodian->is_referenced = true;
    list_init(&custodian->open);
    list_init(&custodian->spent);
    pthread_mutex_lock(&mutex);
    if (parent) {
        parent->children++;
        custodian->state = give(parent, &custodian->place) ? SHUT : OPEN;
    }
    if (is_used)
        use(custodian);
    pthread_mutex_unlock(&mutex);
    return custodian;
}

cml_custodian *cml_custodian_make(cml_custodian *parent)
{
    return make(parent, true);
}

cml_custodian *cml_custodian_new(void)
{
    cml_custodian *current = this_thread()->wait.strand.custodian;
    return current ? make(current, false) : NULL;
}

void cml_custodian_share(cml_custodian *custodian)
{
    atomic_fetch_add_explicit(&custodian->uses, 1, memory_order_relaxed);
}

void cml_custodian_leave(cml_custodian *custodian)
{
    race_release(&custodian->uses);
    for (size_t uses = load_relaxed(&custodian->uses); uses > 1;)
        if (atomic_compare_exchange_weak(&custodian->uses, &uses, uses - 1))
            return;
    cml_run_callbacks(do_work, &(Work){.leaving = custodian});
}

void cml_custodian_shutdown(cml_custodian *custodian)
{
    if (custodian)
        cml_run_callbacks(do_work, &(Work){.top = custodian});
}

void cml_custodian_end(cml_custodian *custodian)
{
    object_release(&custodian->object);
    cml_run_callbacks(do_work, &(Work){.top = custodian, .leaving = custodian});
}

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

int cml_with_custodian(cml_custodian *custodian, cml_fn *fn, void *arg)
{
    if (!custodian || !fn)
        return -EINVAL;
    if (!this_thread()->wait.strand.custodian)
        return CML_NO_RUN;
    pthread_mutex_lock(&mutex);
    use(custodian);
    pthread_mutex_unlock(&mutex);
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

/* On failure it releases the thing. */
static int own(Thing thing)
{
    cml_custodian *custodian = this_thread()->wait.strand.custodian;
    Thing *kept = custodian ? memory_new(sizeof *kept, 0, 0) : NULL;
    if (!kept) {
        cml_run_callbacks(call_once, &(Call){thing.release, thing.arg});
        return custodian ? -ENOMEM : CML_NO_RUN;
    }
    *kept = thing;
    pthread_mutex_lock(&mutex);
    const bool is_late = give(custodian, kept);
    pthread_mutex_unlock(&mutex);
    if (is_late)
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
    const Thing thing = {.close = ((const Object *)object)->kind->shut_down, .release = cml_release_raw, .arg = object};
    return own(thing) == CML_OK ? object : NULL;
}

int cml_at_shutdown(void (*hook)(void *), void *arg)
{
    return hook ? own((Thing){.close = hook, .arg = arg}) : -EINVAL;
}
