/* Small wrappers that the reactor and the calls on top of it share. */
#ifndef OS_SYSCALLS_H
#define OS_SYSCALLS_H

#include <cml.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/sanitizer.h"

/* Returns a system call's result as a status. */
INLINE ssize_t or_errno(ssize_t result)
{
    return likely(result >= 0) ? result : -errno;
}

/* Whether a status says that the system is short of descriptors or memory. */
INLINE bool is_shortage(int status)
{
    return status == -EMFILE || status == -ENFILE || status == -ENOBUFS || status == -ENOMEM;
}

/* Returns the value of a socket's integer option, or -errno. */
static inline int socket_option(int fd, int level, int name)
{
    int value = 0;
    CML_TRY(or_errno(getsockopt(fd, level, name, &value, &(socklen_t){sizeof value})));
    return value;
}

/* As send, but returns a count or -errno. In a process with threads libc's wrapper makes two atomic writes, for
 * pthread_cancel, and its return is mispredicted. The sanitizers need the wrapper. */
INLINE ssize_t send_directly(int fd, const void *buffer, size_t size, int flags)
{
#if defined __x86_64__ && defined __LP64__
    if (!SANITIZED) {
        register long fourth __asm__("r10") = flags;
        register long address __asm__("r8") = 0;
        register long address_size __asm__("r9") = 0;
        long result = SYS_sendto;
        __asm__ volatile("syscall"
                         : "+a"(result)
                         : "D"((long)fd), "S"(buffer), "d"(size), "r"(fourth), "r"(address), "r"(address_size)
                         : "rcx", "r11", "memory");
        return result;
    }
#endif
    return or_errno(send(fd, buffer, size, flags));
}

/* Returns 0 or -errno, and ignores a negative fd. Linux frees the number even where close fails, so a close is never
 * tried again. */
INLINE int close_fd(int fd)
{
    race_ignore_begin();
    const int status = fd >= 0 && close(fd) != 0 && errno != EINTR ? -errno : 0;
    race_ignore_end();
    return status;
}

/* As poll, without sleeping: returns the count of descriptors with news, or -errno. */
static inline int poll_now(struct pollfd *fds, size_t count)
{
    int status = 0;
    race_ignore_begin();
    while ((status = (int)or_errno(poll(fds, count, 0))) == -EINTR) {
    }
    race_ignore_end();
    return status;
}

/* Returns CML_OK if a call of the kind, POLLIN or POLLOUT, would not block; else -EAGAIN, or an error. */
static inline int probe(int fd, short kind)
{
    struct pollfd entry = {.fd = fd, .events = kind};
    CML_TRY(poll_now(&entry, 1));
    if (fd < 0 || entry.revents & POLLNVAL)
        return -EBADF;
    return entry.revents ? CML_OK : -EAGAIN;
}

/* A bell is a non-blocking eventfd. Ringing a bell is safe in a signal handler, and is no point of cancellation. */
INLINE void bell_ring(int bell)
{
    syscall(SYS_write, bell, &(uint64_t){1}, sizeof(uint64_t));
}

INLINE void bell_silence(int bell)
{
    syscall(SYS_read, bell, &(uint64_t){0}, sizeof(uint64_t));
}

#endif
