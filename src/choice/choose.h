/* The entry to every wait and every try that has no fast path. */
#ifndef CHOICE_CHOOSE_H
#define CHOICE_CHOOSE_H

#include "choice/tree.h"
#include "wait/turn.h"

/* Makes any choice. `limit` is the limit of cml_sync_for, or JUST_TRY. */
cml_choice cml_choose_generally(const cml_event *events, uint32_t count, cml_time limit);

/* Counts a wait and returns true, unless the thread's turn or scopes need attention, or `in_guard` does not say where
 * the thread is. The host may be NULL. */
INLINE bool count_usual_wait(Host *host, bool in_guard)
{
    if (unlikely(!host))
        return false;
    const Thread *self = host->current;
    return likely(!load_relaxed(&self->wait.alert)) && likely((self->wait.strand.guard != NULL) == in_guard) &&
           host_count_call(host);
}

/* As cml_sync(cml_always()), which is the first step of a call that must not be an offer itself (E3). */
INLINE int sync_always(void)
{
    return count_usual_wait(host_if_any(), false) ? CML_OK : (int)cml_sync(cml_always());
}

#endif
