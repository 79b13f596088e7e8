#include "choice/choose.h"

#include <limits.h>

#include "choice/quick.h"

static cml_choice finish_late_work(const cml_event *events, cml_choice choice)
{
    if (unlikely(choice.result == AFTER_COMMIT))
        choice.result = events[choice.index].source_->finish(&events[choice.index]);
    return choice;
}

INLINE cml_choice choose_at_root(Host *host, const cml_event *events, uint32_t count, cml_time limit, bool in_order)
{
    cml_choice choice = {NEEDS_TREE, 0};
    if (count == 0 || events->kind_ != CML_BRANCH_)
        choice = in_order ? cml_decide_in_order(host, events, count, limit, &(Order){NULL})
                          : cml_decide(host, events, count, limit);
    if (choice.index == NEEDS_TREE)
        choice = cml_choose_tree(host, events, count, limit, in_order);
    return finish_late_work(events, choice);
}

static NOINLINE cml_choice choose_outside_guard(Host *host, const cml_event *events, uint32_t count, cml_time limit)
{
    return choose_at_root(host, events, count, limit, false);
}

INLINE cml_choice choose_anywhere(const cml_event *events, uint32_t count, cml_time limit, bool in_order)
{
    Host *host = count_call(this_host());
    if (limit != JUST_TRY) {
        if (host->current->wait.strand.guard)
            return finish_late_work(events, cml_branch_offer(host, events, count, limit, in_order));
        const int reason = wait_interruption(host);
        if (reason != CML_OK)
            return (cml_choice){-1, reason};
    }
    return in_order ? choose_at_root(host, events, count, limit, true)
                    : choose_outside_guard(host, events, count, limit);
}

cml_choice cml_choose_generally(const cml_event *events, uint32_t count, cml_time limit)
{
    return choose_anywhere(events, count, limit, false);
}

/* This is a macro because, as an inline function, it adds instructions to every choice. */
#define ARE_INVALID(events, count) unlikely((count) > INT_MAX || (!(events) && (count) > 0))

static NOINLINE cml_choice refuse_events(void)
{
    return (cml_choice){-1, -EINVAL};
}

/* GCC makes no tail call from an inlined function that returns a struct; see wait/resume.h for why that matters. */
static NOINLINE cml_choice choose(const cml_event *events, size_t count, cml_time limit)
{
    if (ARE_INVALID(events, count))
        return refuse_events();
    Host *host = host_if_any();
    if (!count_usual_wait(host, false))
        return cml_choose_generally(events, (uint32_t)count, limit);
    return cml_decide_quickly(host, events, (uint32_t)count, limit, choose_outside_guard, true);
}

cml_choice cml_choose_n(const cml_event *events, size_t count)
{
    return choose(events, count, CML_FOREVER);
}

cml_choice cml_try_choose_n(const cml_event *events, size_t count)
{
    return choose(events, count, JUST_TRY);
}

/* Makes the usual choice in order, in which every event is on an object and some event is ready. Like every scan in
 * order, the scan goes from last to first. Returns index -1, having done nothing, in any other case. */
INLINE cml_choice take_first_ready(Host *host, const cml_event *events, size_t count)
{
    const cml_event *first = NULL;
    for (const cml_event *event = events + count; event-- != events;) {
        if (unlikely(!is_on_object(event) || !event->object_ || !event->data_))
            return (cml_choice){-1, CML_AGAIN};
        const Kind *kind = ((const Object *)event->object_)->kind;
        const Source *source = event->kind_ == CML_GIVE_ ? kind->give : kind->take;
        if (source->peek(host, event) && confirm_peek(host, source, event, event == events))
            first = event;
        atomic_thread_fence(memory_order_acquire); /* see Source.peek */
        perturb();
    }
    const ssize_t result = first ? attempt_in_order(host, source_of(first), first) : NOT_READY;
    return (cml_choice){result == NOT_READY || result == LOOK_AGAIN ? -1 : (int)(first - events), result};
}

static cml_choice choose_in_order(const cml_event *events, size_t count, cml_time limit)
{
    if (ARE_INVALID(events, count))
        return refuse_events();
    Host *host = host_if_any();
    if (count == 0 || !count_usual_wait(host, false))
        return choose_anywhere(events, (uint32_t)count, limit, true);
    const cml_choice choice = take_first_ready(host, events, count);
    return likely(choice.index >= 0) ? choice : choose_at_root(host, events, (uint32_t)count, limit, true);
}

cml_choice cml_choose_first_n(const cml_event *events, size_t count)
{
    return choose_in_order(events, count, CML_FOREVER);
}

cml_choice cml_try_choose_first_n(const cml_event *events, size_t count)
{
    return choose_in_order(events, count, JUST_TRY);
}

ssize_t cml_sync_raw(const cml_event *event, cml_time limit)
{
    Host *host = host_if_any();
    if (event && is_rendezvous(event) && limit > 0 && !quick_peek(event) && count_usual_wait(host, false))
        return cml_await_one_rendezvous(host, event, limit);
    return choose(event, 1, MAX_OF(limit, 0)).result;
}

int cml_sleep(cml_time duration)
{
    return (int)cml_sync(cml_after(duration));
}

int cml_ivar_read_raw(void *iv, void *out)
{
    return (int)cml_sync(cml_event_(CML_TAKE_, iv, out, 0));
}
