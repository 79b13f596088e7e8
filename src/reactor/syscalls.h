/* Small wrappers that the reactor and the calls on top of it share. */
#ifndef REACTOR_SYSCALLS_H
#define REACTOR_SYSCALLS_H

#include <cml.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/sanitizer.h"

/* A system call's result as a status. */
INLINE ssize_t or_errno(ssize_t result)
{
    return likely(result >= 0) ? result : -errno;
}

/* Ignores a negative fd. Linux frees the number even where close fails, so it is never tried again. */
INLINE void close_fd(int fd)
{
    race_ignore_begin();
    if (fd >= 0)
        close(fd);
    race_ignore_end();
}

/* poll, without sleeping: gives the count of descriptors with news, or -errno. */
static inline int poll_now(struct pollfd *fds, size_t count)
{
    int status = 0;
    race_ignore_begin();
    while ((status = (int)or_errno(poll(fds, count, 0))) == -EINTR) {
    }
    race_ignore_end();
    return status;
}

/* CML_OK if a call of the kind, POLLIN or POLLOUT, would not block. Else -EAGAIN, or an error. */
static inline int probe(int fd, short kind)
{
    struct pollfd entry = {.fd = fd, .events = kind};
    CML_TRY(poll_now(&entry, 1));
    if (fd < 0 || entry.revents & POLLNVAL)
        return -EBADF;
    return entry.revents ? CML_OK : -EAGAIN;
}

/* A bell is a non-blocking eventfd. Ringing it is safe in a signal handler, and no point of cancellation. */
INLINE void bell_ring(int bell)
{
    syscall(SYS_write, bell, &(uint64_t){1}, sizeof(uint64_t));
}

INLINE void bell_silence(int bell)
{
    syscall(SYS_read, bell, &(uint64_t){0}, sizeof(uint64_t));
}

#endif
