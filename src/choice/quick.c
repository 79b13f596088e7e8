#include "choice/quick.h"

#include "choice/offers.h"
#include "wait/await.h"
#include "wait/resume.h"

/* Waits for the rendezvous event events[index]. The other event, if any, is a timer of the duration `after`. */
INLINE cml_choice await_one(Host *host, const cml_event *events, uint32_t count, cml_time limit, uint32_t index,
                            cml_time after)
{
    Times times = times_for(after);
    Offer offer;
    quick_offer_init(&offer, host->current, &events[index]);
    offer.has_timer = count > 1 && after != CML_FOREVER;
    const ssize_t result = await_offer_timed(host, &offer, quick_enrol, &times);
    return likely(result != NOT_READY) ? (cml_choice){(int)index, result}
                                       : cml_decide_again(events, count, limit, times);
}

ssize_t cml_await_one_rendezvous(Host *host, const cml_event *event, cml_time limit)
{
    note_return_site(host);
    const ssize_t result = await_one(host, event, 1, limit, 0, limit).result;
    return RESUME_WITH(result);
}

static NOINLINE cml_choice await_rendezvous_or_timer(Host *host, const cml_event *events, cml_time limit,
                                                     uint32_t index, bool is_outermost)
{
    if (is_outermost)
        note_return_site(host);
    const cml_choice choice = await_one(host, events, 2, limit, index, MIN_OF(limit, events[1 - index].amount_));
    return is_outermost ? RESUME_WITH(choice) : choice;
}

/* Waits once for a few events of which none was ready, and whose offers go on wait lists. After a poke, the general
 * code goes on. */
INLINE cml_choice await_few(Host *host, const cml_event *events, uint32_t count, cml_time limit, cml_time after,
                            Shape shape)
{
    Offer offers[FEW_EVENTS];
    Times times = times_for(after);
    const cml_choice choice = offer_all(host, events, offers, count, CML_FOREVER, &times, false, shape);
    return likely(choice.index >= 0) ? choice : cml_decide_again(events, count, limit, times);
}

static NOINLINE cml_choice await_mixed(Host *host, const cml_event *events, uint32_t count, cml_time limit,
                                       cml_time after, bool is_outermost)
{
    if (is_outermost)
        note_return_site(host);
    if (host->current->wait.deadline != CML_FOREVER)
        cml_notice_time(host->current);
    const cml_choice choice = await_few(host, events, count, limit, after, SHAPE_MIXED);
    return is_outermost ? RESUME_WITH(choice) : choice;
}

/* Makes a plain sleep. The frame is small, and a sleep whose time is up looks at nothing else, since a sleeper's stack
 * has mostly left the cache by then. */
static NOINLINE cml_choice await_duration(Host *host, const cml_event *event, cml_time limit, cml_time after)
{
    Thread *self = host->current;
    Offer offer;
    Times times = times_for(after);
    if (self->wait.deadline != CML_FOREVER)
        cml_notice_time(self);
    offer_all(host, event, &offer, 1, CML_FOREVER, &times, false, SHAPE_MIXED);
    if (likely(has_elapsed(&times, event->amount_) && !load_relaxed(&self->wait.alert)))
        return (cml_choice){0, CML_OK};
    return cml_decide_again(event, 1, limit, times);
}

static NOINLINE cml_choice read_stop_signal(Host *host, const cml_event *events, uint32_t index)
{
    return (cml_choice){(int)index, event_attempt(host, &events[index])};
}

static NOINLINE cml_choice await_for_ever(Host *host, const cml_event *events, uint32_t count, bool is_outermost)
{
    if (is_outermost)
        note_return_site(host);
    const cml_choice choice = await_few(host, events, count, CML_FOREVER, CML_FOREVER, SHAPE_RENDEZVOUS);
    return is_outermost ? RESUME_WITH(choice) : choice;
}

static NOINLINE cml_choice meet(Host *host, const cml_event *events, uint32_t count, cml_time limit, uint32_t index)
{
    const ssize_t result = quick_attempt(host, &events[index]);
    return likely(result != NOT_READY) ? (cml_choice){(int)index, result} : cml_decide(host, events, count, limit);
}

/* As cml_decide_quickly, for a few events that are not all rendezvous. */
static NOINLINE cml_choice decide_mixed(Host *host, const cml_event *events, uint32_t count, cml_time limit,
                                        Decider *otherwise, bool is_outermost)
{
    if (unlikely(limit <= 0))
        return otherwise(host, events, count, limit);
    uint32_t flags = 0;
    cml_time after = limit;
    for (const cml_event *event = events + count; event-- != events;) {
        flags *= 16;
        if (is_rendezvous(event))
            flags += quick_peek(event);
        else if (event->kind_ == CML_AFTER_ && likely(event->amount_ > 0))
            after = MIN_OF(after, event->amount_);
        else if (is_stop_signal(event))
            flags += quick_peek_signal(event);
        else
            return otherwise(host, events, count, limit);
    }
    if (flags != 0) {
        const uint32_t index = draw_flag(host, flags);
        return is_rendezvous(&events[index]) ? meet(host, events, count, limit, index)
                                             : read_stop_signal(host, events, index);
    }
    if (count == 1 && events->kind_ == CML_AFTER_)
        return await_duration(host, events, limit, after);
    if (count == 2 && is_rendezvous(&events[events->kind_ == CML_AFTER_]) &&
        events[events->kind_ != CML_AFTER_].kind_ == CML_AFTER_)
        return await_rendezvous_or_timer(host, events, limit, events->kind_ == CML_AFTER_, is_outermost);
    return await_mixed(host, events, count, limit, after, is_outermost);
}

/* Each return is a tail call, which saves no register and lets a wait return straight to the user's code. */
cml_choice cml_decide_quickly(Host *host, const cml_event *events, uint32_t count, cml_time limit, Decider *otherwise,
                              bool is_outermost)
{
    if (unlikely(count - 1 >= FEW_EVENTS))
        return otherwise(host, events, count, limit);
    uint32_t flags = 0;
    const cml_event *event = events + count;
    do {
        if (unlikely(!is_rendezvous(--event)))
            return decide_mixed(host, events, count, limit, otherwise, is_outermost);
        flags = 16 * flags + quick_peek(event);
    } while (event != events);
    if (flags != 0)
        return meet(host, events, count, limit, count == 1 ? 0 : draw_flag(host, flags));
    if (likely(limit == CML_FOREVER && host->current->wait.deadline == CML_FOREVER))
        return await_for_ever(host, events, count, is_outermost);
    return limit > 0 ? await_mixed(host, events, count, limit, limit, is_outermost)
                     : cml_decide(host, events, count, limit);
}
