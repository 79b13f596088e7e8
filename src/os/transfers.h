/* Reads and writes that need Linux's flags for a single call. They return a count or -errno. */
#ifndef OS_TRANSFERS_H
#define OS_TRANSFERS_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/uio.h>

/* As writev, but a broken pipe raises no SIGPIPE. */
ssize_t cml_write_to_pipe(int fd, const struct iovec *pieces, int count);

/* Like fflush, but a broken pipe or socket raises no SIGPIPE. Returns 0 or -errno. */
int cml_flush_to_pipe(FILE *file);

/* For a pipe without O_NONBLOCK. These functions return -EAGAIN instead of blocking, where the kernel has a way. */
ssize_t cml_write_to_blocking_pipe(int fd, const struct iovec *pieces, int count);
ssize_t cml_read_blocking_pipe(int fd, void *buffer, size_t size);

/* As read, but takes only what the page cache holds. Returns -EAGAIN if the first byte is not there, and -ENOTSUP if
 * the kernel or the file system cannot tell. */
ssize_t cml_read_cached(int fd, void *buffer, size_t size);

/* Whether reads of a file with these flags of open(2) go through the page cache. */
bool cml_flags_use_cache(int flags);

#endif
