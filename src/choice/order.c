#include "choice/order.h"

#include "choice/events.h"
#include "choice/tree.h"

/* The innermost level that holds both events decides. */
static bool outranks(const Order *order, uint32_t earlier, uint32_t later)
{
    const Level *level = order->origins[later].level;
    while (level->first > earlier)
        level = level->owner->level;
    return level->is_in_order;
}

/* A level's events lie together, so an event that any earlier pick outranks is outranked by the latest that stands. */
static NOINLINE uint32_t draw_unrivaled(Host *host, const Order *order, const uint32_t *picks, uint32_t ready)
{
    uint32_t drawn = 0;
    for (uint32_t i = 1, latest = 0, standing = 1; i < ready; i++) {
        if (outranks(order, picks[latest], picks[i]))
            continue;
        latest = i;
        if (random_below(&host->random, ++standing) == 0)
            drawn = i;
    }
    return drawn;
}

cml_choice cml_draw_in_order(Host *host, const cml_event *events, const Order *order, uint32_t *picks, uint32_t ready)
{
    for (; ready > 0; ready--) {
        const uint32_t drawn = order->origins ? draw_unrivaled(host, order, picks, ready) : 0;
        const ssize_t result = event_attempt(host, &events[picks[drawn]]);
        if (result != NOT_READY)
            return (cml_choice){(int)picks[drawn], result};
        for (uint32_t i = drawn + 1; i < ready; i++)
            picks[i - 1] = picks[i];
    }
    return (cml_choice){-1, CML_AGAIN};
}

/* It looks from last to first, as look_in_order does. */
cml_choice cml_take_first_ready(Host *host, const cml_event *events, uint32_t count)
{
    const cml_event *first = NULL;
    const Source *first_source = NULL;
    for (uint32_t i = count; i-- > 0;) {
        const cml_event *event = &events[i];
        if (unlikely(!is_on_object(event) || !event->object_ || !event->data_))
            return (cml_choice){-1, CML_AGAIN};
        const Kind *kind = ((const Object *)event->object_)->kind;
        const Source *source = event->kind_ == CML_GIVE_ ? kind->give : kind->take;
        if (source->peek(host, event)) {
            first = event;
            first_source = source;
        }
        perturb();
    }
    const ssize_t result = first ? first_source->attempt(host, first) : NOT_READY;
    return result == NOT_READY ? (cml_choice){-1, CML_AGAIN} : (cml_choice){(int)(first - events), result};
}
