#include "channel/crowding.h"

#include "base/spin.h"
#include "os/clock.h"

enum {
    SAMPLE = 16,         /* changes of hands for each reading of the clock */
    CROWDED_PACE = 1500, /* nanoseconds between changes of hands; a few moves of a line between distant cores */
    MOST_IGNORED = 1024, /* samples that are skipped after stepping aside has not helped */
    STREAMING_PACE = 80, /* nanoseconds for each call, below which a thread does little else */
    FILLING_PACE = 4,    /* nanoseconds in which the other end can move a value */
};

#define TIME_ASIDE CML_US(40)  /* long enough for the rival to show its speed when it is alone */
#define LONGEST_LAG CML_US(16) /* bounds the delay that gathering a batch adds to a value (C3) */

/* Leaves the channel to the rival for a while. Returns true if the rival did more alone than two threads do at the
 * caller's rate. */
static bool step_aside(const Host *rival, cml_time now, uint64_t calls, cml_time elapsed)
{
    const uint64_t rival_calls = load_relaxed(&rival->calls);
    cml_time aside = 0;
    do
        sched_yield(); /* a thread for the other end may be waiting for this core */
    while ((aside = clock_now() - now) < TIME_ASIDE);
    const uint64_t done_alone = load_relaxed(&rival->calls) - rival_calls;
    return aside > 2 * TIME_ASIDE || done_alone * (uint64_t)elapsed > 2 * calls * (uint64_t)aside;
}

void cml_note_crowding(Host *host, Host *rival)
{
    Crowding *crowding = &host->crowding;
    locker_note_rival(&host->locker, &rival->locker);
    if (host->worker || ++crowding->changes < SAMPLE * (1 + crowding->ignored))
        return;
    const cml_time now = clock_now();
    const cml_time elapsed = now - crowding->sample.time;
    if (elapsed < (cml_time)crowding->changes * CROWDED_PACE) {
        const bool helped = step_aside(rival, now, load_relaxed(&host->calls) - crowding->sample.calls, elapsed);
        crowding->ignored = helped ? 0 : MIN_OF(2 * crowding->ignored + 1, MOST_IGNORED);
    }
    crowding->changes = 0;
    crowding->sample = (Progress){clock_now(), load_relaxed(&host->calls)};
}

/* Each look stalls the other end. A thread that got its latest values quickly lets more values gather before the next
 * look, so the batches of a fast stream grow, and a single message waits for nothing. */
void cml_note_catching_up(Host *host, const void *channel, size_t capacity)
{
    Crowding *crowding = &host->crowding;
    const uint64_t calls = load_relaxed(&host->calls) - crowding->look.calls;
    crowding->look.calls += calls;
    if (channel != crowding->channel || calls < 2) {
        crowding->channel = channel;
        return;
    }
    const cml_time longest = (cml_time)MIN_OF(capacity, LONGEST_LAG / FILLING_PACE) * FILLING_PACE;
    const cml_time until = crowding->look.time + MIN_OF((cml_time)calls * STREAMING_PACE, longest);
    while ((crowding->look.time = clock_now()) < until)
        spin_pause(2);
}
