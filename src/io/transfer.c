/* Reading and writing bytes. */
#include "io/transfer.h"

#include <limits.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "os/syscalls.h"
#include "reactor/operation.h"

enum { SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL };

INLINE ssize_t read_bytes(cml_io *io, const cml_event *event)
{
    const size_t size = (size_t)event->amount_;
    return or_errno(io->traits.is_socket ? recv(io->own_fd, event->data_, size, MSG_DONTWAIT)
                                         : read(io->own_fd, event->data_, size));
}

/* Pipes have no MSG_NOSIGNAL. The signal goes to the OS thread that wrote, so that one blocks it and takes it. */
static ssize_t write_to_pipe(int fd, const struct iovec *pieces, int count)
{
    sigset_t broken;
    sigset_t former;
    sigset_t pending;
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken, &former);
    const bool was_blocked = sigismember(&former, SIGPIPE);
    const bool was_pending = was_blocked && sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE);
    const ssize_t result = or_errno(writev(fd, pieces, count));
    if (result == -EPIPE && !was_pending)
        sigtimedwait(&broken, NULL, &(struct timespec){0});
    if (!was_blocked)
        pthread_sigmask(SIG_UNBLOCK, &broken, NULL);
    return result;
}

static ssize_t write_to_other(const cml_io *io, const struct iovec *pieces, int count)
{
    /* A blocking write waits for room for all of its bytes, and a probe promises room for only so many. */
    struct iovec first;
    if (io->traits.access == ACCESS_PROBED && count > 0) {
        first = (struct iovec){pieces->iov_base, MIN_OF(pieces->iov_len, PIPE_BUF)};
        pieces = &first;
        count = 1;
    }
    return io->traits.is_pipe ? write_to_pipe(io->own_fd, pieces, count) : or_errno(writev(io->own_fd, pieces, count));
}

INLINE ssize_t write_bytes(cml_io *io, const cml_event *event)
{
    const size_t size = (size_t)event->amount_;
    return io->traits.is_socket ? send_directly(io->own_fd, event->data_, size, SEND_FLAGS)
                                : write_to_other(io, &(struct iovec){event->data_, size}, 1);
}

static ssize_t write_pieces(cml_io *io, const cml_event *event)
{
    struct iovec *pieces = event->data_;
    int64_t left = event->amount_;
    for (; left > 1 && pieces->iov_len == 0; left--)
        pieces++;
    const uint16_t count = (uint16_t)MIN_OF(left, IOV_MAX);
    if (!io->traits.is_socket)
        return write_to_other(io, pieces, count);
    return or_errno(sendmsg(io->own_fd, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = count}, SEND_FLAGS));
}

static ssize_t read_nothing(Host *host, const cml_event *event)
{
    if (!host->worker)
        return CML_NO_RUN;
    return io_is_closed(event->object_) ? CML_CLOSED : 0;
}

static const Source reading_nothing = {.peek = cml_may_be_ready, .attempt = read_nothing};
static const Operation reading = {OPERATION_SOURCE("to read from"), READING, .call = read_bytes, .reads_bytes = true};
static const Operation writing = {OPERATION_SOURCE("to write to"), WRITING, .call = write_bytes};
static const Operation writing_pieces = {OPERATION_SOURCE("to write to"), WRITING, .call = write_pieces};

static cml_event transfer(const Source *source, cml_io *io, const void *buffer, size_t size)
{
    return io && is_valid_buffer(buffer, size) ? source_event(source, io, buffer, (int64_t)size) : invalid_event();
}

cml_event cml_on_read(cml_io *io, void *buffer, size_t size)
{
    return transfer(size > 0 ? &reading.source : &reading_nothing, io, buffer, size);
}

cml_event cml_on_write(cml_io *io, const void *buffer, size_t size)
{
    return transfer(&writing.source, io, buffer, size);
}

cml_event cml_on_writev(cml_io *io, const struct iovec *pieces, size_t count)
{
    return transfer(&writing_pieces.source, io, pieces, count);
}

ssize_t cml_read(cml_io *io, void *buffer, size_t size)
{
    const cml_event event = cml_on_read(io, buffer, size);
    return operation_sync(&reading, &event);
}

ssize_t cml_write(cml_io *io, const void *buffer, size_t size)
{
    const cml_event event = cml_on_write(io, buffer, size);
    return operation_sync(&writing, &event);
}

ssize_t cml_writev(cml_io *io, const struct iovec *pieces, size_t count)
{
    return cml_sync(cml_on_writev(io, pieces, count));
}

INLINE int sync_until_written(cml_event event, size_t *written)
{
    size_t total = 0;
    ssize_t result = 0;
    while ((result = operation_sync(&writing, &event)) >= 0) {
        total += (size_t)result;
        if (result == event.amount_)
            break;
        event.data_ = (char *)event.data_ + result;
        event.amount_ -= result;
    }
    if (written)
        *written = total;
    return (int)MIN_OF(result, CML_OK);
}

int cml_sync_until_written(cml_event event, size_t *written)
{
    return sync_until_written(event, written);
}

int cml_write_all(cml_io *io, const void *buffer, size_t size, size_t *written)
{
    return sync_until_written(cml_on_write(io, buffer, size), written);
}

int cml_writev_all(cml_io *io, const struct iovec *pieces, size_t count, size_t *written)
{
    size_t total = 0;
    size_t offset = 0; /* into the first piece */
    ssize_t result = 0;
    do {
        result = offset == 0 ? cml_writev(io, pieces, count)
                             : cml_write(io, (const char *)pieces->iov_base + offset, pieces->iov_len - offset);
        if (result < 0)
            break;
        total += (size_t)result;
        for (offset += (size_t)result; count > 0 && offset >= pieces->iov_len; count--)
            offset -= pieces++->iov_len;
    } while (count > 0);
    if (written)
        *written = total;
    return (int)MIN_OF(result, CML_OK);
}
