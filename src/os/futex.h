/* Putting an OS thread to sleep on a word, and waking it. */
#ifndef OS_FUTEX_H
#define OS_FUTEX_H

#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.h"

/* FUTEX_WAIT_BITSET and FUTEX_WAKE, private to the process. Not every libc has the kernel's headers. */
enum { FUTEX_SLEEP_UNTIL = 9 | 128, FUTEX_WAKE_UP = 1 | 128 };

/* Sleeps while *word holds the value. May return early. Returns false only once the deadline has passed. */
static inline bool futex_wait(_Atomic uint32_t *word, uint32_t value, cml_time deadline)
{
    const struct timespec until = time_as_timespec(MAX_OF(deadline, 0));
    const struct timespec *limit = deadline == CML_FOREVER ? NULL : &until;
    return syscall(SYS_futex, word, FUTEX_SLEEP_UNTIL, value, limit, NULL, ~0U) == 0 || errno != ETIMEDOUT;
}

/* Wakes one sleeper. The word's memory may already have been freed. */
static inline void futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_UP, 1);
}

static inline void futex_wake_all(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_UP, INT32_MAX);
}

#endif
