/* What the kernel can tell about OS threads, and do for them. */
#ifndef OS_THREADS_H
#define OS_THREADS_H

#include <cml.h>
#include <pthread.h>

pid_t cml_os_thread_id(void);

/* Returns the core that the caller is on, or -1. The caller may move to another core at any moment. */
int cml_os_thread_core(void);

/* Starts an OS thread with every signal blocked, so that no handler runs on that thread. Returns 0 or -errno. */
int cml_os_thread_start_deaf(pthread_t *thread, void *(*main)(void *arg), void *arg);

/* Names the calling OS thread for debuggers and top, with at most 15 bytes. Only for the library's own OS threads. */
void cml_os_thread_name(const char *name);

/* Whether an OS thread of this process sleeps in the kernel, rather than running or waiting for a core. Returns true
 * if the kernel does not say. */
bool cml_os_thread_is_blocked(pid_t id);

/* Asks the kernel to give the calling OS thread a core soon after it wakes, though no greater share of the time. Linux
 * does so from 6.12 on. The OS threads and processes that the caller starts do not inherit this. */
void cml_os_thread_ask_for_promptness(void);

#endif
