/* A ticker is only the instant of its next tick. A wait is a timer for that instant, and the instant moves on by whole
 * periods, only after the commit. */
#include <limits.h>

#include "base/memory.h"
#include "os/clock.h"
#include "wait/object.h"

struct cml_ticker {
    Object object;
    cml_time period;
    _Atomic cml_time next; /* only rises */
};

static void destroy(Object *object)
{
    memory_free(object);
}

static const Kind ticker_kind = {.destroy = destroy};

cml_ticker *cml_ticker_new(cml_time period)
{
    cml_ticker *ticker = period > 0 ? memory_new(sizeof *ticker, 0, 0) : NULL;
    if (!ticker)
        return NULL;
    object_init(&ticker->object, &ticker_kind, "a ticker");
    ticker->period = period;
    atomic_init(&ticker->next, time_after(cml_now(), period));
    return ticker;
}

int cml_ticker_wait(cml_ticker *ticker)
{
    if (!ticker)
        return -EINVAL;
    cml_time due = load_relaxed(&ticker->next);
    CML_TRY(cml_sync(cml_at(due)));
    const cml_time missed = (cml_now() - due) / ticker->period;
    const cml_time next = time_after(due + missed * ticker->period, ticker->period);
    while (due < next && !atomic_compare_exchange_weak(&ticker->next, &due, next)) {
    }
    return missed < INT_MAX ? (int)missed + 1 : INT_MAX;
}

static int wait_in_branch(void *ticker)
{
    return cml_ticker_wait(ticker);
}

cml_event cml_on_tick(cml_ticker *ticker)
{
    return ticker ? cml_branch(wait_in_branch, ticker) : invalid_event();
}
