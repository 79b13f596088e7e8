/* The way into every wait and every try that has no quicker one. */
#ifndef CHOICE_CHOOSE_H
#define CHOICE_CHOOSE_H

#include "choice/tree.h"

INLINE cml_choice commit_one(const cml_event *events, uint32_t count, cml_time limit)
{
    Host *host = count_call(this_host());
    if (unlikely(host->current->strand.guard) && limit != JUST_TRY)
        return cml_branch_offer(host, events, count, limit);
    if (unlikely(load_relaxed(&host->current->alert)) && limit != JUST_TRY) {
        const int reason = cml_interrupt_wait(host);
        if (reason != CML_OK)
            return (cml_choice){-1, reason};
    }
    if (count > 0 && events->kind_ == CML_BRANCH_)
        return cml_choose_tree(host, events, count, limit);
    const cml_choice choice = cml_decide(host, events, count, limit);
    return likely(choice.index != NEEDS_TREE) ? choice : cml_choose_tree(host, events, count, limit);
}

/* The limit is that of cml_sync_for, or JUST_TRY. */
INLINE cml_choice choose(const cml_event *events, uint32_t count, cml_time limit)
{
    cml_choice choice = commit_one(events, count, limit);
    if (unlikely(choice.result == AFTER_COMMIT))
        choice.result = events[choice.index].source_->finish(&events[choice.index]);
    return choice;
}

#endif
