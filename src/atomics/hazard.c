#include "atomics/hazard.h"

/* The most that an OS thread holds back, beside blocks that are in use. */
enum { BATCH_BYTES = USUAL_OR_PERTURBED(256 << 10, 1) };

static Hazard *_Atomic all_hazards;

void cml_hazard_register(Hazard *hazard)
{
    hazard->next = load_relaxed(&all_hazards);
    while (!atomic_compare_exchange_weak(&all_hazards, &hazard->next, hazard)) {
    }
}

static void keep(Hazard *hazard, Retirable *block)
{
    block->next = hazard->retired;
    hazard->retired = block;
    hazard->retired_bytes += block->bytes;
}

static void free_or_keep(Hazard *hazard, Retirable *block)
{
    for (const Hazard *other = atomic_load(&all_hazards); other; other = other->next) {
        if (load_acquire(&other->in_use) == block) {
            keep(hazard, block);
            return;
        }
    }
    perturb();
    block->free(block);
}

void cml_hazard_collect(Hazard *hazard)
{
    Retirable *block = hazard->retired;
    if (!block)
        return;
    hazard->retired = NULL;
    hazard->retired_bytes = 0;
    cml_fence_heavy();
    perturb();
    while (block) {
        Retirable *next = block->next;
        free_or_keep(hazard, block);
        block = next;
    }
}

void cml_hazard_dispose(Hazard *hazard, Retirable *block)
{
    free_or_keep(hazard, block);
    if (hazard->retired_bytes >= BATCH_BYTES)
        cml_hazard_collect(hazard);
}

void cml_hazard_retire(Hazard *hazard, Retirable *block)
{
    keep(hazard, block);
    if (hazard->retired_bytes >= BATCH_BYTES)
        cml_hazard_collect(hazard);
}
