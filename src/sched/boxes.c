/* Boxes: the blocks in which cml.hpp keeps a value or a lambda that cannot be copied as bytes. Each OS thread caches
 * small boxes, since malloc and free would cost more than the send or the spawn. */
#include <stdlib.h>

#include "sched/host.h"

enum {
    SMALL_BOX = 56,                    /* holds a std::string and three handles, and fills a 64-byte chunk of glibc's */
    CACHED_BOXES = 2 * CALLS_PER_TURN, /* enough for what one turn can send or spawn, twice over */
};

void *cml_box_new_raw(size_t size)
{
    Host *host = host_if_any();
    return likely(size <= SMALL_BOX && host && host->boxes) ? host_pop_box(host) : malloc(MAX_OF(size, SMALL_BOX));
}

void cml_box_free_raw(void *box, size_t size)
{
    Host *host = host_if_any();
    if (unlikely(SANITIZED || size > SMALL_BOX || !host || host->box_count == CACHED_BOXES)) {
        free(box);
        return;
    }
    *(FreeBox *)box = (FreeBox){host->boxes};
    host->boxes = box;
    host->box_count++;
}
