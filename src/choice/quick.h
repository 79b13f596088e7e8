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
    return rendezvous_enrol(host, (Rendezvous *)offer->object, rendezvous_side_of(offer), offer);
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

/* Whether the event is a read of an ivar or a nack. */
INLINE bool is_stop_signal(const cml_event *event)
{
    return event->kind_ == CML_TAKE_ && event->object_ && ((const Object *)event->object_)->kind == &cml_ivar_kind;
}

INLINE bool quick_peek_signal(const cml_event *event)
{
    return ivar_is_written(event->object_);
}

typedef cml_choice Decider(Host *host, const cml_event *events, uint32_t count, cml_time limit);

/* As cml_decide, for the usual choice. Any other choice goes to `otherwise`. `is_outermost` says that this call returns
 * straight to the user's code; see wait/resume.h. */
cml_choice cml_decide_quickly(Host *host, const cml_event *events, uint32_t count, cml_time limit, Decider *otherwise,
                              bool is_outermost);

/* As cml_decide, for one rendezvous event that was not found ready. Returns the event's result. */
ssize_t cml_await_one_rendezvous(Host *host, const cml_event *event, cml_time limit);

/* Returns the index of a ready event, drawn uniformly. `flags` has four bits for each event, the lowest of which is set
 * if the event is ready. Multiplying gives running totals. */
INLINE uint32_t draw_flag(Host *host, uint32_t flags)
{
    const uint32_t ones = 0x11111111;
    const uint32_t totals = flags * ones;
    const uint32_t drawn = random_below(&host->random, totals >> 28);
    const uint32_t not_reached = (drawn + 8) * ones - totals;
    return (uint32_t)__builtin_ctz(~not_reached & 8 * ones) / 4;
}

#endif
