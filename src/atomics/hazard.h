/* Hazard pointers (Maged Michael), with the fence moved to the side that frees.
 *
 * A reader announces a block, passes a light fence, and checks that the block is still reachable. Whoever unlinks a
 * block retires it. Retired blocks are freed in batches, after one heavy fence, unless somebody has announced them. */
#ifndef ATOMICS_HAZARD_H
#define ATOMICS_HAZARD_H

#include "base/perturb.h"
#include "os/fence.h"

/* The start of a block. */
typedef struct Retirable {
    struct Retirable *next;
    size_t bytes;
    void (*free)(void *block);
} Retirable;

/* An OS thread's part. Others read it, so it is never freed. */
typedef struct Hazard {
    Retirable *_Atomic in_use; /* its releases pair with the acquire before a free */
    struct Hazard *next;       /* all of them; constant once registered */
    Retirable *retired;        /* the thread's own, as is the count */
    size_t retired_bytes;
} Hazard;

void cml_hazard_register(Hazard *hazard);

/* Frees a block, now or later, that the caller has unlinked. */
void cml_hazard_retire(Hazard *hazard, Retirable *block);

/* As cml_hazard_retire, where the caller has seen an effect of every reader that is left. That needs no fence. */
void cml_hazard_dispose(Hazard *hazard, Retirable *block);

/* Frees what the caller has retired and nobody uses. */
void cml_hazard_collect(Hazard *hazard);

/* Announces what the link pointed to a moment ago. It is safe to use only if this gives true. */
INLINE bool hazard_try_protect(Hazard *hazard, Retirable *_Atomic const *link, Retirable **block)
{
    *block = load_relaxed(link);
    perturb();
    store_release(&hazard->in_use, *block);
    fence_light();
    return load_acquire(link) == *block;
}

/* What the link points to. It lasts until the caller's next protect or clear. */
INLINE Retirable *hazard_protect(Hazard *hazard, Retirable *_Atomic const *link)
{
    Retirable *block = NULL;
    while (unlikely(!hazard_try_protect(hazard, link, &block))) {
    }
    perturb();
    return block;
}

INLINE void hazard_clear(Hazard *hazard)
{
    perturb();
    store_release(&hazard->in_use, NULL);
}

#endif
