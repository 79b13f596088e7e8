#include "thread/spawn.h"

#include "base/memory.h"
#include "base/options.h"
#include "sched/supply.h"
#include "thread/custodian.h"
#include "thread/entrance.h"
#include "thread/handle.h"
#include "wait/turn.h"

static char *copy_of_name(const char *name)
{
    const size_t size = strlen(name) + 1;
    char *copy = memory_new(0, size, 1);
    if (copy)
        copy_value(copy, name, size);
    return copy;
}

static NOINLINE void free_texts(const Green *green)
{
    memory_free(green->thread.name);
    memory_free(green->heap_copy);
    free(green->thread.life.run_error);
}

/* If a release callback fails, the thread's outermost scope calls this function again, which then goes on. */
INLINE _Noreturn void end_thread(Green *green, int result)
{
    Thread *self = &green->thread;
    if (unlikely(green->custodian)) {
        cml_custodian *custodian = green->custodian;
        green->custodian = NULL;
        self->wait.strand.custodian = run_of(self->scheduler)->root;
        self->wait.strand.scope = &green->scope;
        cml_custodian_leave(custodian);
    }
    Host *host = this_host();
    thread_abandon_holds(host, self);
    Worker *home = self->worker;
    const bool biased = lock(&host->locker, &home->roster_lock, RANK_SOURCE);
    list_remove(&green->roster_link);
    unlock_as(&host->locker, &home->roster_lock, RANK_SOURCE, biased);
    if (unlikely(self->name || green->heap_copy || self->life.run_error))
        free_texts(green);
    race_release(self->scheduler);
    if (unlikely(self->wait.failed))
        result = CML_FAILED;
    if (self->life.handle)
        cml_handle_finish(host, self->life.handle, result);
    if (self->life.group)
        group_leave(host, self->life.group, &green->member, result);
    perturb();
    context_leave(cml_thread_exit(host, self->stacks, self->wait.strand.stack));
}

static void end_failed_thread(Scope *scope)
{
    end_thread(CONTAINER_OF(scope, Green, scope), CML_FAILED);
}

INLINE void init_thread(Host *host, Green *green, const Newborn *newborn)
{
    Thread *self = &green->thread;
    self->task.kind = newborn->pinned ? TASK_PINNED : TASK_THREAD;
    self->roams_in = newborn->pinned ? NULL : host->scheduler;
    atomic_init(&self->context.stack_pointer, NULL);
    lock_init(&host->locker, &self->lock);
    self->task.waiting = self->task.was_reprieved = false;
    self->task.detours = 0;
    self->task.sightings = 0;
    self->wait.failed = self->life.is_announcing = false;
    atomic_init(&self->wait.alert, false);
    atomic_init(&self->life.is_in_blocking_call, false);
    self->wait.forced = SHIELD_NONE;
    self->wait.deadline = CML_FOREVER;
    self->wait.noticed = 0;
    self->wait.limit = NULL;
    atomic_init(&self->wait.holds, NULL);
    self->wait.loans = NULL;
    atomic_init(&self->wait.orphans, NULL);
    self->wait.has_left_shield = self->wait.is_trying = false;
    self->wait.confinement = UNCONFINED;
    self->wait.strand = (Strand){NULL, &green->scope, newborn->custodian, host->worker->starting_stack,
                                 run_of(host->scheduler)->bindings};
    self->scheduler = host->scheduler;
    self->worker = host->worker->home;
    self->stacks = newborn->stacks;
    self->life.group = newborn->group;
    self->name = newborn->name;
    self->site = newborn->site;
    self->life.handle = NULL;
    self->life.run_error = NULL;
    IF_THREAD_SANITIZER(self->fiber = newborn->fiber);
    green->scope = (Scope){.deadline = CML_FOREVER, .unwind = end_failed_thread};
    green->member.thread = self;
    green->member.scope = &green->scope;
    green->custodian = newborn->custodian != run_of(host->scheduler)->uncounted ? newborn->custodian : NULL;
    green->heap_copy = newborn->copy_size > NEWBORN_COPY_SIZE ? newborn->arg : NULL;
}

void cml_thread_entry(Context *context)
{
    context_begin();
    Worker *worker = CONTAINER_OF(context, Worker, starting);
    Host *host = load_relaxed(&worker->host);
    Newborn *newborn = worker->starting_newborn;
    race_acquire(worker->starting_stack);
    _Alignas(CACHE_LINE) Green green;
    _Alignas(CACHE_LINE) char copy[NEWBORN_COPY_SIZE];
    init_thread(host, &green, newborn);
    host->current = &green.thread;
    cml_fn *fn = newborn->fn;
    void *arg = newborn->arg;
    if (newborn->copy_size > 0 && !green.heap_copy) {
        copy_value(copy, newborn->copy, newborn->copy_size);
        arg = copy;
    }
    newborn_free(worker, newborn);

    if (green.thread.life.group)
        group_enter(host, green.thread.life.group, &green.member);
    Worker *home = worker->home;
    const bool biased = lock(&host->locker, &home->roster_lock, RANK_SOURCE);
    list_append(&home->roster[ROSTER_LIVELY], &green.roster_link);
    if (unlikely(load_relaxed(&run_of(host->scheduler)->is_ending)) && !is_part_of_call(&green.thread))
        cml_scope_cancel_own(host, &green.scope);
    unlock_as(&host->locker, &home->roster_lock, RANK_SOURCE, biased);
    end_thread(&green, fn(arg));
}

/* Copies a newborn's name and large argument to the heap. Returns false, with nothing allocated, without memory. */
static NOINLINE bool copy_to_heap(Newborn *newborn, const char *name, const void *arg)
{
    if (name && !(newborn->name = copy_of_name(name)))
        return false;
    if (newborn->copy_size <= NEWBORN_COPY_SIZE)
        return true;
    newborn->arg = memory_new(0, 1, newborn->copy_size);
    if (newborn->arg)
        copy_value(newborn->arg, arg, newborn->copy_size);
    else
        memory_free(newborn->name);
    return newborn->arg != NULL;
}

/* Returns a newborn that lacks only its custodian, or NULL without memory. `worker` is NULL unless the caller is one of
 * the scheduler's threads. */
INLINE Newborn *prepare_newborn(Scheduler *scheduler, Worker *worker, const char *site,
                                const cml_spawn_options *options, cml_fn *fn, const void *arg)
{
    StackPool *pool = options->stack_size > 0 ? cml_supply_pool(scheduler, options->stack_size) : &scheduler->stacks;
    if (unlikely(!pool))
        return NULL;
    Newborn *newborn = worker ? newborn_make(worker, pool) : cml_supply_new_newborn(NULL, pool);
    if (unlikely(!newborn))
        return NULL;
    newborn->fn = fn;
    newborn->arg = (void *)(uintptr_t)arg;
    newborn->group = options->group;
    newborn->name = NULL;
    newborn->site = site;
    newborn->pinned = options->pinned;
    newborn->copy_size = options->copy;
    if (options->copy > 0 && options->copy <= NEWBORN_COPY_SIZE)
        copy_value(newborn->copy, arg, options->copy);
    if (unlikely(options->name || options->copy > NEWBORN_COPY_SIZE) && !copy_to_heap(newborn, options->name, arg)) {
        cml_supply_free_newborn(worker, newborn);
        return NULL;
    }
    IF_THREAD_SANITIZER(newborn->fiber = fiber_new());
    return newborn;
}

Newborn *cml_newborn_for(Host *host, const char *name, cml_fn *fn, void *arg)
{
    Newborn *newborn =
        prepare_newborn(host->scheduler, host->worker, NULL, &(cml_spawn_options){.name = name}, fn, arg);
    if (newborn)
        newborn->custodian = run_of(host->scheduler)->root;
    return newborn;
}

void cml_newborn_discard(Host *host, Newborn *newborn)
{
    if (!newborn)
        return;
    memory_free(newborn->name);
    IF_THREAD_SANITIZER(fiber_free(newborn->fiber));
    newborn_free(host->worker, newborn);
}

static NOINLINE int spawn_into_runtime(const char *site, const cml_spawn_options *options, cml_fn *fn, const void *arg)
{
    Host *host = count_call(this_host());
    Run *run = cml_entrance_visit(options->runtime);
    if (!run)
        return CML_CLOSED;
    Worker *worker = host->scheduler == &run->scheduler ? host->worker : NULL;
    Newborn *newborn = prepare_newborn(&run->scheduler, worker, site, options, fn, arg);
    if (newborn) {
        newborn->custodian = options->custodian ? options->custodian : run->root;
        if (newborn->custodian != run->uncounted)
            cml_custodian_enter(newborn->custodian);
        if (options->group)
            group_admit(host, options->group);
        if (worker)
            newborn_schedule(host, newborn);
        else
            cml_sleepers_post_newborn(&run->scheduler, newborn);
    }
    cml_entrance_leave(run);
    return newborn ? CML_OK : -ENOMEM;
}

INLINE bool can_spawn(const cml_spawn_options *options, cml_fn *fn, const void *arg)
{
    return fn && (options->copy == 0 || arg) && options->copy <= PTRDIFF_MAX / 2 &&
           options->stack_size <= LARGEST_STACK_SIZE;
}

INLINE int spawn(const char *site, const cml_spawn_options *options, cml_fn *fn, const void *arg)
{
    if (unlikely(!can_spawn(options, fn, arg)))
        return -EINVAL;
    if (unlikely(options->runtime))
        return spawn_into_runtime(site, options, fn, arg);
    Host *host = this_host();
    if (unlikely(!host->worker))
        return CML_NO_RUN;
    host = count_call(host);
    Newborn *newborn = prepare_newborn(host->scheduler, host->worker, site, options, fn, arg);
    if (unlikely(!newborn))
        return -ENOMEM;
    newborn->custodian = unlikely(options->custodian) ? options->custodian : host->current->wait.strand.custodian;
    if (unlikely(newborn->custodian != run_of(host->scheduler)->uncounted))
        (options->custodian ? cml_custodian_enter : cml_custodian_share)(newborn->custodian);
    if (options->group)
        group_admit(host, options->group);
    newborn_schedule(host, newborn);
    return CML_OK;
}

int cml_spawn_raw(const char *site, size_t options_size, const cml_spawn_options *options, cml_fn *fn, const void *arg)
{
    cml_spawn_options known;
    if (!options) {
        known = (cml_spawn_options){0};
        options = &known;
    } else if (unlikely(options_size != sizeof known)) {
        if (!read_options(&known, sizeof known, options, options_size))
            return -EINVAL;
        options = &known;
    }
    return spawn(site, options, fn, arg);
}

int cml_group_spawn_raw(const char *site, size_t copy, cml_group *group, cml_fn *fn, const void *arg)
{
    return group ? spawn(site, &(cml_spawn_options){.group = group, .copy = copy}, fn, arg) : -EINVAL;
}

int cml_thread_start_raw(const char *label, const char *site, size_t options_size, cml_thread **out,
                         const cml_spawn_options *options, cml_fn *fn, const void *arg)
{
    if (!out)
        return -EINVAL;
    *out = NULL;
    cml_spawn_options known = {0};
    if ((options && !read_options(&known, sizeof known, options, options_size)) || !can_spawn(&known, fn, arg))
        return -EINVAL;
    cml_thread *handle = cml_handle_new(label, known.copy);
    if (!handle)
        return -ENOMEM;
    handle->fn = fn;
    handle->arg = known.copy > 0 ? handle->copy : (void *)(uintptr_t)arg;
    copy_value(handle->copy, arg, known.copy);
    known.copy = 0;
    *out = handle;
    const int status = cml_spawn_raw(site, sizeof known, &known, cml_handle_run, handle);
    if (status != CML_OK) {
        *out = NULL;
        memory_free(handle);
    }
    return status;
}
