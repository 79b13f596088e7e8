/* What fetch, pgpool and workers share as commands: numbers as arguments, and the exit status. */
#ifndef COMMAND_LINE_H
#define COMMAND_LINE_H

#include <cml.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2, EXIT_INTERRUPTED = 130 };

/* Reads a whole number from 1 to most. */
static inline bool parse_count(const char *text, int most, int *count)
{
    char *end = NULL;
    const long long number = strtoll(text, &end, 10);
    if (*end != '\0' || number < 1 || number > most)
        return false;
    *count = (int)number;
    return true;
}

/* Returns the exit status for a run's result, and reports a failure. A positive result is the number of the signal that
 * interrupted the run. */
static inline int exit_status(const char *name, int result)
{
    if (result == CML_OK && (fflush(stdout) != 0 || ferror(stdout)))
        result = -EIO;
    if (result == CML_OK)
        return EXIT_SUCCESS;
    fprintf(stderr, "%s: %s\n", name, result > 0 ? "interrupted" : cml_strerror(result));
    return result > 0 ? EXIT_INTERRUPTED : EXIT_FAILURE;
}

#endif
