/* The draw of a choice in which some events outrank others. */
#ifndef CHOICE_ORDER_H
#define CHOICE_ORDER_H

#include "sched/host.h"

typedef struct {
    /* Those of a tree's flat list, whose levels may each be in order or not. NULL: each event outranks all later. */
    const struct Origin *origins;
} Order;

/* Does one of the events that seem ready, drawn uniformly from those that no other outranks. `picks` has their
 * indices, rising. Gives index -1 if none is ready. */
cml_choice cml_draw_in_order(Host *host, const cml_event *events, const Order *order, uint32_t *picks, uint32_t ready);

/* The usual case: a flat choice among objects. Does the first that is ready, or gives index -1 and leaves the choice to
 * the general way. */
cml_choice cml_take_first_ready(Host *host, const cml_event *events, uint32_t count);

#endif
