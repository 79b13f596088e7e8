/* Random numbers for choices. Each OS thread has its own generator. */
#ifndef BASE_RANDOM_H
#define BASE_RANDOM_H

#include "base/compiler.h"

typedef struct {
    uint64_t state;
} Random;

/* The finaliser of SplitMix64 (Steele, Lea and Flood), so that close seeds give unrelated draws. */
INLINE Random random_from(uint64_t seed)
{
    seed = (seed ^ (seed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    seed = (seed ^ (seed >> 27)) * UINT64_C(0x94d049bb133111eb);
    return (Random){seed ^ (seed >> 31)};
}

/* The high half of Knuth's MMIX generator, scaled by multiplication. */
INLINE uint32_t random_below(Random *random, uint32_t bound)
{
    random->state = random->state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(((random->state >> 32) * bound) >> 32);
}

#endif
