/* The queue inside an unbounded channel, after unagi-chan: a list of array segments, with a ticket counter at each
 * end of each. The queue is lock-free, and knows nothing of waiting.
 *
 * A sender takes a ticket, fills that cell, and marks it full. A receiver makes sure that there is something to take,
 * takes a ticket, and empties that cell. Nobody waits in a cell. A receiver whose cell is still empty breaks it, and
 * the sender, who still has the value, takes another ticket:
 *
 *     sender                              receiver
 *     1. full = true                      1. verdict = DOUBTED
 *        (light fence)                       (heavy fence, unless the sender has no ticket yet)
 *     2. done, if there is no verdict     2. take the value, if the cell is full
 *     3. else DOUBTED -> KEPT             3. else DOUBTED -> BROKEN
 *
 * A sender that runs off the last segment appends a segment with its value inside, so some sender always succeeds.
 * Segments are freed by hazard pointers. */
#ifndef CHANNEL_UNBOUNDED_SEGMENTS_H
#define CHANNEL_UNBOUNDED_SEGMENTS_H

#include "channel/channel.h"
#include "channel/unbounded/tickets.h"

enum { VERDICT_NONE, VERDICT_DOUBTED, VERDICT_KEPT, VERDICT_BROKEN };

typedef struct {
    atomic_bool full; /* its release pairs with the receiver's acquire, and publishes the value */
    _Atomic uint8_t verdict;
} Cell;

typedef struct Segment {
    Retirable retirable;
    struct Segment *_Atomic next; /* the segment itself once the queue is sealed */
    size_t count;
    uint64_t cells_before; /* in all earlier segments */
    char *values;
    cml_time made_at;
    Tickets tickets[2]; /* by side */
    Cell cells[];
} Segment;

typedef struct {
    Retirable *_Atomic ends[2]; /* by side: the last segment or an earlier one, and the first segment */
    unsigned tracks;            /* the first of the queue's two hazard tracks, which go by side */
    /* The only OS thread that has sent, or NULL, or SEVERAL_SENDERS. A sender notes itself before it fills a cell. */
    const void *_Atomic sender;
    _Atomic uint64_t cells_left_behind; /* in the segments that the receivers have used up; a hint */
} Segments;

#define SEVERAL_SENDERS(queue) ((const void *)(queue))

/* A sender's place, which the sender's hazard pointer keeps. */
typedef struct {
    Segment *segment;
    uint64_t ticket;
} Place;

bool cml_segments_init(Host *host, Segments *queue, size_t size);

/* Returns a place for a value. If the ticket is beyond the segment, the caller must call cml_segments_append. */
Place cml_segments_reserve(Host *host, Segments *queue);

/* Returns CML_OK, CML_CLOSED if the queue is sealed, -ENOMEM, or CML_AGAIN if another place is needed. */
int cml_segments_append(Host *host, Segments *queue, Segment *last, const void *value, size_t size);

/* Does the sender's third step. Returns false if the cell was broken. */
bool cml_cell_keep(Cell *cell);

/* Takes the oldest value, and copies it unless `out` is NULL. Returns false if, at some instant, every send that had
 * returned had been received. With `seal`, false also means that no send which has its place by now can succeed. */
bool cml_segments_take(Host *host, Segments *queue, void *out, size_t size, bool seal);

/* As cml_segments_take, with at most one ticket. Returns CML_OK, NOT_READY, or LOOK_AGAIN for a spoilt ticket. */
ssize_t cml_segments_take_once(Host *host, Segments *queue, void *out, size_t size);

/* Whether there may be a value. False means what it means for cml_segments_take. With `exactly`, false also means that
 * no sender has a place. */
bool cml_segments_peek(Host *host, Segments *queue, bool exactly);

/* These two functions are for a queue that nobody else uses any more. The first returns the oldest value, which stays
 * in place until the next call, or NULL. */
void *cml_segments_take_leftover(Segments *queue, size_t size);
void cml_segments_destroy(Segments *queue);

INLINE Segment *segment_of(Retirable *retirable)
{
    return CONTAINER_OF(retirable, Segment, retirable);
}

INLINE Segment *protect_end(Host *host, Segments *queue, Side side)
{
    return segment_of(hazard_protect(&host->hazard, queue->tracks + side, &queue->ends[side]));
}

/* As protect_end, for a sender that is about to take tickets. Only a sender can still be inside a queue that is being
 * freed (C7), so a queue that knows its one sender need not look at other OS threads then. */
INLINE Segment *protect_for_sender(Host *host, Segments *queue)
{
    const void *sender = load_relaxed(&queue->sender);
    if (unlikely(sender != host && sender != SEVERAL_SENDERS(queue)) &&
        (sender || !atomic_compare_exchange_strong(&queue->sender, &sender, host)))
        store_relaxed(&queue->sender, SEVERAL_SENDERS(queue));
    return protect_end(host, queue, SEND);
}

/* Does the sender's first two steps, once the value is in place. Returns false if the third step is needed. */
INLINE bool cell_publish(Cell *cell, bool is_biased)
{
    perturb();
    store_release(&cell->full, true);
    perturb();
    if (is_biased) {
        fence_compiler();
        return load_relaxed(&cell->verdict) == VERDICT_NONE;
    }
    fence_light();
    /* Sequentially consistent, for a receiver that saw no ticket and so skipped the heavy fence. */
    return atomic_load(&cell->verdict) == VERDICT_NONE;
}

/* Puts the value in its place. Returns false if the cell was broken. */
INLINE bool place_fill(Place place, const void *value, size_t size)
{
    Cell *cell = &place.segment->cells[place.ticket];
    copy_value(place.segment->values + place.ticket * size, value, size);
    return likely(cell_publish(cell, false)) || cml_cell_keep(cell);
}

#endif
