/* An array of events as one event: a branch whose offer is a choice among the array's events. */
#include "choice/tree.h"

static ssize_t choose_among(const cml_event *event)
{
    this_thread()->wait.strand.guard->is_transparent = true;
    const cml_choice choice = cml_choose_n(event->object_, (size_t)event->amount_);
    int *index = event->data_;
    if (index && choice.index >= 0)
        *index = choice.index;
    return choice.result;
}

static const Source any_of = {.finish = choose_among};

cml_event cml_on_any(const cml_event *events, size_t count, int *index)
{
    if (count == 0)
        return cml_never();
    cml_event event = cml_event_(CML_BRANCH_, (void *)(uintptr_t)events, index, (int64_t)count);
    event.source_ = &any_of;
    return event;
}
