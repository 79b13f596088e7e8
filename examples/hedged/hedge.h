/* A hedged request: ask one replica, and the next as well whenever no answer has come for a while. */
#ifndef HEDGE_H
#define HEDGE_H

#include <cml.h>

enum { LINE_BYTES = 256 };

typedef struct {
    const cml_address *replicas; /* in the order in which they are asked */
    size_t count;
    cml_time patience;    /* the head start of each over the next, which its failure cuts short */
    const char *question; /* one line; it must be harmless to ask it twice */
} Hedge;

typedef struct {
    size_t replica;
    char line[LINE_BYTES];
} Answer;

/* Waits for the first answer; if every replica fails, it gives the last failure. However it ends, even by a time limit
 * or a cancellation, all of its connections are closed before it returns. */
int ask_hedged(const Hedge *hedge, Answer *answer);

#endif
