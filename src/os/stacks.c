/* A slab is a row of berths. From low to high, a berth is a guard, the stack, and one more page, in which the top
 * lies. Tops differ in their offset there, so that the hot ends of many stacks do not share cache sets. */
#include "os/stacks.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/random.h"
#include "base/valgrind.h"
#include "os/resources.h"

enum {
    STACK_MAPPING = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK,
    TOP_OFFSETS = 17,         /* spreads the tops over this many cache lines, and leaves most of the top page usable */
    FEWEST_BERTHS = 8,        /* a small run needs only one mapping */
    LARGEST_SLAB = 256 << 20, /* slabs double up to this size, so that a burst's slabs can be unmapped one by one */
    WARM_KEPT = 128,          /* stacks that keep their memory, so that a small burst takes no page faults */
    TRIMMED_AT_ONCE = 32,     /* keeps a call of cml_stacks_trim under a millisecond, even if the stacks were full */
    MOST_SAMPLED = 256,       /* stacks, at a system call each: the usual error is a few percent */
    RED_ZONE = 128,           /* x86-64 lets a function use so many bytes below the stack pointer */
    /* The exported flags probe once in 64 KiB, and glibc has unprobed frames of 33 KiB. The further 16 KiB catch the
     * frame of a signal that arrives while the stack pointer is deep in the guard. */
    GUARD_SIZE = (64 + 16) << 10,
    LONE_GUARD_SIZE = 128 << 10, /* at least GUARD_SIZE, and a whole number of pages on any machine */
};

/* The pool's mutex covers a slab. One allocation holds the slab and its arrays. */
struct Slab {
    List link; /* in the pool's with_cold, while cold_count is not 0 */
    char *base;
    size_t berths, carved, cold_count;
    size_t mapped_guards;   /* those that count against the budget */
    uint32_t *cold;         /* the numbers of the cold berths */
    unsigned *valgrind_ids; /* of the carved stacks, under Valgrind alone */
    MovableGuard guards[];  /* in an annex alone */
};

static size_t berth_size(const StackPool *pool)
{
    return pool->guard_size + pool->size + pool->page;
}

static char *top_of(const StackPool *pool, const Slab *slab, size_t berth)
{
    return slab->base + (berth + 1) * berth_size(pool) - (1 + berth % TOP_OFFSETS) * CACHE_LINE;
}

static size_t berth_of(const StackPool *pool, const Slab *slab, const char *top)
{
    return ((uintptr_t)top - (uintptr_t)slab->base) / berth_size(pool);
}

/* Returns how many slabs begin at or below the address. */
static size_t slabs_up_to(const StackPool *pool, const char *address)
{
    size_t low = 0;
    for (size_t high = pool->slab_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if ((uintptr_t)pool->slabs[middle]->base <= (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void cml_stacks_init(StackPool *pool, size_t size)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    *pool = (StackPool){
        .size = round_up(MAX_OF(size, SMALLEST_STACK_SIZE), page),
        .page = page,
        .guard_size = round_up(GUARD_SIZE, page),
        .ordinary = pool,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    list_init(&pool->with_cold);
}

/* For a slab that the pool no longer lists. */
static void unmap_slab(const StackPool *pool, Slab *slab)
{
    for (size_t i = 0; valgrind_is_running() && i < slab->carved; i++)
        valgrind_remove_stack(slab->valgrind_ids[i]);
    if (is_annex(pool))
        cml_guards_forget(slab->guards, slab->carved);
    munmap(slab->base, slab->berths * berth_size(pool));
    if (slab->mapped_guards > 0)
        cml_guards_refund(slab->mapped_guards);
    memory_free(slab);
}

void cml_stacks_destroy(StackPool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    StackPool *annex = pool_annex(pool);
    for (size_t i = 0; i < pool->slab_count; i++)
        unmap_slab(pool, pool->slabs[i]);
    memory_free((void *)pool->warm);
    pthread_mutex_unlock(&pool->mutex);
    pthread_mutex_destroy(&pool->mutex);
    if (annex)
        cml_stacks_destroy(annex);
    memory_free(annex);
}

static size_t most_berths(const StackPool *pool)
{
    return MAX_OF(LARGEST_SLAB / berth_size(pool), 1);
}

/* One allocation holds both of the pool's arrays. */
static bool make_room(StackPool *pool, size_t total)
{
    if (total <= pool->room)
        return true;
    const size_t room = 2 * total;
    char **warm = memory_new(0, room + room / MIN_OF(most_berths(pool), FEWEST_BERTHS), sizeof *warm);
    if (!warm)
        return false;
    Slab **slabs = (Slab **)(void *)(warm + room);
    copy_value((void *)warm, (void *)pool->warm, load_relaxed(&pool->warm_count) * sizeof *warm);
    copy_value((void *)slabs, (void *)pool->slabs, pool->slab_count * sizeof(Slab *));
    memory_free((void *)pool->warm);
    pool->warm = warm;
    pool->slabs = slabs;
    pool->room = room;
    return true;
}

static char *map_berths(const StackPool *pool, size_t berths)
{
    race_ignore_begin();
    char *base = mmap(NULL, berths * berth_size(pool), PROT_READ | PROT_WRITE, STACK_MAPPING, -1, 0);
    if (base != MAP_FAILED) {
        madvise(base, berths * berth_size(pool), MADV_NOHUGEPAGE);
        /* The pieces of a mapping merge again, when a guard is removed, only if it was written to before it split. */
        if (is_annex(pool))
            *(volatile char *)(base + berth_size(pool) - 1) = 0;
    }
    race_ignore_end();
    return base == MAP_FAILED ? NULL : base;
}

static bool add_slab(StackPool *pool)
{
    const size_t berths = MIN_OF(MAX_OF(pool->total, FEWEST_BERTHS), most_berths(pool));
    const size_t guards = is_annex(pool) ? berths : 0;
    const size_t numbers = valgrind_is_running() ? 2 * berths : berths;
    const size_t header = sizeof(Slab) + guards * sizeof(MovableGuard);
    Slab *slab = make_room(pool, pool->total + berths) ? memory_new(header, numbers, sizeof(uint32_t)) : NULL;
    char *base = slab ? map_berths(pool, berths) : NULL;
    if (!base) {
        memory_free(slab);
        return false;
    }
    uint32_t *cold = (uint32_t *)(void *)(slab->guards + guards);
    *slab = (Slab){.base = base, .berths = berths, .cold = cold, .valgrind_ids = cold + berths};
    const size_t place = slabs_up_to(pool, base);
    for (size_t i = pool->slab_count++; i > place; i--)
        pool->slabs[i] = pool->slabs[i - 1];
    pool->slabs[place] = pool->newest = slab;
    pool->total += berths;
    return true;
}

/* Returns a new stack, or NULL. */
static char *carve(StackPool *pool, bool *is_over_budget)
{
    if ((!pool->newest || pool->newest->carved == pool->newest->berths) && !add_slab(pool))
        return NULL;
    Slab *slab = pool->newest;
    char *berth = slab->base + slab->carved * berth_size(pool);
    if (is_annex(pool)) {
        slab->guards[slab->carved] = (MovableGuard){.start = berth, .size = (uint32_t)pool->guard_size};
        if (!cml_guard_offer(&slab->guards[slab->carved]))
            return NULL;
    } else {
        const GuardOutcome outcome = cml_guard_fix(berth, pool->guard_size);
        *is_over_budget = outcome == GUARD_OVER_BUDGET;
        if (outcome == GUARD_OVER_BUDGET || outcome == GUARD_FAILED)
            return NULL;
        slab->mapped_guards += outcome == GUARD_MAPPED;
    }
    if (valgrind_is_running())
        slab->valgrind_ids[slab->carved] = valgrind_add_stack(berth + pool->guard_size, pool->size + pool->page);
    return top_of(pool, slab, slab->carved++);
}

static size_t pop_cold(StackPool *pool, char **tops, size_t most)
{
    size_t count = 0;
    while (count < most && !list_is_empty(&pool->with_cold)) {
        Slab *slab = CONTAINER_OF(pool->with_cold.next, Slab, link);
        tops[count++] = top_of(pool, slab, slab->cold[--slab->cold_count]);
        if (slab->cold_count == 0)
            list_remove(&slab->link);
    }
    return count;
}

/* Returns NULL without memory. */
static StackPool *open_annex(StackPool *pool)
{
    StackPool *annex = pool_annex(pool);
    if (!annex && (annex = memory_new(sizeof *annex, 0, 0))) {
        race_ignore_begin(); /* any thread may come to lock the mutex, by an order that only the library knows */
        cml_stacks_init(annex, pool->size);
        race_ignore_end();
        annex->ordinary = pool;
        store_release(&pool->annex, annex);
    }
    return annex;
}

char *cml_stacks_reserve(StackPool **pool)
{
    StackPool *source = *pool;
    char *top = NULL;
    bool is_over_budget = false;
    pthread_mutex_lock(&source->mutex);
    if (pop_cold(source, &top, 1) == 0)
        top = carve(source, &is_over_budget);
    StackPool *annex = is_over_budget ? open_annex(source) : NULL;
    pthread_mutex_unlock(&source->mutex);
    if (annex && (top = cml_stacks_reserve(&annex)))
        *pool = annex;
    return top;
}

size_t cml_stacks_take_cold(StackPool *pool, char **tops, size_t most)
{
    pthread_mutex_lock(&pool->mutex);
    const size_t count = pop_cold(pool, tops, most);
    pthread_mutex_unlock(&pool->mutex);
    return count;
}

void cml_stacks_give_cold(StackPool *pool, char *const *tops, size_t count)
{
    pthread_mutex_lock(&pool->mutex);
    for (size_t i = 0; i < count; i++) {
        Slab *slab = pool->slabs[slabs_up_to(pool, tops[i]) - 1];
        if (slab->cold_count == 0)
            list_insert_after(&pool->with_cold, &slab->link);
        slab->cold[slab->cold_count++] = (uint32_t)berth_of(pool, slab, tops[i]);
        if (slab->cold_count == slab->carved)
            list_append(&pool->with_cold, list_remove(&slab->link));
    }
    pthread_mutex_unlock(&pool->mutex);
}

static size_t pop_warm(StackPool *pool, char **tops, size_t most)
{
    const size_t had = load_relaxed(&pool->warm_count);
    const size_t count = MIN_OF(most, had);
    for (size_t i = 0; i < count; i++)
        tops[i] = pool->warm[had - count + i];
    store_relaxed(&pool->warm_count, had - count);
    return count;
}

size_t cml_stacks_take_warm(StackPool *pool, char **tops, size_t most)
{
    if (load_relaxed(&pool->warm_count) == 0)
        return 0;
    pthread_mutex_lock(&pool->mutex);
    const size_t count = pop_warm(pool, tops, most);
    pool->unused = MIN_OF(pool->unused, load_relaxed(&pool->warm_count));
    pthread_mutex_unlock(&pool->mutex);
    return count;
}

void cml_stacks_give_warm(StackPool *pool, char *const *tops, size_t count)
{
    pthread_mutex_lock(&pool->mutex);
    copy_value((void *)(pool->warm + load_relaxed(&pool->warm_count)), (const void *)tops, count * sizeof *tops);
    add_relaxed(&pool->warm_count, count);
    pthread_mutex_unlock(&pool->mutex);
}

MovableGuard *cml_stacks_guard_of(StackPool *annex, const char *top)
{
    pthread_mutex_lock(&annex->mutex);
    const size_t place = slabs_up_to(annex, top);
    Slab *slab = place > 0 ? annex->slabs[place - 1] : NULL;
    const size_t berth = slab ? berth_of(annex, slab, top) : 0;
    MovableGuard *guard = slab && berth < slab->berths ? &slab->guards[berth] : NULL;
    pthread_mutex_unlock(&annex->mutex);
    return guard;
}

/* Scales a number of stacks down for larger stacks, since each may hold all its size. */
static size_t scaled(const StackPool *pool, size_t count)
{
    return count * DEFAULT_STACK_SIZE / MAX_OF(pool->size, DEFAULT_STACK_SIZE);
}

bool cml_stacks_have_surplus(const StackPool *pool)
{
    const StackPool *annex = pool_annex(pool);
    return load_relaxed(&pool->warm_count) > scaled(pool, WARM_KEPT) || (annex && cml_stacks_have_surplus(annex));
}

static int compare_tops(const void *a, const void *b)
{
    const uintptr_t first = (uintptr_t) * (char *const *)a;
    const uintptr_t second = (uintptr_t) * (char *const *)b;
    return (first > second) - (first < second);
}

/* Neighbouring stacks are released in one call, which leaves the guards between them in place. */
static void cool(const StackPool *pool, char **tops, size_t count)
{
    race_ignore_begin();
    qsort((void *)tops, count, sizeof *tops, compare_tops);
    race_ignore_end();
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && (uintptr_t)stack_bottom(pool, tops[last + 1]) ==
                                       (uintptr_t)stack_bottom(pool, tops[last]) + berth_size(pool))
            last++;
        madvise(stack_bottom(pool, tops[first]), (last - first + 1) * berth_size(pool) - pool->guard_size,
                MADV_DONTNEED);
    }
}

/* Returns false if no stack was left to cool. */
static bool cool_some(StackPool *pool)
{
    char *tops[TRIMMED_AT_ONCE];
    pthread_mutex_lock(&pool->mutex);
    const size_t surplus = pool->unused - MIN_OF(pool->unused, scaled(pool, WARM_KEPT));
    const size_t count = pop_warm(pool, tops, MIN_OF(surplus, MAX_OF(scaled(pool, TRIMMED_AT_ONCE), 1)));
    pool->unused -= count;
    pthread_mutex_unlock(&pool->mutex);
    cool(pool, tops, count);
    cml_stacks_give_cold(pool, tops, count);
    return count > 0;
}

/* A cold stack still costs its share of the page tables, until its whole slab goes. Returns false if no slab can. */
static bool unmap_a_cold_slab(StackPool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    Slab *slab = list_is_empty(&pool->with_cold) ? NULL : CONTAINER_OF(pool->with_cold.previous, Slab, link);
    const bool is_cold = slab && slab->cold_count == slab->carved;
    if (is_cold) {
        list_remove(&slab->link);
        for (size_t i = slabs_up_to(pool, slab->base); i < pool->slab_count; i++)
            pool->slabs[i - 1] = pool->slabs[i];
        pool->slab_count--;
        pool->total -= slab->berths;
        if (pool->newest == slab)
            pool->newest = NULL;
    }
    pthread_mutex_unlock(&pool->mutex);
    if (is_cold)
        unmap_slab(pool, slab);
    return is_cold;
}

static bool trim_some(StackPool *pool)
{
    return cool_some(pool) || unmap_a_cold_slab(pool);
}

static void begin_period(StackPool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    pool->unused = load_relaxed(&pool->warm_count);
    pthread_mutex_unlock(&pool->mutex);
}

bool cml_stacks_trim(StackPool *pool)
{
    StackPool *annex = pool_annex(pool);
    if (trim_some(pool) || (annex && trim_some(annex)))
        return false;
    begin_period(pool);
    if (annex)
        begin_period(annex);
    return true;
}

void cml_stacks_release_below(const StackPool *pool, char *top, const Context *context)
{
    char *bottom = stack_bottom(pool, top);
    const uintptr_t lowest_used = (uintptr_t)load_acquire(&context->stack_pointer) - RED_ZONE;
    const size_t spare = lowest_used - (uintptr_t)bottom; /* wraps round if the context is not saved above the bottom */
    if (spare >= pool->page && spare < (size_t)(top - bottom))
        madvise(bottom, spare - spare % pool->page, MADV_DONTNEED);
}

/* Divides the stacks into equal groups, and stores the top of one stack from each. The draws are the same each time, so
 * that the estimate for an unchanged pool is too. Returns the number of stacks in the pool. */
static size_t draw_sample(StackPool *pool, char *tops[static MOST_SAMPLED])
{
    pthread_mutex_lock(&pool->mutex);
    const size_t carved = pool->total - (pool->newest ? pool->newest->berths - pool->newest->carved : 0);
    const size_t groups = MIN_OF(carved, MOST_SAMPLED);
    Random random = random_from(1);
    Slab **slab = pool->slabs;
    for (size_t group = 0, passed = 0; group < groups; group++) {
        const size_t first = group * carved / groups;
        const size_t drawn = first + random_below(&random, (uint32_t)((group + 1) * carved / groups - first));
        while (drawn - passed >= (*slab)->carved)
            passed += (*slab++)->carved;
        tops[group] = top_of(pool, *slab, drawn - passed);
    }
    pthread_mutex_unlock(&pool->mutex);
    return carved;
}

size_t cml_stacks_resident_bytes(StackPool *pool)
{
    char *tops[MOST_SAMPLED];
    const size_t carved = draw_sample(pool, tops);
    const size_t sampled = MIN_OF(carved, MOST_SAMPLED);
    size_t pages = 0;
    for (size_t i = 0; i < sampled; i++)
        pages += cml_resident_stack_pages(stack_bottom(pool, tops[i]), pool->size / pool->page + 1, pool->page);
    StackPool *annex = pool_annex(pool);
    return pages * carved / MAX_OF(sampled, 1) * pool->page + (annex ? cml_stacks_resident_bytes(annex) : 0);
}

char *cml_stacks_map_one(size_t size)
{
    race_ignore_begin();
    char *base = mmap(NULL, LONE_GUARD_SIZE + size, PROT_NONE, STACK_MAPPING, -1, 0);
    race_ignore_end();
    if (base == MAP_FAILED)
        return NULL;
    if (mprotect(base + LONE_GUARD_SIZE, size, PROT_READ | PROT_WRITE) == 0)
        return base + LONE_GUARD_SIZE;
    munmap(base, LONE_GUARD_SIZE + size);
    return NULL;
}

void cml_stacks_unmap_one(char *bottom, size_t size)
{
    munmap(bottom - LONE_GUARD_SIZE, LONE_GUARD_SIZE + size);
}

void cml_stacks_forget(const StackPool *pool, void *top)
{
    (void)pool;
    (void)top;
#ifdef CML_SANITIZE_THREAD
    /* Mapping memory anew is the only way to clear its history. */
    race_ignore_begin();
    (void)mmap(stack_bottom(pool, top), pool->size + pool->page, PROT_READ | PROT_WRITE, STACK_MAPPING | MAP_FIXED, -1,
               0);
    race_ignore_end();
#endif
}
