/* Reading and writing bytes. */
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "base/memory.h"
#include "io/write_lock.h"
#include "os/syscalls.h"
#include "os/transfers.h"
#include "reactor/operation.h"
#include "reactor/socket_close.h"

enum { SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL };

/* A terminal that polls as writable takes this much without blocking, even if it doubles every newline. */
enum { TERMINAL_ROOM = 128 };

/* A FIFO that has yet to see a writer reads as ended too, but reports no hang-up. The original description is asked,
 * since a reopened description has not seen the writers that came before it. */
static ssize_t confirm_end_of_pipe(const cml_io *io)
{
    struct pollfd entry = {.fd = io->fd, .events = POLLIN};
    CML_TRY(poll_now(&entry, 1));
    if (entry.revents & POLLIN)
        return -EINTR;
    return entry.revents ? 0 : -EAGAIN;
}

INLINE bool is_probed_pipe(const cml_io *io)
{
    return io->traits.access == ACCESS_PROBED && io->traits.is_pipe;
}

INLINE ssize_t read_bytes(cml_io *io, const cml_event *event)
{
    const size_t size = (size_t)event->amount_;
    if (io->traits.is_socket)
        return or_errno(recv(io->own_fd, event->data_, size, MSG_DONTWAIT));
    const ssize_t result = unlikely(is_probed_pipe(io)) ? cml_read_blocking_pipe(io->own_fd, event->data_, size)
                                                        : or_errno(read(io->own_fd, event->data_, size));
    return unlikely(result == 0 && io->traits.is_pipe) ? confirm_end_of_pipe(io) : result;
}

/* Reads from the page cache, and moves the event past those bytes. Returns true if nothing is left to read. */
static bool read_from_cache(cml_io *io, cml_event *rest)
{
    if (!load_relaxed(&io->may_be_cached) || !io_enter(io))
        return false;
    ssize_t result = 0;
    while (rest->amount_ > 0 && (result = cml_read_cached(io->own_fd, rest->data_, (size_t)rest->amount_)) > 0) {
        rest->data_ = (char *)rest->data_ + result;
        rest->amount_ -= result;
    }
    io_leave(io);
    if (result == -ENOTSUP)
        store_relaxed(&io->may_be_cached, false);
    return result >= 0;
}

/* Callers take a short read of a file for its end, so the pool reads whatever the cache lacks. */
static ssize_t finish_read(const cml_event *event)
{
    cml_event rest = *event;
    const bool is_done = !may_hold_worker(this_host()) && read_from_cache(event->object_, &rest);
    const ssize_t cached = event->amount_ - rest.amount_;
    const ssize_t result = is_done ? 0 : cml_operation_finish(&rest);
    return cached > 0 ? cached + MAX_OF(result, 0) : result;
}

static ssize_t write_to_other(const cml_io *io, const struct iovec *pieces, int count)
{
    /* A blocking write waits for room for all of its bytes, and a probe promises room for only so many bytes. */
    struct iovec first;
    if (io->traits.access == ACCESS_PROBED && count > 0) {
        const size_t room = io->traits.is_pipe ? PIPE_BUF : TERMINAL_ROOM;
        first = (struct iovec){pieces->iov_base, MIN_OF(pieces->iov_len, room)};
        pieces = &first;
        count = 1;
    }
    if (io->traits.is_pipe)
        return (is_probed_pipe(io) ? cml_write_to_blocking_pipe : cml_write_to_pipe)(io->own_fd, pieces, count);
    return or_errno(count == 1 ? write(io->own_fd, pieces->iov_base, pieces->iov_len)
                               : writev(io->own_fd, pieces, count));
}

INLINE ssize_t write_bytes(cml_io *io, const cml_event *event)
{
    const size_t size = (size_t)event->amount_;
    if (!io->traits.is_socket)
        return write_to_other(io, &(struct iovec){event->data_, size}, 1);
    streams_note(&io->streams, SOCKET_WAS_WRITTEN);
    return send_directly(io->own_fd, event->data_, size, SEND_FLAGS);
}

/* Returns the size of the pieces, or SIZE_MAX as soon as that exceeds the limit. */
static size_t size_within(const struct iovec *pieces, size_t count, size_t limit)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        if (pieces[i].iov_len > limit - total)
            return SIZE_MAX;
        total += pieces[i].iov_len;
    }
    return total;
}

static ssize_t write_gathered(cml_io *io, const struct iovec *pieces, size_t count, size_t size)
{
    char *whole = memory_new(size, 0, 0);
    if (!whole)
        return -ENOMEM;
    for (size_t i = 0, offset = 0; i < count; offset += pieces[i++].iov_len)
        if (pieces[i].iov_len > 0)
            memcpy(whole + offset, pieces[i].iov_base, pieces[i].iov_len);
    const ssize_t result = write_bytes(io, &(cml_event){.data_ = whole, .amount_ = (int64_t)size});
    memory_free(whole);
    return result;
}

static ssize_t write_pieces(cml_io *io, const cml_event *event)
{
    struct iovec *pieces = event->data_;
    int64_t left = event->amount_;
    for (; left > 1 && pieces->iov_len == 0; left--)
        pieces++;
    /* One call takes only IOV_MAX pieces, but a datagram must go whole, and so must a small write to a pipe. */
    if (left > IOV_MAX) {
        const size_t size = size_within(pieces, (size_t)left, io->traits.has_messages ? INT_MAX : PIPE_BUF);
        if (size != SIZE_MAX)
            return write_gathered(io, pieces, (size_t)left, size);
        if (io->traits.has_messages)
            return -EMSGSIZE;
    }
    const uint16_t count = (uint16_t)MIN_OF(left, IOV_MAX);
    if (!io->traits.is_socket)
        return write_to_other(io, pieces, count);
    streams_note(&io->streams, SOCKET_WAS_WRITTEN);
    return or_errno(sendmsg(io->own_fd, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = count}, SEND_FLAGS));
}

static ssize_t read_nothing(Host *host, const cml_event *event)
{
    if (!host->worker)
        return CML_NO_RUN;
    return io_is_closed(event->object_) ? CML_CLOSED : 0;
}

static const Source reading_nothing = {.peek = cml_peek_always, .attempt = read_nothing};
static const Operation reading = {
    OPERATION_SOURCE("to read from", READING, finish_read, cml_operation_probe),
    .call = read_bytes,
    .reads_bytes = true,
};
static const Operation writing = {PLAIN_OPERATION("to write to", WRITING), .call = write_bytes};
static const Operation writing_pieces = {PLAIN_OPERATION("to write to", WRITING), .call = write_pieces};

cml_event cml_on_read(cml_io *io, void *buffer, size_t size)
{
    return buffer_event(size > 0 ? &reading.gated.source : &reading_nothing, io, buffer, size);
}

cml_event cml_on_write(cml_io *io, const void *buffer, size_t size)
{
    return buffer_event(&writing.gated.source, io, buffer, size);
}

cml_event cml_on_writev(cml_io *io, const struct iovec *pieces, size_t count)
{
    return buffer_event(&writing_pieces.gated.source, io, pieces, count);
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
    const cml_event event = cml_on_writev(io, pieces, count);
    return operation_sync(&writing_pieces, &event);
}

/* Makes the first write of several, and takes the descriptor's write lock for it. A datagram needs no lock. */
INLINE ssize_t begin_writing(const Operation *operation, const cml_event *event, bool *holds_lock)
{
    cml_io *io = event->object_;
    const Host *host = host_if_any();
    if (likely(io && host && host->worker && !io->traits.has_messages)) {
        /* A wait may fail a thread that ignores its cancellation (K3), which must not hold the lock then. */
        const Thread *self = host->current;
        if (unlikely(self->wait.strand.guard || load_relaxed(&self->wait.alert) || !write_lock_try(io, self)))
            return cml_write_lock_await(event, holds_lock);
        *holds_lock = true;
    }
    return operation_sync(operation, event);
}

/* The event is the operation's, and writes the pieces. */
INLINE int write_whole(const Operation *operation, cml_event event, const struct iovec *pieces, size_t count,
                       size_t *written)
{
    cml_io *io = event.object_;
    bool holds_lock = false;
    size_t total = 0;
    size_t offset = 0; /* into the first piece */
    ssize_t result = begin_writing(operation, &event, &holds_lock);
    while (result >= 0) {
        total += (size_t)result;
        for (offset += (size_t)result; count > 0 && offset >= pieces->iov_len; count--)
            offset -= pieces++->iov_len;
        if (count == 0)
            break;
        result = offset == 0 && count > 1
                     ? cml_writev(io, pieces, count)
                     : cml_write(io, (const char *)pieces->iov_base + offset, pieces->iov_len - offset);
    }
    if (written)
        *written = total;
    /* The waiter runs first, or a thread that writes in a loop would keep the lock for ever. */
    if (holds_lock && write_lock_release(io))
        (void)!cml_yield();
    return (int)MIN_OF(result, CML_OK);
}

int cml_write_all(cml_io *io, const void *buffer, size_t size, size_t *written)
{
    const cml_event event = cml_on_write(io, buffer, size);
    return write_whole(&writing, event, &(struct iovec){event.data_, size}, 1, written);
}

int cml_writev_all(cml_io *io, const struct iovec *pieces, size_t count, size_t *written)
{
    return write_whole(&writing_pieces, cml_on_writev(io, pieces, count), pieces, count, written);
}
