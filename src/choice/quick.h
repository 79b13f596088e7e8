/* The fast path, and the only part of a choice that knows a source by more than its Source. The usual choice is among a
 * few rendezvous events, perhaps with a timer or a stop signal, and a call through a pointer for each event would cost
 * more than the hand-off. */
#ifndef CHOICE_QUICK_H
#define CHOICE_QUICK_H

#include "channel/ivar.h"
#include "channel/rendezvous.h"
#include "choice/decide.h"

INLINE bool is_rendezvous(const cml_event *event)
{
    return likely(is_on_object(event)) && likely(event->object_) && likely(event->data_) &&
           likely(((const Object *)event->object_)->kind == &cml_rendezvous_kind.kind);
}

/* The next three functions are the functions of Source, for an event that is_rendezvous. */
INLINE bool quick_peek(const cml_event *event)
{
    return rendezvous_peek(event->object_, side_of(event));
}

INLINE ssize_t quick_attempt(Host *host, const cml_event *event)
{
    return again_as_not_ready(rendezvous_attempt(host, event->object_, side_of(event), event->data_));
}

INLINE bool quick_enrol(Host *host, Offer *offer)
{
    return rendezvous_enrol(host, (Rendezvous *)offer->object, (Side)(offer->source - cml_rendezvous_sources), offer);
}

INLINE void quick_offer_init(Offer *offer, Thread *self, const cml_event *event)
{
    offer_init(offer, self, &cml_rendezvous_sources[side_of(event)], event->object_, event->data_);
}

/* As quick_offer_init and quick_enrol. */
INLINE bool quick_offer(Host *host, Offer *offer, Thread *self, const cml_event *event)
{
    const Side side = side_of(event);
    quick_offer_init(offer, self, event);
    return rendezvous_enrol(host, event->object_, side, offer);
}

/* A read of an ivar or a nack. */
INLINE bool is_stop_signal(const cml_event *event)
{
    return event->kind_ == CML_TAKE_ && event->object_ && ((const Object *)event->object_)->kind == &cml_ivar_kind;
}

INLINE bool quick_peek_signal(const cml_event *event)
{
    return ivar_is_written(event->object_);
}

typedef cml_choice Decider(Host *host, const cml_event *events, uint32_t count, cml_time limit);

/* The rest of cml_decide, for such events where none was found ready. */
Decider cml_await_one_rendezvous, cml_await_few_rendezvous;

/* The rest of it where the event at the index was found ready. */
cml_choice cml_meet_rendezvous(Host *host, const cml_event *events, uint32_t count, cml_time limit, uint32_t index);

/* As decide_quickly, for a few events that are not all rendezvous. */
cml_choice cml_decide_mixed(Host *host, const cml_event *events, uint32_t count, cml_time limit, Decider *otherwise);

/* `flags` has four bits for each event, and the lowest is set if it is ready. Multiplying gives running totals. */
INLINE uint32_t draw_flag(Host *host, uint32_t flags)
{
    const uint32_t ones = 0x11111111;
    const uint32_t totals = flags * ones;
    const uint32_t drawn = random_below(&host->random, totals >> 28);
    const uint32_t not_reached = (drawn + 8) * ones - totals;
    return (uint32_t)__builtin_ctz(~not_reached & 8 * ones) / 4;
}

/* As cml_decide. Any other events go to `otherwise`. It ends in a jump, and so saves no register. */
INLINE cml_choice decide_quickly(Host *host, const cml_event *events, uint32_t count, cml_time limit,
                                 Decider *otherwise)
{
    if (unlikely(count - 1 >= FEW_EVENTS))
        return otherwise(host, events, count, limit);
    uint32_t flags = 0;
    for (const cml_event *event = events + count; event-- != events;) {
        if (unlikely(!is_rendezvous(event)))
            return cml_decide_mixed(host, events, count, limit, otherwise);
        flags = 16 * flags + quick_peek(event);
    }
    if (flags != 0)
        return cml_meet_rendezvous(host, events, count, limit, count == 1 ? 0 : draw_flag(host, flags));
    if (count == 1)
        return cml_await_one_rendezvous(host, events, count, limit);
    return cml_await_few_rendezvous(host, events, count, limit);
}

#endif
