#include "sched/movable.h"

static void add_guard(Thread *self, StackPool *annex, MovableGuard *guard)
{
    guard->next = is_annex(self->stacks) ? self->guards : NULL;
    self->guards = guard;
    self->stacks = annex;
    self->task.detours |= DETOUR_GUARDS;
}

/* Replaces the thread's function, since the thread has no record until that function is called. */
static int adopt_guard_and_start(void *arg)
{
    const Host *host = this_host();
    Thread *self = host->current;
    self->guards = host->worker->starting_guard;
    self->task.detours |= DETOUR_GUARDS;
    cml_guard_pass(self->guards, &self->context);
    return host->worker->starting_fn(arg);
}

void cml_movable_start(Worker *worker, Newborn *newborn, const char *stack)
{
    MovableGuard *guard = cml_stacks_guard_of(newborn->stacks, stack);
    guard->next = NULL;
    cml_guards_install(guard, &cml_guard_keeper);
    worker->starting_guard = guard;
    worker->starting_fn = newborn->fn;
    newborn->fn = adopt_guard_and_start;
}

/* The thread must count as running before its guards are installed, or another worker could move them away again. */
Context *cml_movable_resume(Worker *worker, Thread *thread)
{
    worker->starting = thread->context;
    context_take(&thread->context);
    perturb();
    cml_guards_install(thread->guards, &thread->context);
    return &worker->starting;
}

bool cml_movable_add(Thread *self, StackPool *annex, const char *stack)
{
    MovableGuard *guard = cml_stacks_guard_of(annex, stack);
    if (!cml_guard_take(guard, &self->context))
        return false;
    add_guard(self, annex, guard);
    return true;
}

static void remove_guard(Thread *self, const MovableGuard *guard)
{
    MovableGuard **link = &self->guards;
    while (*link != guard)
        link = &(*link)->next;
    *link = guard->next;
    if (self->guards)
        return;
    self->stacks = self->stacks->ordinary;
    self->task.detours &= (uint8_t)~DETOUR_GUARDS;
}

StackPool *cml_movable_drop(Thread *self, StackPool *annex, const char *stack)
{
    MovableGuard *guard = cml_stacks_guard_of(annex, stack);
    if (!guard)
        return annex->ordinary;
    if (self)
        remove_guard(self, guard);
    cml_guard_pass(guard, NULL);
    return annex;
}
