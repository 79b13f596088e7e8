#include "os/transfers.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>

#include "os/syscalls.h"

/* Older headers lack these flags. */
enum {
    FLAG_NO_WAIT = 0x8,     /* RWF_NOWAIT */
    FLAG_NO_SIGNAL = 0x100, /* RWF_NOSIGNAL, from Linux 6.18 */
};

/* Calls preadv2 or pwritev2 at the file's own offset. Not every libc has wrappers for them. */
static ssize_t transfer_with(long number, int fd, const struct iovec *pieces, int count, int flag)
{
    const ssize_t result = or_errno(syscall(number, (long)fd, pieces, (long)count, -1L, -1L, (long)flag));
    return result == -ENOSYS || result == -EPERM ? -ENOTSUP : result; /* a sandbox may refuse the call either way */
}

/* SIGPIPE goes to the OS thread that wrote, so that thread blocks the signal during the write and then takes it. */
typedef struct {
    sigset_t broken;
    bool was_blocked, was_pending;
} Muffle;

static void muffle_begin(Muffle *muffle)
{
    sigset_t former;
    sigset_t pending;
    sigemptyset(&muffle->broken);
    sigaddset(&muffle->broken, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &muffle->broken, &former);
    muffle->was_blocked = sigismember(&former, SIGPIPE);
    muffle->was_pending = muffle->was_blocked && sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE);
}

/* Returns the result of the write. */
static ssize_t muffle_end(const Muffle *muffle, ssize_t result)
{
    if (result == -EPIPE && !muffle->was_pending)
        sigtimedwait(&muffle->broken, NULL, &(struct timespec){0});
    if (!muffle->was_blocked)
        pthread_sigmask(SIG_UNBLOCK, &muffle->broken, NULL);
    return result;
}

static ssize_t write_with_signal_blocked(int fd, const struct iovec *pieces, int count, int flag)
{
    Muffle muffle;
    muffle_begin(&muffle);
    return muffle_end(&muffle, flag ? transfer_with(SYS_pwritev2, fd, pieces, count, flag)
                                    : or_errno(writev(fd, pieces, count)));
}

int cml_flush_to_pipe(FILE *file)
{
    Muffle muffle;
    muffle_begin(&muffle);
    return (int)muffle_end(&muffle, fflush(file) == 0 ? CML_OK : -errno);
}

ssize_t cml_write_to_pipe(int fd, const struct iovec *pieces, int count)
{
    static atomic_bool lacks_flag = SANITIZED; /* the sanitizers need libc's wrapper */
    if (!load_relaxed(&lacks_flag)) {
        const ssize_t result = transfer_with(SYS_pwritev2, fd, pieces, count, FLAG_NO_SIGNAL);
        if (likely(result != -ENOTSUP))
            return result;
        store_relaxed(&lacks_flag, true);
    }
    return write_with_signal_blocked(fd, pieces, count, 0);
}

/* A splice by any process takes the flag's support away from the description, so each call asks anew. */
ssize_t cml_write_to_blocking_pipe(int fd, const struct iovec *pieces, int count)
{
    const ssize_t result = write_with_signal_blocked(fd, pieces, count, FLAG_NO_WAIT);
    return result != -ENOTSUP ? result : cml_write_to_pipe(fd, pieces, count);
}

/* vmsplice serves FIFOs and older kernels too, but writes if the descriptor allows that, and joins packets. */
ssize_t cml_read_blocking_pipe(int fd, void *buffer, size_t size)
{
    const struct iovec piece = {buffer, size};
    ssize_t result = transfer_with(SYS_preadv2, fd, &piece, 1, FLAG_NO_WAIT);
    if (result == -ENOTSUP && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        result = or_errno(vmsplice(fd, &piece, 1, SPLICE_F_NONBLOCK));
    return result == -ENOTSUP || result == -ENOSYS || result == -EPERM ? or_errno(read(fd, buffer, size)) : result;
}

ssize_t cml_read_cached(int fd, void *buffer, size_t size)
{
    const ssize_t result = transfer_with(SYS_preadv2, fd, &(struct iovec){buffer, size}, 1, FLAG_NO_WAIT);
    /* Linux 5.9 and 5.10 may return 0 before the end. At the real end, a plain read needs no disk. */
    return result != 0 ? result : or_errno(read(fd, buffer, size));
}

bool cml_flags_use_cache(int flags)
{
    return !(flags & O_DIRECT);
}
