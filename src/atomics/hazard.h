/* Hazard pointers (Maged Michael), with a fence for each block rather than for each use.
 *
 * A reader announces a block in `in_use` with a light fence, checks that the block is still reachable, and clears the
 * announcement when it is done. The first time that it meets the block, it also leaves a mark, with a full fence. The
 * mark stays until the reader meets another block of the same track, such as the next segment at that end of a queue.
 *
 * Whoever unlinks a block retires it. A retired block of which there is no mark is freed without any fence, which is
 * the usual case. Otherwise it takes a heavy fence to learn whether the block is in use, and a heavy fence interrupts
 * every core. So the process makes at most one a millisecond for this purpose. */
#ifndef ATOMICS_HAZARD_H
#define ATOMICS_HAZARD_H

#include "base/perturb.h"
#include "os/fence.h"

enum {
    HAZARD_TRACKS = 16, /* an OS thread can alternate between eight queues without a fence */
    HAZARDS_IN_GROUP = 64,
};

/* The start of a block. */
typedef struct Retirable {
    struct Retirable *next;
    size_t bytes;
    void (*free)(void *block);
} Retirable;

/* A part of the registry. A search skips the members whose OS threads have ended. */
typedef struct HazardGroup {
    _Atomic uint64_t active; /* a bit for each member */
    struct HazardGroup *next;
    struct Hazard *members[HAZARDS_IN_GROUP]; /* each is set before its bit is */
} HazardGroup;

/* An OS thread's hazard pointers. Other OS threads read the record, so it is never freed. */
typedef struct Hazard {
    Retirable *_Atomic in_use;               /* its releases pair with the acquire before a free */
    Retirable *_Atomic marks[HAZARD_TRACKS]; /* only compared, so they may outlast their blocks */
    /* The rest is the OS thread's own. */
    Retirable *retired;
    size_t new_bytes; /* retired since the last attempt to free them */
    unsigned next_track;
    HazardGroup *group;
    uint64_t bit;
} Hazard;

/* Adds a zeroed record to the registry, as inactive. The caller serialises these calls. `room` is zeroed, is never
 * freed, and becomes a group if the last group is full. */
void cml_hazard_register(Hazard *hazard, HazardGroup *room);

/* Frees the blocks that the caller has retired and nobody uses. */
void cml_hazard_collect(Hazard *hazard);

/* An OS thread calls these two functions before and after it uses its record. Deactivating also collects. */
void cml_hazard_activate(Hazard *hazard);
void cml_hazard_deactivate(Hazard *hazard);

/* Frees a block, now or later, that the caller has unlinked. */
void cml_hazard_retire(Hazard *hazard, Retirable *block);

/* As cml_hazard_retire, where the caller has seen an effect of every reader that is left. No fence is needed then.
 * `reader` is the only possible reader, or NULL if there may be several. */
void cml_hazard_dispose(Hazard *hazard, Retirable *block, const Hazard *reader);

/* Returns the first of two adjacent tracks. */
INLINE unsigned hazard_pick_tracks(Hazard *hazard)
{
    return hazard->next_track = (hazard->next_track + 2) % HAZARD_TRACKS;
}

/* Announces what the link pointed to a moment ago, with no fence. The block is safe to use only if this function
 * returns true, and only where the light fence is free. */
INLINE bool hazard_protect_again(Hazard *hazard, unsigned track, Retirable *_Atomic const *link, Retirable **block)
{
    *block = load_relaxed(link);
    perturb();
    store_release(&hazard->in_use, *block);
    fence_compiler();
    return likely(load_relaxed(&hazard->marks[track]) == *block) && likely(load_acquire(link) == *block);
}

/* Returns what the link points to. The block lasts until the caller's next protect or clear. */
INLINE Retirable *hazard_protect(Hazard *hazard, unsigned track, Retirable *_Atomic const *link)
{
    Retirable *block = NULL;
    do {
        block = load_relaxed(link);
        perturb();
        store_release(&hazard->in_use, block);
        if (load_relaxed(&hazard->marks[track]) != block)
            (void)atomic_exchange(&hazard->marks[track], block);
        fence_light();
    } while (unlikely(atomic_load(link) != block));
    perturb();
    return block;
}

INLINE void hazard_clear(Hazard *hazard)
{
    perturb();
    store_release(&hazard->in_use, NULL);
}

#endif
