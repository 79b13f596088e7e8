/* Scopes: what is in force during a call. They form a chain on the thread's stacks, from the innermost outwards, and
 * through a branch into the code that chooses it.
 *
 * A wait does not walk the chain. The wait tests the thread's `alert`, which is set whenever the chain changes, a scope
 * is canceled or a limit is noticed, and which is cleared only once a walk has found nothing in the way. */
#ifndef WAIT_SCOPE_H
#define WAIT_SCOPE_H

#include "sched/timers.h"

/* The strength of a shield. A run that is stuck while it ends breaks the weaker shields, one strength at a time. */
typedef enum {
    SHIELD_NONE,
    SHIELD_PLAIN,    /* cml_shielded, and callbacks */
    SHIELD_JOIN,     /* cml_group_wait, which can be part of a cycle */
    SHIELD_ABSOLUTE, /* somebody uses this stack, so the wait must not be left */
} Shield;

typedef struct Scope {
    struct Scope *outer;
    cml_time deadline; /* the scope's own limit, or CML_FOREVER */
    /* Ends the scope of a failing thread. The scope has been popped by then. May be NULL. */
    void (*unwind)(struct Scope *scope);
    uint32_t ignored; /* counts the waits that have reported the scope's cancellation */
    uint8_t shield;
    bool canceled;     /* under the thread's lock */
    bool is_undecided; /* a branch whose choice has yet to commit */
} Scope;

/* A call of cml_within, which is the only scope that has a deadline. Its waits share one timer. The first wait that
 * parks arms the timer, which stays armed until the call ends or another scope decides the thread's deadline. */
typedef struct Limit {
    Scope scope;
    Timer timer;
    bool is_armed; /* by the thread, which has yet to disarm the timer; the timer may have fired since */
} Limit;

INLINE void thread_alert(Thread *self)
{
    store_relaxed(&self->wait.alert, true);
}

/* Makes the scope the innermost. The caller has filled in every field but `outer`. */
INLINE void scope_push(Thread *self, Scope *scope)
{
    scope->outer = self->wait.strand.scope;
    self->wait.strand.scope = scope;
    thread_alert(self);
}

INLINE void scope_pop(Thread *self, const Scope *scope)
{
    self->wait.strand.scope = scope->outer;
    thread_alert(self);
}

/* As scope_push and scope_pop, for a scope that only cleans up after a failure. Such a scope changes nothing for a
 * wait, so the thread needs no alert. */
INLINE void scope_push_passive(Thread *self, Scope *scope, void (*unwind)(Scope *scope))
{
    *scope = (Scope){.outer = self->wait.strand.scope, .deadline = CML_FOREVER, .unwind = unwind};
    self->wait.strand.scope = scope;
}

INLINE void scope_pop_passive(Thread *self, const Scope *scope)
{
    self->wait.strand.scope = scope->outer;
}

/* Cancels a scope of any thread. The caller keeps the scope from ending meanwhile, and then wakes the threads on the
 * list. */
void cml_scope_cancel(Host *host, Thread *thread, Scope *scope, List *woken);

/* Cancels a scope of the calling thread. */
void cml_scope_cancel_own(Host *host, Scope *scope);

/* Lets cancellation through the thread's shields of this strength or less. The caller then wakes the threads on the
 * list. */
void cml_scope_force(Host *host, Thread *thread, Shield strength, List *woken);

/* Returns CML_CANCELED or CML_TIMEOUT if the caller's waits cannot work, and otherwise CML_OK. Updates the thread's
 * deadline. */
int cml_interruption(Host *host);

INLINE bool is_interrupted(Host *host)
{
    return load_relaxed(&host->current->wait.alert) && cml_interruption(host) != CML_OK;
}

/* As cml_interruption, for a wait or yield that will return the status. Fails a thread that keeps ignoring its
 * cancellation (K3). */
int cml_interrupt_wait(Host *host);

/* As cml_interrupt_wait, but with no call unless the thread has been alerted. */
INLINE int wait_interruption(Host *host)
{
    return load_relaxed(&host->current->wait.alert) ? cml_interrupt_wait(host) : CML_OK;
}

/* Returns the earliest limit between the caller and the start of its branch. */
cml_time cml_own_deadline(const Thread *self);

/* Reads the clock if the thread's limit could have passed, and alerts the thread if it has. */
void cml_notice_time(Thread *self);

/* Calls fn(arg) and returns its result. A shield is in force meanwhile, and no wait becomes an offer. */
int cml_call_aside(Shield strength, cml_fn *fn, void *arg);

/* Runs a job that calls users' callbacks, as cml_call_aside does. If a callback fails, the job is run again during the
 * unwinding, and must then go on from where it stopped. */
void cml_run_callbacks(void (*job)(void *), void *arg);

/* Ends the scopes of a thread that has failed, and so the thread or its branch. */
_Noreturn void cml_unwind(Thread *self);

#endif
