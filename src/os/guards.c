#include "os/guards.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/perturb.h"
#include "os/clock.h"
#include "os/fork.h"
#include "os/resources.h"

enum {
    ADVICE_GUARD_INSTALL = 102, /* MADV_GUARD_INSTALL, which older headers lack */
    ADVICE_POPULATE_READ = 22,  /* MADV_POPULATE_READ, which is older, and fails on a marker */

    USUAL_MOVABLE = USUAL_OR_PERTURBED(512, 2), /* so many threads beyond the budget take turns without a system call */
    MOST_MOVABLE = 1024, /* running threads get no further guards for their branches beyond this */
    MAPPINGS_PER_GUARD = 2,
    PROGRAMS_MAPPINGS = 4000, /* left to the program, on top of those that it has */
    OTHER_MAPPINGS = 1500,    /* left for the slabs of a million stacks, and for OS threads */
    UNCOUNTED_GUARDS =
        USUAL_OR_PERTURBED(256, 4), /* a process with no more guards than this need not count its mappings */
};

#define LARGEST_BUDGET USUAL_OR_PERTURBED(SIZE_MAX, 0) /* perturbed builds move guards all the time */
#define RECOUNT_PAUSE CML_SECONDS(1) /* spares a program that starts run after run the count for each */
#define RETRY_PAUSE CML_MS(1)        /* between attempts to get a mapping in a process that has none left */

const Context cml_guard_keeper;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* covers the rest of this paragraph */
static size_t mapped_count, budget = UNCOUNTED_GUARDS;    /* of fixed guards */
static cml_time recount_at;
static List installed = {&installed, &installed}; /* movable guards, the least recently used first */
static size_t installed_count;
static uint32_t generation = 1;

/* The list may be half changed. The guards on it stay installed, and join the new list when they are next needed. */
IN_FORKED_CHILD(forget_movable_guards)
{
    pthread_mutex_init(&mutex, NULL);
    list_init(&installed);
    installed_count = 0;
    generation++;
}

/* qemu-user accepts any advice and does nothing, so the advice counts only once it has been seen to work. */
static bool mark(char *start, size_t size)
{
    static atomic_bool has_worked;
    if (madvise(start, size, ADVICE_GUARD_INSTALL) != 0)
        return false;
    if (!load_relaxed(&has_worked) && madvise(start, size, ADVICE_POPULATE_READ) != 0 && errno == EFAULT)
        store_relaxed(&has_worked, true);
    return load_relaxed(&has_worked);
}

static void count_budget(void)
{
    const size_t limit = cml_process_mapping_limit();
    const size_t taken =
        cml_process_mappings() + PROGRAMS_MAPPINGS + OTHER_MAPPINGS + (size_t)MAPPINGS_PER_GUARD * MOST_MOVABLE;
    const size_t spare = limit - MIN_OF(limit, taken);
    budget = mapped_count + MIN_OF(LARGEST_BUDGET, spare / MAPPINGS_PER_GUARD);
    recount_at = clock_now() + RECOUNT_PAUSE;
}

static bool charge_budget(void)
{
    pthread_mutex_lock(&mutex);
    if (mapped_count == UNCOUNTED_GUARDS && clock_now() >= recount_at)
        count_budget();
    const bool has_room = mapped_count < budget;
    mapped_count += has_room;
    pthread_mutex_unlock(&mutex);
    return has_room;
}

void cml_guards_refund(size_t count)
{
    pthread_mutex_lock(&mutex);
    mapped_count -= count;
    pthread_mutex_unlock(&mutex);
}

GuardOutcome cml_guard_fix(char *start, size_t size)
{
    if (mark(start, size))
        return GUARD_MARKED;
    if (!charge_budget())
        return GUARD_OVER_BUDGET;
    if (mprotect(start, size, PROT_NONE) == 0)
        return GUARD_MAPPED;
    cml_guards_refund(1);
    return GUARD_FAILED;
}

/* The functions from here to `install` are called with the mutex held. */

static void unlist(MovableGuard *guard)
{
    list_remove(&guard->link);
    guard->installed_in = 0;
    installed_count--;
}

/* Removes the least recently used guard on whose stack nothing runs. Returns false if there is no such guard. */
static bool evict(void)
{
    for (size_t i = 0; i < installed_count; i++) {
        MovableGuard *guard = CONTAINER_OF(installed.next, MovableGuard, link);
        if ((!guard->user || context_is_saved(guard->user)) &&
            mprotect(guard->start, guard->size, PROT_READ | PROT_WRITE) == 0) {
            unlist(guard);
            return true;
        }
        list_append(&installed, list_pop(&installed));
    }
    return false;
}

/* Returns false if that would make more than `most` guards, or if the kernel refuses. */
static bool install(MovableGuard *guard, size_t most)
{
    if (guard->installed_in == generation) {
        list_append(&installed, list_remove(&guard->link));
        return true;
    }
    while (installed_count >= USUAL_MOVABLE && evict()) {
    }
    if (installed_count >= most)
        return false;
    while (mprotect(guard->start, guard->size, PROT_NONE) != 0)
        if (!evict())
            return false;
    list_append(&installed, &guard->link);
    guard->installed_in = generation;
    installed_count++;
    return true;
}

bool cml_guard_offer(MovableGuard *guard)
{
    pthread_mutex_lock(&mutex);
    const bool is_fine = installed_count >= USUAL_MOVABLE || install(guard, USUAL_MOVABLE);
    pthread_mutex_unlock(&mutex);
    return is_fine;
}

bool cml_guard_take(MovableGuard *guard, const Context *user)
{
    pthread_mutex_lock(&mutex);
    const bool is_installed = install(guard, MOST_MOVABLE);
    guard->user = is_installed ? user : NULL;
    pthread_mutex_unlock(&mutex);
    return is_installed;
}

void cml_guards_install(MovableGuard *first, const Context *user)
{
    pthread_mutex_lock(&mutex);
    for (MovableGuard *guard = first; guard; guard = guard->next) {
        guard->user = user;
        while (!install(guard, SIZE_MAX)) {
            pthread_mutex_unlock(&mutex);
            const struct timespec pause = time_as_timespec(RETRY_PAUSE);
            nanosleep(&pause, NULL);
            pthread_mutex_lock(&mutex);
        }
    }
    pthread_mutex_unlock(&mutex);
}

void cml_guard_pass(MovableGuard *guard, const Context *user)
{
    pthread_mutex_lock(&mutex);
    guard->user = user;
    pthread_mutex_unlock(&mutex);
}

void cml_guards_forget(MovableGuard *guards, size_t count)
{
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < count; i++)
        if (guards[i].installed_in == generation)
            unlist(&guards[i]);
    pthread_mutex_unlock(&mutex);
}
