#include "io/launch.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "os/descriptors.h"
#include "os/processes.h"
#include "os/syscalls.h"
#include "reactor/address_close.h"
#include "reactor/descriptor.h"
#include "thread/blocking.h"

typedef struct {
    const char *const *argv;
    const cml_process_options *options;
    int ends[STDIO_COUNT]; /* what the child gets, or -1. All lie above 2, so that no dup2 overwrites another's. */
    pid_t id;
} Launch;

/* Returns the child's end of the pipe, which stays blocking. */
static int make_pipe(cml_io **parent_end, bool child_reads)
{
    int fds[2];
    CML_TRY(cml_fd_pipe(fds, 0));
    fcntl(fds[child_reads], F_SETFL, O_NONBLOCK);
    const int status = cml_io_wrap(parent_end, fds[child_reads], (Traits){.is_pipe = true});
    if (status == CML_OK)
        return fds[!child_reads];
    close_fd(fds[!child_reads]);
    return status;
}

static int prepare_end(Launch *launch, Child *child, int target, cml_stdio stdio)
{
    int *end = &launch->ends[target];
    switch (stdio.kind) {
    case CML_STDIO_INHERIT:
        return CML_OK;
    case CML_STDIO_PIPE:
        return *end = make_pipe(&child->pipes[target], target == STDIN_FILENO);
    case CML_STDIO_NULL:
        return *end = cml_fd_open("/dev/null", O_RDWR, 0);
    case CML_STDIO_FD:
        return *end = cml_fd_for_child(stdio.fd);
    case CML_STDIO_OUTPUT:
        if (target != STDERR_FILENO)
            return -EINVAL;
        return *end = cml_fd_duplicate(launch->ends[STDOUT_FILENO] >= 0 ? launch->ends[STDOUT_FILENO] : STDOUT_FILENO);
    default:
        return -EINVAL;
    }
}

static int spawn_with(Launch *launch, posix_spawn_file_actions_t *actions, posix_spawnattr_t *attributes)
{
    const cml_process_options *options = launch->options;
    for (int target = 0; target < STDIO_COUNT; target++)
        if (launch->ends[target] >= 0)
            CML_TRY(-posix_spawn_file_actions_adddup2(actions, launch->ends[target], target));
    if (options->directory)
        CML_TRY(-posix_spawn_file_actions_addchdir_np(actions, options->directory));
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setflags(attributes, (short)(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                 (options->own_group ? POSIX_SPAWN_SETPGROUP : 0)));
    char *const *environment = options->environment ? (char *const *)(uintptr_t)options->environment : environ;
    return -posix_spawnp(&launch->id, launch->argv[0], actions, attributes, (char *const *)(uintptr_t)launch->argv,
                         environment);
}

/* Runs on the pool, since posix_spawn holds its OS thread until the child has loaded its program. A pool thread does
 * not retire while it has a child; see os/processes.h. */
static int spawn_child(void *launch)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    CML_TRY(-posix_spawn_file_actions_init(&actions));
    int status = -posix_spawnattr_init(&attributes);
    if (status == CML_OK) {
        cml_note_launch(true);
        status = spawn_with(launch, &actions, &attributes);
        cml_note_launch(false);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

/* This holds the worker for a moment, but needs no OS thread or descriptor, of which the process has run short. */
static void undo_spawn(const Launch *launch)
{
    kill(launch->options->own_group ? -launch->id : launch->id, SIGKILL);
    while (waitpid(launch->id, NULL, 0) < 0 && errno == EINTR) {
    }
}

static int prepare_and_spawn(Launch *launch, Child *child)
{
    CML_TRY(cml_reactor_start());
    CML_TRY(prepare_end(launch, child, STDIN_FILENO, launch->options->input));
    CML_TRY(prepare_end(launch, child, STDOUT_FILENO, launch->options->output));
    CML_TRY(prepare_end(launch, child, STDERR_FILENO, launch->options->errors));
    return cml_blocking_aside(SHIELD_NONE, spawn_child, launch);
}

int cml_launch(Child *child, const char *const *argv, const cml_process_options *options)
{
    Launch launch = {argv, options, {-1, -1, -1}, 0};
    int status = prepare_and_spawn(&launch, child);
    for (int target = 0; target < STDIO_COUNT; target++)
        close_fd(launch.ends[target]);
    CML_TRY(status);
    child->id = launch.id;
    status = cml_io_wrap(&child->handle, cml_fd_of_process(launch.id), (Traits){0});
    if (status == -ESRCH)
        return -ECHILD; /* somebody else has reaped the child, and the number is no longer ours to kill */
    if (status != CML_OK)
        undo_spawn(&launch);
    return status;
}
