/* A slab is a row of slots. From low to high, a slot is a guard, the stack, and one more page, in which the top
 * lies. Tops differ in their offset there, so that the hot ends of many stacks do not share cache sets. */
#include "os/stacks.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/valgrind.h"

enum {
    ADVICE_GUARD_INSTALL = 102, /* MADV_GUARD_INSTALL, from Linux 6.13: a guard that splits no mapping */
    ADVICE_POPULATE_READ = 22,  /* MADV_POPULATE_READ, which is older, and fails on a guard */
    STACK_MAPPING = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK,
    TOP_OFFSETS = 23,         /* spreads the tops over this many cache lines, and leaves most of the top page usable */
    FEWEST_SLOTS = 8,         /* a small run needs only one mapping */
    LARGEST_SLAB = 256 << 20, /* slabs double up to this size, so that a burst's slabs can be unmapped one by one */
    WARM_KEPT = 128,          /* stacks that keep their memory, so that a small burst takes no page faults */
    TRIMMED_AT_ONCE = 4096,   /* bounds how long a trim holds the pool's mutex */
    /* The exported flags probe once in 64 KiB, and glibc has unprobed frames of 33 KiB. The further 16 KiB catch the
     * frame of a signal that arrives while the stack pointer is deep in the guard. */
    GUARD_SIZE = (64 + 16) << 10,
};

struct Slab {
    Slab *next;
    char *base;
    size_t slots, carved;
    unsigned valgrind_ids[]; /* of the carved stacks, under Valgrind alone */
};

static size_t slot_size(const StackPool *pool)
{
    return pool->guard_size + pool->size + pool->page;
}

void cml_stacks_init(StackPool *pool, size_t size)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    *pool = (StackPool){
        .size = round_up(MAX_OF(size, SMALLEST_STACK_SIZE), page),
        .page = page,
        .guard_size = round_up(GUARD_SIZE, page),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
}

static void unmap_slab(StackPool *pool, Slab **link)
{
    Slab *slab = *link;
    *link = slab->next;
    pool->total -= slab->slots;
    for (size_t i = 0; valgrind_is_running() && i < slab->carved; i++)
        valgrind_remove_stack(slab->valgrind_ids[i]);
    munmap(slab->base, slab->slots * slot_size(pool));
    memory_free(slab);
}

void cml_stacks_destroy(StackPool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    while (pool->slabs)
        unmap_slab(pool, &pool->slabs);
    memory_free(pool->cold);
    pthread_mutex_unlock(&pool->mutex);
    pthread_mutex_destroy(&pool->mutex);
}

static bool make_room(StackPool *pool, size_t total)
{
    if (total <= pool->room)
        return true;
    const size_t room = 2 * total;
    char **tops = memory_new(0, 2 * room, sizeof *tops);
    if (!tops)
        return false;
    copy_value(tops, pool->cold, pool->cold_count * sizeof *tops);
    copy_value(tops + room, pool->warm, load_relaxed(&pool->warm_count) * sizeof *tops);
    memory_free(pool->cold);
    pool->cold = tops;
    pool->warm = tops + room;
    pool->room = room;
    return true;
}

static bool add_slab(StackPool *pool)
{
    const size_t most = MAX_OF(LARGEST_SLAB / slot_size(pool), 1);
    const size_t slots = MIN_OF(MAX_OF(pool->total, FEWEST_SLOTS), most);
    const size_t ids = valgrind_is_running() ? slots : 0;
    Slab *slab = make_room(pool, pool->total + slots) ? memory_new(sizeof *slab, ids, sizeof(unsigned)) : NULL;
    if (!slab)
        return false;
    race_ignore_begin();
    char *base = mmap(NULL, slots * slot_size(pool), PROT_READ | PROT_WRITE, STACK_MAPPING, -1, 0);
    race_ignore_end();
    if (base == MAP_FAILED) {
        memory_free(slab);
        return false;
    }
    madvise(base, slots * slot_size(pool), MADV_NOHUGEPAGE);
    *slab = (Slab){.next = pool->slabs, .base = base, .slots = slots};
    pool->slabs = slab;
    pool->total += slots;
    return true;
}

/* qemu-user accepts any advice and does nothing, so the advice counts only once it has been seen to work. */
static bool guard_by_advice(char *guard, size_t size)
{
    static atomic_bool has_worked;
    if (madvise(guard, size, ADVICE_GUARD_INSTALL) != 0)
        return false;
    if (!load_relaxed(&has_worked) && madvise(guard, size, ADVICE_POPULATE_READ) != 0 && errno == EFAULT)
        store_relaxed(&has_worked, true);
    return load_relaxed(&has_worked);
}

static char *carve(StackPool *pool)
{
    if ((!pool->slabs || pool->slabs->carved == pool->slabs->slots) && !add_slab(pool))
        return NULL;
    Slab *slab = pool->slabs;
    char *slot = slab->base + slab->carved * slot_size(pool);
    if (!guard_by_advice(slot, pool->guard_size) && mprotect(slot, pool->guard_size, PROT_NONE) != 0)
        return NULL;
    if (valgrind_is_running())
        slab->valgrind_ids[slab->carved] = valgrind_add_stack(slot + pool->guard_size, pool->size + pool->page);
    return slot + slot_size(pool) - (1 + slab->carved++ % TOP_OFFSETS) * CACHE_LINE;
}

char *cml_stacks_reserve(StackPool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    char *top = pool->cold_count > 0 ? pool->cold[--pool->cold_count] : carve(pool);
    pthread_mutex_unlock(&pool->mutex);
    if (!top)
        cml_stacks_take_warm(pool, &top, 1);
    return top;
}

void cml_stacks_unreserve(StackPool *pool, char *top)
{
    pthread_mutex_lock(&pool->mutex);
    pool->cold[pool->cold_count++] = top;
    pthread_mutex_unlock(&pool->mutex);
}

static size_t pop_warm(StackPool *pool, char **tops, size_t most)
{
    const size_t had = load_relaxed(&pool->warm_count);
    const size_t count = MIN_OF(most, had);
    for (size_t i = 0; i < count; i++)
        tops[i] = pool->warm[had - count + i];
    store_relaxed(&pool->warm_count, had - count);
    pool->unused = MIN_OF(pool->unused, had - count);
    return count;
}

size_t cml_stacks_take_warm(StackPool *pool, char **tops, size_t most)
{
    if (load_relaxed(&pool->warm_count) == 0)
        return 0;
    pthread_mutex_lock(&pool->mutex);
    const size_t count = pop_warm(pool, tops, most);
    pthread_mutex_unlock(&pool->mutex);
    return count;
}

void cml_stacks_give_warm(StackPool *pool, char *const *tops, size_t count)
{
    pthread_mutex_lock(&pool->mutex);
    copy_value(pool->warm + load_relaxed(&pool->warm_count), tops, count * sizeof *tops);
    add_relaxed(&pool->warm_count, count);
    pthread_mutex_unlock(&pool->mutex);
}

/* Fewer of the larger stacks, since each may hold all its size. */
static size_t warm_kept(const StackPool *pool)
{
    return WARM_KEPT * DEFAULT_STACK_SIZE / MAX_OF(pool->size, DEFAULT_STACK_SIZE);
}

bool cml_stacks_have_surplus(const StackPool *pool)
{
    return load_relaxed(&pool->warm_count) > warm_kept(pool);
}

static int compare_tops(const void *a, const void *b)
{
    const uintptr_t first = (uintptr_t) * (char *const *)a;
    const uintptr_t second = (uintptr_t) * (char *const *)b;
    return (first > second) - (first < second);
}

static void sort_tops(char **tops, size_t count)
{
    race_ignore_begin();
    qsort(tops, count, sizeof *tops, compare_tops);
    race_ignore_end();
}

/* Neighbouring stacks are released in one call, which leaves the guards between them in place. */
static void cool(const StackPool *pool, char **tops, size_t count)
{
    sort_tops(tops, count);
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && (uintptr_t)stack_bottom(pool, tops[last + 1]) ==
                                       (uintptr_t)stack_bottom(pool, tops[last]) + slot_size(pool))
            last++;
        madvise(stack_bottom(pool, tops[first]), (last - first + 1) * slot_size(pool) - pool->guard_size,
                MADV_DONTNEED);
    }
}

/* The index of the first of the sorted cold stacks at or above the address. */
static size_t cold_from(const StackPool *pool, size_t count, const char *address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if ((uintptr_t)pool->cold[middle] < (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A cold stack still costs its share of the page tables, until its whole slab goes. */
static void unmap_cold_slabs(StackPool *pool)
{
    const size_t count = pool->cold_count;
    sort_tops(pool->cold, count);
    for (Slab **link = &pool->slabs; *link;) {
        const Slab *slab = *link;
        const size_t first = cold_from(pool, count, slab->base);
        const size_t end = cold_from(pool, count, slab->base + slab->slots * slot_size(pool));
        if (end - first < slab->slots) {
            link = &(*link)->next;
            continue;
        }
        for (size_t i = first; i < end; i++)
            pool->cold[i]--; /* an odd top marks the stack as gone, and keeps the order */
        unmap_slab(pool, link);
    }
    pool->cold_count = 0;
    for (size_t i = 0; i < count; i++)
        if ((uintptr_t)pool->cold[i] % 2 == 0)
            pool->cold[pool->cold_count++] = pool->cold[i];
}

bool cml_stacks_trim(StackPool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    const size_t surplus = pool->unused - MIN_OF(pool->unused, warm_kept(pool));
    const size_t count = MIN_OF(surplus, TRIMMED_AT_ONCE);
    if (count > 0) {
        const size_t still_unused = pool->unused - count;
        char **tops = pool->cold + pool->cold_count;
        pool->cold_count += pop_warm(pool, tops, count);
        pool->unused = still_unused;
        cool(pool, tops, count);
    }
    if (count == surplus) {
        if (count > 0)
            unmap_cold_slabs(pool);
        pool->unused = load_relaxed(&pool->warm_count);
    }
    pthread_mutex_unlock(&pool->mutex);
    return count == surplus;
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
