/* A forked child has one OS thread. Each file must forget what the other OS threads held or were doing. */
#ifndef OS_FORK_H
#define OS_FORK_H

#include <pthread.h>

/* Begins a function that every child runs before fork returns. The parent takes no lock, so a fork cannot block. */
#define IN_FORKED_CHILD(name)                                      \
    static void name(void);                                        \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        pthread_atfork(NULL, NULL, name);                          \
    }                                                              \
    static void name(void)

/* Returns a number that changes in both processes at each fork, but not at posix_spawn. */
unsigned cml_fork_count(void);

#endif
