/* The way into every wait and every try that has no quicker one. */
#ifndef CHOICE_CHOOSE_H
#define CHOICE_CHOOSE_H

#include "choice/tree.h"
#include "wait/turn.h"

/* The limit is that of cml_sync_for, or JUST_TRY. */
cml_choice cml_choose_generally(const cml_event *events, uint32_t count, cml_time limit);

/* Counts a wait, if it needs no look at the thread's turn or scopes. The host may be NULL. */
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
