/* The draw of a choice in which some events outrank others. */
#ifndef CHOICE_ORDER_H
#define CHOICE_ORDER_H

#include "choice/events.h"

typedef struct {
    /* The origins of a tree's events, whose levels may each be in order or not. If NULL, each event outranks all later
     * events. */
    const struct Origin *origins;
} Order;

/* Does one of the events that seem ready, drawn uniformly from those that no other such event outranks. `picks` has
 * their indices, rising. Returns index -1 if no event was done: with LOOK_AGAIN, the picks are out of date. */
cml_choice cml_draw_in_order(Host *host, const cml_event *events, const Order *order, uint32_t *picks, uint32_t ready);

/* Whether an event whose peek has returned true is truly ready. The first event can pass no other over, and so needs no
 * probe. */
INLINE bool confirm_peek(Host *host, const Source *source, const cml_event *event, bool is_first)
{
    return is_first || !source || !source->probe || source->probe(host, event);
}

/* As event_attempt, but may also return LOOK_AGAIN. */
INLINE ssize_t attempt_in_order(Host *host, const Source *source, const cml_event *event)
{
    return !source ? CML_OK : (source->attempt_in_order ? source->attempt_in_order : source->attempt)(host, event);
}

#endif
