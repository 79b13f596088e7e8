#include "os/threads.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/sanitizer.h"
#include "os/descriptors.h"

pid_t cml_os_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

int cml_os_thread_core(void)
{
    return sched_getcpu();
}

int cml_os_thread_start_deaf(pthread_t *thread, void *(*main)(void *arg), void *arg)
{
    sigset_t all;
    sigset_t former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    const int error = pthread_create(thread, NULL, main, arg);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return -error;
}

void cml_os_thread_name(const char *name)
{
    prctl(PR_SET_NAME, name, 0UL, 0UL, 0UL);
}

/* The file begins "ID (NAME) STATE", and a name has at most 15 bytes. */
bool cml_os_thread_is_blocked(pid_t id)
{
    char text[sizeof "/proc/self/task/2147483647/stat"];
    (void)snprintf(text, sizeof text, "/proc/self/task/%d/stat", id);
    race_ignore_begin();
    const int fd = cml_fd_open(text, O_RDONLY, 0);
    const ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    if (fd >= 0)
        close(fd);
    race_ignore_end();
    text[MAX_OF(length, 0)] = '\0';
    const char *name_end = strrchr(text, ')');
    return !name_end || strncmp(name_end, ") R", strlen(") R")) != 0;
}

/* The first version of the kernel's struct sched_attr, which older C libraries lack. */
typedef struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice, deadline, period;
} Scheduling;

enum { RESET_ON_FORK = 1 };

/* A thread with a shorter slice may preempt the running thread, so this slice buys prompt wake-ups. */
#define SHORT_SLICE CML_US(200)

void cml_os_thread_ask_for_promptness(void)
{
    Scheduling scheduling = {0};
    /* Resetting would also take a raised priority away from the caller's children. */
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) != 0 || scheduling.policy != SCHED_OTHER ||
        scheduling.nice < 0)
        return;
    scheduling.flags = RESET_ON_FORK;
    scheduling.slice = SHORT_SLICE;
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}
