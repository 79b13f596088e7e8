#include "channel/unbounded/segments.h"

#include "base/spin.h"
#include "os/blocks.h"
#include "os/clock.h"

enum {
    /* The next three count the bytes of a segment's cells and values. Any segment has at least FEWEST_CELLS. */
    SMALLEST_BYTES = USUAL_OR_PERTURBED(128, 16),
    LARGEST_ON_HEAP = 8 << 10,
    BLOCK_BYTES = BLOCK_SIZE - sizeof(Segment) - CACHE_LINE,
    FEWEST_CELLS = 4,
    FEWEST_CELLS_IN_BLOCK = 32, /* a short burst of larger values would map and unmap blocks all the time */
    /* The heap may keep what it has been given back, so a queue of large values takes no more than this from there. */
    LONG_QUEUE_BYTES = 4 << 20,
};

static void unmap_segment(void *segment)
{
    cml_mapping_free(segment, ((Retirable *)segment)->bytes);
}

/* A quiet queue has small segments from the heap. A busy or long queue has blocks, or for values that are too large for
 * a block, mappings of their own. */
static Segment *segment_new(size_t size, size_t bytes, bool is_long, uint64_t first_ticket)
{
    const size_t each = sizeof(Cell) + size;
    const bool is_block = (bytes > LARGEST_ON_HEAP && each <= BLOCK_BYTES / FEWEST_CELLS_IN_BLOCK) ||
                          (is_long && each <= BLOCK_BYTES / FEWEST_CELLS);
    const bool is_mapping = is_long && !is_block && size <= PTRDIFF_MAX / (2 * FEWEST_CELLS);
    const size_t count = MAX_OF((is_block ? BLOCK_BYTES : MIN_OF(bytes, LARGEST_ON_HEAP)) / each, FEWEST_CELLS);
    const size_t header = round_up(sizeof(Segment) + count * sizeof(Cell), CACHE_LINE);
    Segment *segment = is_block     ? cml_block_new()
                       : is_mapping ? cml_mapping_new(header + count * size)
                                    : memory_new(header, count, size);
    if (!segment)
        return NULL;
    segment->retirable.bytes = header + count * size;
    segment->retirable.free = is_block ? cml_block_free : is_mapping ? unmap_segment : memory_free;
    atomic_init(&segment->next, NULL);
    segment->count = count;
    segment->cells_before = 0;
    segment->values = (char *)segment + header;
    segment->made_at = clock_soon();
    cml_tickets_init(&segment->tickets[SEND], first_ticket);
    cml_tickets_init(&segment->tickets[RECEIVE], 0);
    memory_zero(segment->cells, count * sizeof(Cell));
    return segment;
}

bool cml_segments_init(Host *host, Segments *queue, size_t size)
{
    Segment *segment = segment_new(size, SMALLEST_BYTES, false, 0);
    if (!segment)
        return false;
    atomic_init(&queue->ends[SEND], &segment->retirable);
    atomic_init(&queue->ends[RECEIVE], &segment->retirable);
    queue->tracks = hazard_pick_tracks(&host->hazard);
    atomic_init(&queue->sender, NULL);
    atomic_init(&queue->cells_left_behind, 0);
    return true;
}

static bool move_end(Segments *queue, Side side, Segment *from, Segment *to)
{
    perturb();
    Retirable *expected = &from->retirable;
    return atomic_compare_exchange_strong(&queue->ends[side], &expected, &to->retirable);
}

Place cml_segments_reserve(Host *host, Segments *queue)
{
    Segment *segment = protect_for_sender(host, queue);
    return (Place){segment, cml_tickets_take(host, &segment->tickets[SEND])};
}

/* Segments grow while they fill within a tick of the coarse clock or the receivers lag, and shrink otherwise. */
static size_t next_bytes(const Segments *queue, const Segment *last, size_t size)
{
    const size_t bytes = last->count * (sizeof(Cell) + size);
    const bool lagging = load_relaxed(&queue->ends[RECEIVE]) != &last->retirable;
    return lagging || clock_soon() == last->made_at ? USUAL_OR_PERTURBED(4, 1) * MIN_OF(bytes, BLOCK_BYTES)
                                                    : MAX_OF(bytes / 8, SMALLEST_BYTES);
}

static bool is_long(const Segments *queue, const Segment *last, size_t size)
{
    const uint64_t left_behind = load_relaxed(&queue->cells_left_behind);
    return last->cells_before > left_behind + LONG_QUEUE_BYTES / (sizeof(Cell) + size);
}

int cml_segments_append(Host *host, Segments *queue, Segment *last, const void *value, size_t size)
{
    Segment *next = atomic_load(&last->next);
    bool appended = false;
    if (!next) {
        Segment *fresh = segment_new(size, next_bytes(queue, last, size), is_long(queue, last, size), 1);
        if (!fresh)
            return -ENOMEM;
        fresh->cells_before = last->cells_before + last->count;
        copy_value(fresh->values, value, size);
        store_relaxed(&fresh->cells[0].full, true);
        cml_tickets_inherit(host, &fresh->tickets[SEND], 1, &last->tickets[SEND], last->count);
        perturb();
        appended = atomic_compare_exchange_strong(&last->next, &next, fresh);
        if (appended)
            next = fresh;
        else
            fresh->retirable.free(fresh);
    }
    if (next == last)
        return CML_CLOSED;
    move_end(queue, SEND, last, next);
    return appended ? CML_OK : CML_AGAIN;
}

bool cml_cell_keep(Cell *cell)
{
    uint8_t verdict = VERDICT_DOUBTED;
    return atomic_compare_exchange_strong(&cell->verdict, &verdict, VERDICT_KEPT);
}

/* Waits a moment for a cell that is not full yet, and then breaks the cell. Returns true if the value came. */
static NOINLINE bool await_or_break(Host *host, Segment *segment, uint64_t ticket)
{
    Cell *cell = &segment->cells[ticket];
    Tickets *senders = &segment->tickets[SEND];
    for (unsigned round = 0; round < SPIN_BRIEF_ROUNDS && tickets_position(host, senders) > ticket; round++) {
        spin_back_off(round);
        if (load_acquire(&cell->full))
            return true;
    }
    perturb();
    atomic_store(&cell->verdict, VERDICT_DOUBTED);
    perturb();
    if (tickets_position(host, senders) > ticket)
        cml_fence_heavy();
    uint8_t verdict = VERDICT_DOUBTED;
    perturb();
    return load_acquire(&cell->full) || !atomic_compare_exchange_strong(&cell->verdict, &verdict, VERDICT_BROKEN);
}

/* Moves the receivers on from a segment that they have used up. Returns false if there is no next segment. */
static NOINLINE bool advance(Host *host, Segments *queue, Segment *first, bool seal)
{
    Segment *next = atomic_load(&first->next);
    perturb();
    if (!next && (!seal || atomic_compare_exchange_strong(&first->next, &next, first)))
        return false;
    if (next == first)
        return false;
    move_end(queue, SEND, first, next);
    if (move_end(queue, RECEIVE, first, next)) {
        /* `first` is the caller's to retire, so it lasts without a hazard pointer. */
        if (protect_end(host, queue, RECEIVE) == next)
            cml_tickets_inherit(host, &next->tickets[RECEIVE], 0, &first->tickets[RECEIVE], first->count);
        store_relaxed(&queue->cells_left_behind, first->cells_before + first->count);
        perturb();
        cml_hazard_retire(&host->hazard, &first->retirable);
    }
    return true;
}

/* Whether a sender has a ticket at or after this position, whose cell is not full. A sender that has the bias fills its
 * cells in order, so that sender has finished no later send. */
INLINE bool has_sender(Host *host, Segment *segment, uint64_t position, bool exactly)
{
    Tickets *senders = &segment->tickets[SEND];
    const uint64_t sent = exactly ? tickets_position(host, senders) : tickets_glimpse(host, senders);
    return sent > position && sent < TICKETS_BIASED;
}

/* Returns the first segment if the segment may have a value to take, and otherwise NULL. */
INLINE Segment *find_value(Host *host, Segments *queue, bool exactly, bool seal)
{
    for (;;) {
        Segment *segment = protect_end(host, queue, RECEIVE);
        const uint64_t position = tickets_position(host, &segment->tickets[RECEIVE]);
        perturb();
        if (likely(position < segment->count))
            return load_acquire(&segment->cells[position].full) || has_sender(host, segment, position, exactly)
                       ? segment
                       : NULL;
        if (!advance(host, queue, segment, seal))
            return NULL;
    }
}

/* Takes the next ticket. Returns false if that ticket yields no value. */
INLINE bool take_next(Host *host, Segment *segment, void *out, size_t size)
{
    perturb();
    const uint64_t ticket = cml_tickets_take(host, &segment->tickets[RECEIVE]);
    const bool has_value = likely(ticket < segment->count) && (likely(load_acquire(&segment->cells[ticket].full)) ||
                                                               await_or_break(host, segment, ticket));
    if (has_value && out)
        copy_value(out, segment->values + ticket * size, size);
    return has_value;
}

bool cml_segments_take(Host *host, Segments *queue, void *out, size_t size, bool seal)
{
    Segment *segment = NULL;
    while ((segment = find_value(host, queue, seal, seal)) && !take_next(host, segment, out, size)) {
    }
    hazard_clear(&host->hazard);
    return segment != NULL;
}

ssize_t cml_segments_take_once(Host *host, Segments *queue, void *out, size_t size)
{
    Segment *segment = find_value(host, queue, false, false);
    const ssize_t result = !segment ? NOT_READY : take_next(host, segment, out, size) ? CML_OK : LOOK_AGAIN;
    hazard_clear(&host->hazard);
    return result;
}

bool cml_segments_peek(Host *host, Segments *queue, bool exactly)
{
    const bool found = find_value(host, queue, exactly, false) != NULL;
    hazard_clear(&host->hazard);
    return found;
}

/* Frees the first segment of a queue that nobody else uses. Returns false if there is no segment left. */
static bool dispose_first(Segments *queue)
{
    Retirable *first = load_relaxed(&queue->ends[RECEIVE]);
    if (!first)
        return false;
    Segment *next = load_relaxed(&segment_of(first)->next);
    store_relaxed(&queue->ends[RECEIVE], next && next != segment_of(first) ? &next->retirable : NULL);
    Host *host = this_host();
    const void *sender = load_relaxed(&queue->sender);
    const Host *reader = sender ? sender : host;
    cml_hazard_dispose(&host->hazard, first, sender == SEVERAL_SENDERS(queue) ? NULL : &reader->hazard);
    return true;
}

void *cml_segments_take_leftover(Segments *queue, size_t size)
{
    for (Retirable *first = NULL; (first = load_relaxed(&queue->ends[RECEIVE])); dispose_first(queue)) {
        Segment *segment = segment_of(first);
        Tickets *receivers = &segment->tickets[RECEIVE];
        _Atomic uint64_t *position =
            load_relaxed(&receivers->next) < TICKETS_BIASED ? &receivers->next : &receivers->own;
        for (uint64_t ticket = 0; (ticket = load_relaxed(position)) < segment->count;) {
            store_relaxed(position, ticket + 1);
            if (load_relaxed(&segment->cells[ticket].full))
                return segment->values + ticket * size;
        }
    }
    return NULL;
}

void cml_segments_destroy(Segments *queue)
{
    while (dispose_first(queue)) {
    }
}
