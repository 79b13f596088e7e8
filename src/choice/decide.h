/* One flat draw among events, none of which is a branch. */
#ifndef CHOICE_DECIDE_H
#define CHOICE_DECIDE_H

#include "choice/events.h"
#include "choice/order.h"
#include "wait/timed.h"

/* As a choice's index: nothing was done, since some event needs cml_choose_tree. */
enum { NEEDS_TREE = -2 };

/* A choice among this many events needs no allocation, and their flags fit a word in quick.h. */
enum { FEW_EVENTS = 8 };

/* As the limit: do not wait at all, and ignore cancellation. */
#define JUST_TRY INT64_MIN

/* Makes a choice. The caller has counted the call and, unless it only tries, has found no interruption. `limit` is the
 * limit of cml_sync_for, or JUST_TRY. The host is stale afterwards. */
cml_choice cml_decide(Host *host, const cml_event *events, uint32_t count, cml_time limit);

/* As cml_decide, where some events outrank others. */
cml_choice cml_decide_in_order(Host *host, const cml_event *events, uint32_t count, cml_time limit, const Order *order);

/* Goes on with a choice whose first wait has ended without a commit. The times are passed by value, so that callers can
 * keep them in registers. */
cml_choice cml_decide_again(const cml_event *events, uint32_t count, cml_time limit, Times times);

#endif
