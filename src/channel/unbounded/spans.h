/* Several cells of an unbounded channel at once; see segments.h. Each cell goes through the same steps as for a single
 * value. The ticket counter moves once, and the values are copied together. */
#ifndef CHANNEL_UNBOUNDED_SPANS_H
#define CHANNEL_UNBOUNDED_SPANS_H

#include "channel/unbounded/segments.h"

/* A sender's places, which the sender's hazard pointer keeps. */
typedef struct {
    Segment *segment;
    uint64_t first, end;
} Span;

/* Returns places for at most `count` values. The span is empty if the segment is used up: a single send then appends
 * the next segment. */
Span cml_span_reserve(Host *host, Segments *queue, size_t size, size_t count);

/* Fills the places that are not broken with the first values, and returns their number. */
size_t cml_span_fill(Span span, const char *values, size_t size);

/* Takes at most `count` of the oldest values, and returns their number. 0 does not show that the queue is empty. */
size_t cml_span_take(Host *host, Segments *queue, char *out, size_t size, size_t count);

/* Returns the number of cells from the first that is not taken to the last that is full. */
size_t cml_span_total(Host *host, Segments *queue);

#endif
