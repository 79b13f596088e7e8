#include "channel/unbounded/spans.h"

/* A receiver that catches up waits only a moment for a cell, and breaking a cell is slow. So spans must fill fast. */
enum { MOST_RESERVED = 128, MOST_RESERVED_BYTES = 4096 };

Span cml_span_reserve(Host *host, Segments *queue, size_t size, size_t count)
{
    count = MIN_OF(count, MOST_RESERVED);
    if (count * size > MOST_RESERVED_BYTES)
        count = MAX_OF(MOST_RESERVED_BYTES / size, 1);
    Segment *segment = protect_for_sender(host, queue);
    const uint64_t first = cml_tickets_take_many(host, &segment->tickets[SEND], count);
    return (Span){segment, MIN_OF(first, segment->count), MIN_OF(first + count, segment->count)};
}

/* Returns the first cell that was broken, or `end`. */
INLINE Cell *publish_until_broken(Cell *cell, Cell *end, bool fence_is_free)
{
#pragma GCC unroll 8
    for (; cell != end; cell++)
        if (unlikely(!cell_publish(cell, fence_is_free)) && !cml_cell_keep(cell))
            break;
    return cell;
}

/* The value of a broken cell goes into the next cell, and each later value moves along too, which keeps the order. */
size_t cml_span_fill(Span span, const char *values, size_t size)
{
    Cell *cells = span.segment->cells;
    size_t sent = 0;
    for (uint64_t ticket = span.first; ticket < span.end; ticket++) {
        copy_value(span.segment->values + ticket * size, values + sent * size, (span.end - ticket) * size);
        const Cell *stop = cml_fences_are_asymmetric ? publish_until_broken(cells + ticket, cells + span.end, true)
                                                     : publish_until_broken(cells + ticket, cells + span.end, false);
        sent += (size_t)(stop - cells) - ticket;
        ticket = (uint64_t)(stop - cells);
    }
    return sent;
}

INLINE size_t count_full(const Cell *cells, size_t most)
{
    size_t full = 0;
#pragma GCC unroll 8
    for (; full < most; full++)
        if (unlikely(!load_acquire(&cells[full].full)))
            break;
    return full;
}

/* Tickets are taken only for cells that have been seen full, so no cell has to be awaited or broken. */
size_t cml_span_take(Host *host, Segments *queue, char *out, size_t size, size_t count)
{
    Segment *segment = protect_end(host, queue, RECEIVE);
    const uint64_t first = tickets_position(host, &segment->tickets[RECEIVE]);
    size_t taken =
        first < segment->count ? count_full(segment->cells + first, MIN_OF(count, segment->count - first)) : 0;
    perturb();
    if (taken > 0 && cml_tickets_take_exactly(host, &segment->tickets[RECEIVE], first, taken))
        copy_value(out, segment->values + first * size, taken * size);
    else
        taken = 0;
    hazard_clear(&host->hazard);
    return taken;
}

/* Returns the number of tickets taken at one end. Unlike tickets_position, this function leaves a bias alone. */
static uint64_t cells_passed(const Segment *segment, Side side)
{
    const Tickets *tickets = &segment->tickets[side];
    const uint64_t next = load_acquire(&tickets->next);
    const uint64_t position = next < TICKETS_BIASED ? next : load_relaxed(&tickets->own);
    return MIN_OF(position, segment->count);
}

size_t cml_span_total(Host *host, Segments *queue)
{
    const Segment *last = protect_end(host, queue, SEND);
    uint64_t filled = cells_passed(last, SEND);
    while (filled > 0 && !load_acquire(&last->cells[filled - 1].full))
        filled--;
    const uint64_t sent = last->cells_before + filled;
    const Segment *first = protect_end(host, queue, RECEIVE);
    const uint64_t received = first->cells_before + cells_passed(first, RECEIVE);
    hazard_clear(&host->hazard);
    return sent - MIN_OF(received, sent);
}
