#include "thread/spawn.h"

#include "base/memory.h"
#include "base/options.h"
#include "sched/supply.h"
#include "thread/custodian.h"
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
    free(green->thread.run_error);
}

/* If a release callback fails, this is entered again by the thread's scope, and goes on. */
INLINE _Noreturn void end_thread(Green *green, int result)
{
    Thread *self = &green->thread;
    if (unlikely(green->custodian)) {
        cml_custodian *custodian = green->custodian;
        green->custodian = NULL;
        self->strand.custodian = run_of(self->scheduler)->root;
        self->strand.scope = &green->scope;
        cml_custodian_leave(custodian);
    }
    Host *host = this_host();
    lock(&host->locker, &self->worker->roster_lock, RANK_SOURCE);
    list_remove(&green->roster_link);
    unlock(&host->locker, &self->worker->roster_lock, RANK_SOURCE);
    if (unlikely(self->name || green->heap_copy || self->run_error))
        free_texts(green);
    race_release(self->scheduler);
    if (self->group)
        cml_group_leave(host, self->group, &green->member, self->failed ? CML_FAILED : result);
    perturb();
    cml_thread_exit(host, self->stacks, self->strand.stack);
}

static void end_failed_thread(Scope *scope)
{
    end_thread(CONTAINER_OF(scope, Green, scope), CML_FAILED);
}

INLINE void init_thread(Host *host, Green *green, const Seed *seed)
{
    Thread *self = &green->thread;
    self->task.kind = seed->pinned ? TASK_PINNED : TASK_THREAD;
    self->roams_in = seed->pinned ? NULL : host->scheduler;
    atomic_init(&self->context.stack_pointer, NULL);
    lock_init(&host->locker, &self->lock);
    self->waiting = self->failed = self->is_announcing = false;
    atomic_init(&self->alert, false);
    atomic_init(&self->is_in_blocking_call, false);
    self->forced = SHIELD_NONE;
    self->deadline = CML_FOREVER;
    self->noticed = 0;
    self->strand = (Strand){NULL, &green->scope, seed->custodian, host->worker->sprout_stack};
    self->scheduler = host->scheduler;
    self->worker = host->worker;
    self->stacks = seed->stacks;
    self->group = seed->group;
    self->name = seed->name;
    self->site = seed->site;
    self->run_error = NULL;
    IF_THREAD_SANITIZER(self->fiber = seed->fiber);
    green->scope = (Scope){.deadline = CML_FOREVER, .unwind = end_failed_thread};
    green->member.thread = self;
    green->member.scope = &green->scope;
    green->custodian = seed->custodian != run_of(host->scheduler)->uncounted ? seed->custodian : NULL;
    green->heap_copy = seed->copy_size > SEED_COPY_SIZE ? seed->arg : NULL;
}

void cml_thread_entry(Context *context)
{
    context_begin();
    Worker *worker = CONTAINER_OF(context, Worker, starting);
    Host *host = load_relaxed(&worker->host);
    Seed *seed = worker->sprout;
    race_acquire(worker->sprout_stack);
    _Alignas(CACHE_LINE) Green green;
    _Alignas(CACHE_LINE) char copy[SEED_COPY_SIZE];
    init_thread(host, &green, seed);
    host->current = &green.thread;
    cml_fn *fn = seed->fn;
    void *arg = seed->arg;
    if (seed->copy_size > 0 && !green.heap_copy) {
        copy_value(copy, seed->copy, seed->copy_size);
        arg = copy;
    }
    seed_free(worker, seed);

    if (green.thread.group)
        group_enter(host, green.thread.group, &green.member);
    lock(&host->locker, &worker->roster_lock, RANK_SOURCE);
    list_append(&worker->roster, &green.roster_link);
    if (unlikely(load_relaxed(&run_of(host->scheduler)->is_ending))) {
        List nobody;
        list_init(&nobody);
        cml_scope_cancel(host, &green.thread, &green.scope, &nobody);
    }
    unlock(&host->locker, &worker->roster_lock, RANK_SOURCE);
    end_thread(&green, fn(arg));
}

/* The parts of a seed that need the heap. */
static NOINLINE bool copy_to_heap(Seed *seed, const char *name, const void *arg)
{
    if (name && !(seed->name = copy_of_name(name)))
        return false;
    if (seed->copy_size <= SEED_COPY_SIZE)
        return true;
    seed->arg = memory_new(0, 1, seed->copy_size);
    if (seed->arg)
        copy_value(seed->arg, arg, seed->copy_size);
    else
        memory_free(seed->name);
    return seed->arg != NULL;
}

INLINE Seed *make_seed(Host *host, const char *site, const cml_spawn_options *options, cml_fn *fn, const void *arg)
{
    StackPool *pool =
        options->stack_size > 0 ? cml_supply_pool(host->scheduler, options->stack_size) : &host->scheduler->stacks;
    Seed *seed = pool ? seed_new(host->worker, pool) : NULL;
    if (unlikely(!seed))
        return NULL;
    seed->fn = fn;
    seed->arg = (void *)(uintptr_t)arg;
    seed->group = options->group;
    seed->name = NULL;
    seed->site = site;
    seed->pinned = options->pinned;
    seed->copy_size = options->copy;
    if (options->copy > 0 && options->copy <= SEED_COPY_SIZE)
        copy_value(seed->copy, arg, options->copy);
    if (unlikely(options->name || options->copy > SEED_COPY_SIZE) && !copy_to_heap(seed, options->name, arg)) {
        seed_free(host->worker, seed);
        return NULL;
    }
    IF_THREAD_SANITIZER(seed->fiber = fiber_new());
    return seed;
}

Seed *cml_seed_for(Host *host, const char *name, cml_fn *fn, void *arg)
{
    Seed *seed = make_seed(host, NULL, &(cml_spawn_options){.name = name}, fn, arg);
    if (seed)
        seed->custodian = run_of(host->scheduler)->root;
    return seed;
}

void cml_seed_discard(Host *host, Seed *seed)
{
    if (!seed)
        return;
    memory_free(seed->name);
    IF_THREAD_SANITIZER(fiber_free(seed->fiber));
    seed_free(host->worker, seed);
}

INLINE int spawn(const char *site, const cml_spawn_options *options, cml_fn *fn, const void *arg)
{
    if (unlikely(!fn || (options->copy > 0 && !arg) || options->copy > PTRDIFF_MAX / 2 ||
                 options->stack_size > LARGEST_STACK_SIZE))
        return -EINVAL;
    Host *host = this_host();
    if (unlikely(!host->worker))
        return CML_NO_RUN;
    host = count_call(host);
    Seed *seed = make_seed(host, site, options, fn, arg);
    if (unlikely(!seed))
        return -ENOMEM;
    seed->custodian = host->current->strand.custodian;
    if (unlikely(seed->custodian != run_of(host->scheduler)->uncounted))
        cml_custodian_share(seed->custodian);
    if (options->group)
        group_admit(host, options->group);
    seed_schedule(host, seed);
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
