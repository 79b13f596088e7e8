/* The life of a child process.
 *
 * A child's ID is ours until the child is reaped, so signals are sent under the mutex that covers the reaping. The
 * leader of a group stays a zombie until the process is disposed of: that keeps the group's ID ours for the final kill.
 */
#include <signal.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/options.h"
#include "io/launch.h"
#include "os/processes.h"
#include "os/syscalls.h"
#include "reactor/operation.h"

struct cml_process {
    Object object;
    Child child;
    bool leads_group;
    pthread_mutex_t mutex; /* covers the rest */
    bool is_reaped;
    int outcome; /* -EAGAIN while the child runs */
};

/* Returns the child's outcome, without blocking. */
static int collect(cml_process *process, bool reaps)
{
    pthread_mutex_lock(&process->mutex);
    siginfo_t end = {0};
    if (process->is_reaped) {
        /* The outcome stands. */
    } else if (waitid(P_PID, (id_t)process->child.id, &end, WEXITED | WNOHANG | (reaps ? 0 : WNOWAIT)) != 0) {
        process->outcome = -errno;
        process->is_reaped = true;
    } else if (end.si_pid != 0) {
        process->outcome = end.si_code == CLD_EXITED ? end.si_status : CML_SIGNALED + end.si_status;
        process->is_reaped = reaps;
    }
    const int outcome = process->outcome;
    pthread_mutex_unlock(&process->mutex);
    return outcome;
}

int cml_process_signal(cml_process *process, int number)
{
    if (!process)
        return -EINVAL;
    const pid_t target = process->leads_group ? -process->child.id : process->child.id;
    collect(process, false); /* notices if somebody else has reaped the child */
    pthread_mutex_lock(&process->mutex);
    const int status = process->is_reaped ? CML_CLOSED : (int)or_errno(kill(target, number));
    pthread_mutex_unlock(&process->mutex);
    return status;
}

/* Waits until a child that has been killed has ended, with virtual time stopped. The reactor does the waiting where
 * possible, since the blocking pool may be full. */
static void await_death(cml_process *process)
{
    if (this_host()->worker) {
        this_host()->worker->clock_holds++;
        (void)cml_sync_aside(SHIELD_ABSOLUTE, cml_on_exit(process));
        this_host()->worker->clock_holds--;
    }
    cml_fd_await_process(process->child.handle->fd);
}

/* A leader may have moved to another group. */
static bool kill_for_good(cml_process *process)
{
    if (process->leads_group)
        cml_process_signal(process, SIGKILL);
    return cml_fd_kill_process(process->child.handle->fd);
}

static void shut_down(void *object)
{
    cml_process *process = object;
    const bool is_dying = kill_for_good(process);
    for (int i = 0; i < STDIO_COUNT; i++)
        cml_close(process->child.pipes[i]);
    if (collect(process, true) != -EAGAIN || !is_dying)
        return;
    await_death(process);
    collect(process, true);
}

static void destroy(Object *object)
{
    cml_process *process = (cml_process *)object;
    if (process->child.handle)
        shut_down(process);
    cml_release(process->child.handle);
    for (int i = 0; i < STDIO_COUNT; i++)
        cml_release(process->child.pipes[i]);
    pthread_mutex_destroy(&process->mutex);
    memory_free(process);
}

static const Kind process_kind = {.destroy = destroy, .shut_down = shut_down};

int cml_process_start_raw(cml_process **out, const char *const *argv, const cml_process_options *options,
                          size_t options_size)
{
    cml_process_options known;
    if (!out || !argv || !argv[0] || !read_options(&known, sizeof known, options, options_size))
        return -EINVAL;
    cml_process *process = memory_new(sizeof *process, 0, 0);
    if (!process)
        return -ENOMEM;
    *process = (cml_process){.leads_group = known.own_group, .mutex = PTHREAD_MUTEX_INITIALIZER, .outcome = -EAGAIN};
    object_init(&process->object, &process_kind, "a child process");
    const int status = cml_launch(&process->child, argv, &known);
    if (status == CML_OK)
        *out = process;
    else
        destroy(&process->object);
    return status;
}

cml_io *cml_process_input(const cml_process *process)
{
    return process ? process->child.pipes[STDIN_FILENO] : NULL;
}

cml_io *cml_process_output(const cml_process *process)
{
    return process ? process->child.pipes[STDOUT_FILENO] : NULL;
}

cml_io *cml_process_errors(const cml_process *process)
{
    return process ? process->child.pipes[STDERR_FILENO] : NULL;
}

pid_t cml_process_id(const cml_process *process)
{
    return process ? process->child.id : -EINVAL;
}

static ssize_t take_outcome(cml_io *handle, const cml_event *event)
{
    (void)handle;
    cml_process *process = event->data_;
    return collect(process, !process->leads_group);
}

static const Operation ending = {PLAIN_OPERATION("for the end of a child on", READING), .call = take_outcome};

cml_event cml_on_exit(cml_process *process)
{
    return process ? source_event(&ending.gated.source, process->child.handle, process, 0) : invalid_event();
}

int cml_process_wait(cml_process *process)
{
    return (int)cml_sync(cml_on_exit(process));
}
