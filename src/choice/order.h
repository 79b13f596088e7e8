/* The draw of a choice in which some events outrank others. */
#ifndef CHOICE_ORDER_H
#define CHOICE_ORDER_H

#include "sched/host.h"

typedef struct {
    /* Those of a tree's flat list, whose levels may each be in order or not. NULL: each event outranks all later. */
    const struct Origin *origins;
} Order;

/* Does one of the events that seem ready, drawn uniformly from those that no other outranks. `picks` has their
 * indices, rising. Returns index -1 if none is ready. */
cml_choice cml_draw_in_order(Host *host, const cml_event *events, const Order *order, uint32_t *picks, uint32_t ready);

#endif
