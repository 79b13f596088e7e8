#include "choice/order.h"

#include "choice/tree.h"

/* Returns the innermost level that holds both events, which decides whether the earlier event outranks the later. */
static const Level *common_level(const Order *order, uint32_t earlier, uint32_t later)
{
    const Level *level = order->origins[later].level;
    while (level->first > earlier)
        level = level->owner->level;
    return level;
}

/* A level's events lie together, so if any earlier pick outranks an event, then the latest pick that is not outranked
 * does so too. */
static NOINLINE uint32_t draw_unrivaled(Host *host, const Order *order, const uint32_t *picks, uint32_t ready)
{
    uint32_t drawn = 0;
    for (uint32_t i = 1, latest = 0, standing = 1; i < ready; i++) {
        const Level *level = common_level(order, picks[latest], picks[i]);
        if (level->is_in_order && !level->owner)
            break;
        if (level->is_in_order)
            continue;
        latest = i;
        if (random_below(&host->random, ++standing) == 0)
            drawn = i;
    }
    return drawn;
}

cml_choice cml_draw_in_order(Host *host, const cml_event *events, const Order *order, uint32_t *picks, uint32_t ready)
{
    for (; ready > 0; ready--, picks++) {
        const uint32_t drawn = order->origins ? draw_unrivaled(host, order, picks, ready) : 0;
        const cml_event *event = &events[picks[drawn]];
        const ssize_t result = attempt_in_order(host, source_of(event), event);
        if (unlikely(result == LOOK_AGAIN))
            return (cml_choice){-1, LOOK_AGAIN};
        if (result != NOT_READY)
            return (cml_choice){(int)picks[drawn], result};
        for (uint32_t i = drawn; i > 0; i--)
            picks[i] = picks[i - 1];
    }
    return (cml_choice){-1, CML_AGAIN};
}
