/* Ending a turn without blocking: by cml_yield, or because the turn is used up. */
#ifndef WAIT_TURN_H
#define WAIT_TURN_H

#include "wait/scope.h"

/* The slow part of count_call. */
Host *cml_end_turn(Host *host);

/* Counts a wait, a try, a spawn or a put, and lets others run if the turn is used up. Returns the caller's host, which
 * may have changed. */
INLINE Host *count_call(Host *host)
{
    return likely(host_count_call(host)) ? host : cml_end_turn(host);
}

#endif
