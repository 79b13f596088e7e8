#include "command.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    cml_fn *fn;
    void *arg;
} Command;

bool parse_count(const char *text, int most, int *count)
{
    char *end = NULL;
    const long long number = strtoll(text, &end, 10);
    if (*end != '\0' || number < 1 || number > most)
        return false;
    *count = (int)number;
    return true;
}

/* Its error cancels the group. Closing the subscription gives the signals their former actions back. */
static int await_signal(void *arg)
{
    cml_signals *signals = arg;
    const int status = cml_signal_wait(signals);
    cml_close(signals);
    return status < 0 ? status : -EINTR;
}

static int run_beside_watcher(cml_group *group, void *arg)
{
    const Command *command = arg;
    cml_signals *signals = NULL;
    CML_TRY(cml_signals_open(&signals, (const int[]){SIGINT, SIGTERM}, 2));
    if (!cml_own(signals))
        return -ENOMEM;
    CML_TRY(cml_group_spawn(group, await_signal, signals));
    CML_TRY(command->fn(command->arg));
    cml_group_cancel(group);
    return fflush(stdout) == 0 && !ferror(stdout) ? CML_OK : -EIO;
}

static int start(void *command)
{
    return cml_with_group(CML_TOGETHER, run_beside_watcher, command);
}

int run_command(const char *name, cml_fn *fn, void *arg)
{
    /* libcml's own writes never raise it, but another library's may. */
    signal(SIGPIPE, SIG_IGN);
    setvbuf(stdout, NULL, _IOLBF, 0);
    const int status = cml_run(start, &(Command){fn, arg}, NULL);
    if (status >= 0)
        return EXIT_SUCCESS;
    fprintf(stderr, "%s: %s\n", name, status == -EINTR ? "interrupted" : cml_strerror(status));
    return status == -EINTR ? EXIT_INTERRUPTED : EXIT_FAILURE;
}
