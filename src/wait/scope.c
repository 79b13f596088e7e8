#include "wait/scope.h"

#include "base/exceptions.h"

/* More waits than any clean-up makes, yet a loop that ignores its cancellation makes as many in milliseconds. */
enum { MOST_IGNORED = 100000 };

/* Returns false if the scope was canceled already. */
static bool mark_canceled(Host *host, Thread *thread, Scope *scope)
{
    race_release(&thread->wait.alert);
    lock(&host->locker, &thread->lock, RANK_LEAF);
    const bool is_news = !scope->canceled;
    scope->canceled = true;
    thread_alert(thread);
    unlock(&host->locker, &thread->lock, RANK_LEAF);
    perturb();
    return is_news;
}

void cml_scope_cancel(Host *host, Thread *thread, Scope *scope, List *woken)
{
    if (mark_canceled(host, thread, scope))
        thread_poke(&host->locker, thread, woken);
}

void cml_scope_cancel_own(Host *host, Scope *scope)
{
    (void)mark_canceled(host, host->current, scope);
}

void cml_scope_force(Host *host, Thread *thread, Shield strength, List *woken)
{
    lock(&host->locker, &thread->lock, RANK_LEAF);
    thread->wait.forced = MAX_OF(thread->wait.forced, (uint8_t)strength);
    thread_alert(thread);
    unlock(&host->locker, &thread->lock, RANK_LEAF);
    thread_poke(&host->locker, thread, woken);
}

/* A timer that no wait needs would put off a deadlock report, and move virtual time on. */
static void set_limit(Host *host, Limit *limit)
{
    Limit *former = host->current->wait.limit;
    host->current->wait.limit = limit;
    if (former && former != limit && former->is_armed) {
        former->is_armed = false;
        (void)timer_disarm(&host->locker, &former->timer);
    }
}

/* Returns why the thread's waits cannot work, or CML_OK. If a scope is canceled, stores that scope in *canceled. */
static int walk_scopes(Host *host, Scope **canceled)
{
    Thread *self = host->current;
    int reason = CML_OK;
    bool outside_choice = false;
    Limit *limit = NULL;
    self->wait.deadline = CML_FOREVER;
    lock(&host->locker, &self->lock, RANK_LEAF);
    const Shield forced = self->wait.confinement ? SHIELD_JOIN : (Shield)self->wait.forced;
    for (Scope *scope = self->wait.strand.scope; scope && scope->shield <= forced; scope = scope->outer) {
        if (scope->canceled) {
            race_acquire(&self->wait.alert);
            *canceled = scope;
            reason = CML_CANCELED;
            break;
        }
        if (scope->deadline <= self->wait.noticed)
            reason = outside_choice ? CML_CANCELED : CML_TIMEOUT;
        if (scope->deadline < self->wait.deadline) {
            self->wait.deadline = scope->deadline;
            limit = CONTAINER_OF(scope, Limit, scope);
        }
        outside_choice |= scope->is_undecided;
    }
    store_relaxed(&self->wait.alert, reason != CML_OK || self->wait.confinement);
    unlock(&host->locker, &self->lock, RANK_LEAF);
    set_limit(host, limit);
    return reason;
}

static int examine_scopes(Host *host, Scope **canceled)
{
    Thread *self = host->current;
    const int reason = walk_scopes(host, canceled);
    if (likely(!self->wait.has_left_shield) || reason != CML_OK)
        return reason;
    self->wait.has_left_shield = false;
    cml_notice_time(self);
    return self->wait.deadline <= self->wait.noticed ? walk_scopes(host, canceled) : CML_OK;
}

int cml_interruption(Host *host)
{
    Scope *canceled = NULL;
    return examine_scopes(host, &canceled);
}

int cml_interrupt_wait(Host *host)
{
    Scope *canceled = NULL;
    const int reason = examine_scopes(host, &canceled);
    if (canceled && canceled->ignored++ == MOST_IGNORED)
        cml_fail("it ignored its cancellation: %d more waits gave CML_CANCELED, and it did not return", MOST_IGNORED);
    if (reason == CML_OK && host->current->wait.confinement)
        cml_fail("it made a call that cannot return without waiting");
    return reason;
}

cml_time cml_own_deadline(const Thread *self)
{
    cml_time deadline = CML_FOREVER;
    for (const Scope *scope = self->wait.strand.scope; !scope->is_undecided && scope->shield == SHIELD_NONE;
         scope = scope->outer)
        deadline = MIN_OF(deadline, scope->deadline);
    return deadline;
}

void cml_notice_time(Thread *self)
{
    if (self->wait.deadline == CML_FOREVER || self->wait.deadline > run_soon())
        return;
    self->wait.noticed = run_now();
    if (self->wait.deadline <= self->wait.noticed)
        thread_alert(self);
}

INLINE int call_in_scope(Thread *self, Scope *scope, cml_fn *fn, void *arg)
{
    scope_push(self, scope);
    REFUSE_EXCEPTIONS();
    const int result = fn(arg);
    scope_pop(self, scope);
    return result;
}

/* A wait or a turn that ends inside a shield does not look at the limits outside, yet starts a new count of calls. A
 * loop of such calls would never notice its limit (K4), so the next walk of the scopes looks at the clock. */
INLINE int call_shielded(Thread *self, Shield strength, cml_fn *fn, void *arg)
{
    const int result = call_in_scope(self, &(Scope){.deadline = CML_FOREVER, .shield = (uint8_t)strength}, fn, arg);
    self->wait.has_left_shield = true;
    return result;
}

static void end_limit(Scope *scope)
{
    Host *host = this_host();
    if (host->current->wait.limit == CONTAINER_OF(scope, Limit, scope))
        set_limit(host, NULL);
}

NOINLINE int cml_within(cml_time limit, cml_fn *fn, void *arg)
{
    if (!fn)
        return -EINVAL;
    Thread *self = this_thread();
    if (limit == CML_FOREVER)
        return fn(arg);
    self->wait.noticed = run_now();
    Limit within;
    within.scope = (Scope){.deadline = time_after(self->wait.noticed, limit), .unwind = end_limit};
    within.is_armed = false;
    const int result = call_in_scope(self, &within.scope, fn, arg);
    end_limit(&within.scope);
    return result;
}

NOINLINE int cml_shielded(cml_fn *fn, void *arg)
{
    if (!fn)
        return -EINVAL;
    return call_shielded(this_thread(), SHIELD_PLAIN, fn, arg);
}

NOINLINE int cml_call_aside(Shield strength, cml_fn *fn, void *arg)
{
    Thread *self = this_thread();
    struct Branch *guard = self->wait.strand.guard;
    self->wait.strand.guard = NULL;
    const int result = call_shielded(self, strength, fn, arg);
    self->wait.strand.guard = guard;
    return result;
}

typedef struct {
    Scope scope;
    void (*job)(void *);
    void *arg;
} Callbacks;

static void resume_callbacks(Scope *scope)
{
    const Callbacks *callbacks = CONTAINER_OF(scope, Callbacks, scope);
    cml_run_callbacks(callbacks->job, callbacks->arg);
}

static int do_job(void *arg)
{
    const Callbacks *callbacks = arg;
    callbacks->job(callbacks->arg);
    return CML_OK;
}

static NOINLINE int do_job_to_its_end(void *arg)
{
    Callbacks *callbacks = arg;
    return call_in_scope(this_thread(), &callbacks->scope, do_job, callbacks);
}

void cml_run_callbacks(void (*job)(void *), void *arg)
{
    cml_call_aside(SHIELD_PLAIN, do_job_to_its_end,
                   &(Callbacks){{.deadline = CML_FOREVER, .unwind = resume_callbacks}, job, arg});
}
