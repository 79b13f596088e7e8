/* Text that grows in memory, and lists of lines that are printed in order with equal lines merged. */
#ifndef DEBUG_TEXT_H
#define DEBUG_TEXT_H

#include <stdbool.h>
#include <stdio.h>

typedef struct {
    FILE *stream;
    char *text;
    size_t size;
    bool is_incomplete; /* a writer ran out of memory */
} Text;

/* Returns false without memory. The Text must not move until it is closed. */
bool cml_text_open(Text *text);

/* Returns the text, which the caller frees, or NULL if part of the text is missing. */
char *cml_text_close(Text *text);

/* Lines about threads, each ending in a NUL. */
typedef struct {
    Text text;
    size_t count;
} Lines;

void cml_lines_end_line(Lines *lines);

/* Closes the lines. Ends the report's heading with their count, and adds them to the report. */
void cml_lines_fold_into(Lines *lines, Text *report);

#endif
