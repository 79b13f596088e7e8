/* What fetch, pgpool and workers share as commands: numbers as arguments, and Ctrl-C. */
#ifndef COMMAND_H
#define COMMAND_H

#include <cml.h>

enum { EXIT_USAGE = 2, EXIT_INTERRUPTED = 130 };

/* Reads a whole number from 1 to most. */
bool parse_count(const char *text, int most, int *count);

/* Runs fn as a run's main thread, which SIGINT or SIGTERM cancels; a second signal ends the process at once. Reports a
 * failure under the name, and gives the process's exit status. */
int run_command(const char *name, cml_fn *fn, void *arg);

#endif
