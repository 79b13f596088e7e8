#include "os/processes.h"

#include <signal.h>
#include <sys/wait.h>

#include "os/descriptors.h"
#include "os/syscalls.h"

int cml_fd_of_process(pid_t id)
{
    return cml_fd_take(syscall(SYS_pidfd_open, id, 0));
}

bool cml_fd_kill_process(int fd)
{
    return syscall(SYS_pidfd_send_signal, fd, SIGKILL, NULL, 0) == 0;
}

/* Unlike poll, waitid needs no memory, so it cannot return while the child runs. */
void cml_fd_await_process(int fd)
{
    const idtype_t by_pidfd = (idtype_t)3; /* P_PIDFD, which older headers lack */
    while (waitid(by_pidfd, (id_t)fd, &(siginfo_t){0}, WEXITED | WNOWAIT) < 0 && errno == EINTR) {
    }
}

bool cml_os_thread_has_children(void)
{
    return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) == 0;
}
