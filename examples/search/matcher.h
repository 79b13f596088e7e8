/* Finds the lines that contain a fixed text. As for grep -F, each line of that text is a pattern of its own. */
#ifndef SEARCH_MATCHER_H
#define SEARCH_MATCHER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *start;
    size_t length;
} Span;

typedef struct Matcher Matcher;

/* Returns a matcher that borrows the text, or NULL without memory. The caller frees the matcher. */
Matcher *matcher_new(const char *text);

/* Starts on a block of whole lines, each with its newline. */
void matcher_start(Matcher *matcher, Span block);

/* Finds the block's next matching line, with its newline. Returns false if there is none. */
bool matcher_next(Matcher *matcher, Span *line);

#endif
