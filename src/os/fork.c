#include "os/fork.h"

#include <stdatomic.h>

static _Atomic unsigned forks; /* no other memory depends on this count */

static void count_fork(void)
{
    atomic_fetch_add(&forks, 1);
}

/* A fork is counted before it begins and again once it is over, so a socket that is made meanwhile counts as shared. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(count_fork, count_fork, count_fork);
}

unsigned cml_fork_count(void)
{
    return atomic_load(&forks);
}
