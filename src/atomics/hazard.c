#include "atomics/hazard.h"

#include "os/clock.h"

/* An OS thread tries to free its retired blocks once it has retired this many further bytes. The blocks are then still
 * in its cache when they are used again. */
enum { BATCH_BYTES = USUAL_OR_PERTURBED(256 << 10, 1) };

/* Bounds how often the process interrupts every core in order to free blocks. */
#define FENCE_INTERVAL USUAL_OR_PERTURBED(CML_MS(1), 0)

static HazardGroup *_Atomic groups; /* the newest first */
static unsigned registered;         /* callers of cml_hazard_register serialise their calls */
static _Atomic cml_time next_fence_at;

void cml_hazard_register(Hazard *hazard, HazardGroup *room)
{
    const unsigned place = registered++ % HAZARDS_IN_GROUP;
    if (place == 0) {
        room->next = load_relaxed(&groups);
        atomic_store(&groups, room);
    }
    hazard->group = load_relaxed(&groups);
    hazard->group->members[place] = hazard;
    hazard->bit = UINT64_C(1) << place;
}

void cml_hazard_activate(Hazard *hazard)
{
    atomic_fetch_or(&hazard->group->active, hazard->bit);
}

typedef bool Test(const Hazard *reader, const Retirable *block);

static bool has_announced(const Hazard *reader, const Retirable *block)
{
    return load_acquire(&reader->in_use) == block;
}

static bool has_left_mark(const Hazard *reader, const Retirable *block)
{
    for (unsigned track = 0; track < HAZARD_TRACKS; track++)
        if (atomic_load(&reader->marks[track]) == block)
            return true;
    return false;
}

/* Whether the test holds for some other OS thread, or the caller itself is using the block. */
INLINE bool is_wanted(const Hazard *own, const Retirable *block, Test *test)
{
    for (const HazardGroup *group = atomic_load(&groups); group; group = group->next) {
        for (uint64_t active = atomic_load(&group->active); active != 0; active &= active - 1) {
            const Hazard *reader = group->members[__builtin_ctzll(active)];
            if (reader != own && test(reader, block))
                return true;
        }
    }
    return has_announced(own, block);
}

/* Frees the retired blocks that are not wanted, and returns the bytes of the others. */
INLINE size_t sweep(Hazard *hazard, Test *test)
{
    size_t kept = 0;
    for (Retirable **link = &hazard->retired; *link;) {
        Retirable *block = *link;
        if (is_wanted(hazard, block, test)) {
            kept += block->bytes;
            link = &block->next;
        } else {
            *link = block->next;
            perturb();
            block->free(block);
        }
    }
    return kept;
}

static bool reserve_fence(void)
{
    const cml_time now = clock_now();
    cml_time due = load_relaxed(&next_fence_at);
    return now >= due && atomic_compare_exchange_strong(&next_fence_at, &due, now + FENCE_INTERVAL);
}

/* With `is_last`, the caller will not come again, so it may make a heavy fence before FENCE_INTERVAL has passed. */
static void collect(Hazard *hazard, bool is_last)
{
    hazard->new_bytes = 0;
    const size_t kept = sweep(hazard, has_left_mark);
    if (is_last ? kept > 0 : kept >= BATCH_BYTES && reserve_fence()) {
        cml_fence_heavy();
        perturb();
        (void)sweep(hazard, has_announced);
    }
}

void cml_hazard_collect(Hazard *hazard)
{
    collect(hazard, true);
}

void cml_hazard_deactivate(Hazard *hazard)
{
    cml_hazard_collect(hazard);
    atomic_fetch_and(&hazard->group->active, ~hazard->bit);
}

void cml_hazard_retire(Hazard *hazard, Retirable *block)
{
    block->next = hazard->retired;
    hazard->retired = block;
    hazard->new_bytes += block->bytes;
    if (hazard->new_bytes >= BATCH_BYTES)
        collect(hazard, false);
}

void cml_hazard_dispose(Hazard *hazard, Retirable *block, const Hazard *reader)
{
    if (reader ? has_announced(reader, block) : is_wanted(hazard, block, has_announced))
        cml_hazard_retire(hazard, block);
    else
        block->free(block);
}
