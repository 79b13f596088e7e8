#include "sources/crowding.h"

#include "platform/clock.h"
#include "platform/spin.h"

enum {
    SAMPLE = 16,
    /* Nanoseconds between two changes of hands. Below this, over half of the time goes into moving the line. */
    CROWDED_PACE = 250,
};

#define TIME_ASIDE CML_US(20)

void cml_note_crowding(Host *host, Host *rival)
{
    locker_note_rival(&host->locker, &rival->locker);
    if (host->worker || ++host->crowding % SAMPLE != 0)
        return;
    const cml_time now = clock_now();
    if (now - host->crowding_since < SAMPLE * CROWDED_PACE) {
        /* A thread for the other end may be waiting for this core. */
        do
            sched_yield();
        while (clock_now() - now < TIME_ASIDE);
    }
    host->crowding_since = clock_now();
}
