/* What fetch, pgpool and workers share as commands: numeric arguments, Ctrl-C, and the exit status. */
#ifndef COMMAND_LINE_H
#define COMMAND_LINE_H

#include <cml.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2, EXIT_INTERRUPTED = 130 };

typedef struct {
    cml_fn *fn;
    void *arg;
} Command;

/* Parses an integer from 1 to `most`. */
static inline bool parse_count(const char *text, int most, int *count)
{
    char *end = NULL;
    const long long number = strtoll(text, &end, 10);
    if (*end != '\0' || number < 1 || number > most)
        return false;
    *count = (int)number;
    return true;
}

/* Closing the subscription restores the signals' former actions, so a second Ctrl-C kills a slow clean-up. */
static inline int await_first_signal(void *arg)
{
    cml_signals *signals = arg;
    const int number = cml_signal_wait(signals);
    cml_close(signals);
    return number;
}

/* Returns the command's result, or the number of the signal that interrupted the command. */
static inline int call_until_signal(void *arg)
{
    const Command *command = arg;
    cml_signals *signals = NULL;
    CML_DEFER_RELEASE(signals);
    CML_TRY(cml_signals_open(&signals, (const int[]){SIGINT, SIGTERM}, 2));
    return (int)cml_choose(cml_on_return(command->fn, command->arg), cml_on_return(await_first_signal, signals)).result;
}

/* Runs fn(arg), which returns CML_OK or a status, until it returns or SIGINT or SIGTERM cancels it. Reports any
 * failure, and returns the process's exit status. */
static inline int run_command(const char *name, cml_fn *fn, void *arg)
{
    signal(SIGPIPE, SIG_IGN); /* libcml's writes never raise SIGPIPE, but another library's may */
    setvbuf(stdout, NULL, _IOLBF, 0);
    int result = cml_run(call_until_signal, &(Command){fn, arg}, NULL);
    if (result == CML_OK && (fflush(stdout) != 0 || ferror(stdout)))
        result = -EIO;
    if (result == CML_OK)
        return EXIT_SUCCESS;
    fprintf(stderr, "%s: %s\n", name, result > 0 ? "interrupted" : cml_strerror(result));
    return result > 0 ? EXIT_INTERRUPTED : EXIT_FAILURE;
}

#endif
