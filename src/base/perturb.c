#include "base/perturb.h"

#ifdef CML_PERTURB
#include <errno.h>

#include "base/random.h"
#include "base/spin.h"

/* Each constant is a frequency: once in so many times. */
enum { FAVOURED_POINTS = 12, DELAYS_IF_FAVOURED = 3, DELAYS_OTHERWISE = 200, YIELDS = 16, SLEEPS = 12 };

static _Atomic uint64_t current_seed;
static _Atomic uint32_t seeded_threads;

void cml_perturb_seed(uint64_t seed)
{
    store_relaxed(&current_seed, seed);
    store_relaxed(&seeded_threads, 0);
}

/* The usual way through has no fence, which would hide the reorderings that the protocols must survive. */
NOINLINE void cml_perturb(void)
{
    static __thread Random random;
    static __thread uint64_t known_seed = UINT64_MAX;
    const uint64_t seed = load_relaxed(&current_seed);
    if (seed != known_seed) {
        known_seed = seed;
        random = random_from(seed << 8 ^ atomic_fetch_add(&seeded_threads, 1));
    }
    const uintptr_t point = (uintptr_t)__builtin_return_address(0) - (uintptr_t)cml_perturb;
    const bool is_favoured = random_from(seed << 24 ^ point).state % FAVOURED_POINTS == 0;
    if (random_below(&random, is_favoured ? DELAYS_IF_FAVOURED : DELAYS_OTHERWISE) != 0)
        return;

    const int saved = errno;
    if (random_below(&random, SLEEPS) == 0)
        nanosleep(&(struct timespec){.tv_nsec = 1}, NULL); /* lasts the timer slack, and others give up spinning */
    else if (random_below(&random, YIELDS) == 0)
        sched_yield();
    else
        spin_pause(1U << random_below(&random, 9));
    errno = saved;
}
#endif
