/* The stages of the search, and the channels between them:
 *
 *     walk  --paths-->  scan, on every core  --reports-->  print
 *
 * A report is itself a channel, of one file's output. The printer drains one report at a time, which keeps each
 * file's lines together. The channels are bounded, so memory follows the longest line, not the largest file.
 *
 * A stage closes its output when it is done. Whatever a canceled search leaves inside a channel goes to that
 * channel's drop function.
 *
 * The stages call libc directly: a cached read is work for a core like any other, and too short to be worth
 * cml_blocking. */
#ifndef SEARCH_SEARCH_H
#define SEARCH_SEARCH_H

#include "buffer.h"

#include <cml.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

typedef cml_chan(char *) Paths;
typedef cml_chan(Buffer) Report;

typedef struct {
    const char *text;
    const char *root;
    bool root_is_directory;
    bool first_only;
    struct stat output; /* of standard output */

    Paths paths;
    cml_chan(Report) reports;

    bool found; /* written by the printer alone */
    atomic_bool skipped_some;
} Search;

/* A stage, given the Search: sends the path of each file to be searched. */
int walk(void *arg);

/* A stage, given the Search: sends a report for each of those files that has a match. */
int scan(void *arg);

/* Reports a file or directory that cannot be searched. The search goes on. */
static inline void skip(Search *search, const char *path, const char *reason)
{
    fprintf(stderr, "search: %s: %s\n", path, reason);
    search->skipped_some = true;
}

#endif
