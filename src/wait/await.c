#include "wait/await.h"

/* Reaches from a choice's innermost frame to the user's. */
enum { PREFETCHED_BYTES = 1024 };

void cml_prefetch_frames(const Thread *self)
{
    const uintptr_t first = (uintptr_t)__builtin_frame_address(0);
    const uintptr_t end = MIN_OF(first + PREFETCHED_BYTES, (uintptr_t)self->wait.strand.stack);
    for (uintptr_t line = first + CACHE_LINE; line < end; line += CACHE_LINE)
        __builtin_prefetch((const void *)line);
}

ssize_t cml_await_until_deadline(Host *host, Offer *offer, Enroller *enrol)
{
    Times times = times_for(CML_FOREVER);
    return await_offer_timed(host, offer, enrol, &times);
}
