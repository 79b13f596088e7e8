/* Cutting off the subscriptions that lag too far behind.
 *
 * A cut moves the backlog's oldest position past the laggards' cursors, and never visits their subscriptions. Each
 * subscription finds out by itself, from a cursor that lies before that position. */
#include "channel/broadcast/broadcast.h"

static void subtract_references(const Broadcast *broadcast, void *const *values, size_t count, size_t references)
{
    for (size_t i = 0; i < count && references > 0; i++)
        if (values[i])
            atomic_fetch_sub(counter_of(broadcast, values[i]), references);
}

bool cml_broadcast_cut_off(Broadcast *broadcast, Remains *remains)
{
    if (broadcast->closing > 0 || backlog_length(&broadcast->backlog) < broadcast->cut_off_at)
        return true;
    if (broadcast->channel.drop) {
        remains->values = memory_new(0, backlog_length(&broadcast->backlog), sizeof(void *));
        if (!remains->values)
            return false;
        remains->count = backlog_length(&broadcast->backlog);
        remains->drop = broadcast->channel.drop;
    }
    race_acquire(broadcast);
    /* The slowest laggards have a reference to every value. The remains keep one of those references. */
    bool is_first = true;
    for (size_t length = 0; (length = backlog_length(&broadcast->backlog)) >= broadcast->cut_off_at; is_first = false) {
        const uint32_t laggards = cml_backlog_cut(&broadcast->backlog, is_first ? (char *)remains->values : NULL);
        store_release(&broadcast->subscribers, load_relaxed(&broadcast->subscribers) - laggards);
        if (remains->values)
            subtract_references(broadcast, remains->values + remains->count - length, length, laggards - is_first);
    }
    return true;
}

static void *take_remaining(void *arg)
{
    Remains *remains = arg;
    return remains->dropped < remains->count ? &remains->values[remains->dropped++] : NULL;
}

static void free_remains(void *remains)
{
    memory_free(((Remains *)remains)->values);
}

void cml_broadcast_drop_remains(void *remains)
{
    cml_drop_each(remains, ((Remains *)remains)->drop, take_remaining, free_remains);
}
