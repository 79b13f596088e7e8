/* Child processes: descriptors that stand for them, and which OS thread is their parent. */
#ifndef OS_PROCESSES_H
#define OS_PROCESSES_H

#include <stdbool.h>
#include <sys/types.h>

/* Returns a descriptor that becomes readable when the child ends, or -errno. */
int cml_fd_of_process(pid_t id);

/* Sends SIGKILL through a descriptor from cml_fd_of_process. Returns false if the signal could not be sent. */
bool cml_fd_kill_process(int fd);

/* Blocks until the descriptor's process has ended, and does not reap the process. */
void cml_fd_await_process(int fd);

/* Returns true if the calling OS thread has started a child that nobody has reaped yet. Reaps nothing.
 *
 * Linux sends a child its PR_SET_PDEATHSIG signal when the OS thread that started the child ends, even though the
 * process lives on. An OS thread that could retire early therefore asks first whether it is a parent. */
bool cml_os_thread_has_children(void);

#endif
