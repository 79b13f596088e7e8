#include "io/standard.h"

#include <limits.h>

#include "base/spin.h"
#include "os/clock.h"
#include "os/stdio_buffers.h"
#include "os/syscalls.h"
#include "os/transfers.h"

/* A terminal that is only slow makes room within this time, and a stopped one delays a cancellation by no more. */
#define LONGEST_HOLD CML_MS(50)

/* Bytes that are to follow whatever stdio holds. Without bytes, the write only flushes. */
typedef struct {
    cml_stream *stream;
    const char *bytes;
    size_t size;
} Write;

static FILE *output_file(const cml_stream *stream)
{
    return stream->halves[WRITING].stdio;
}

bool cml_standard_put(cml_stream *stream, const void *buffer, size_t size)
{
    const size_t limit = stream->io->traits.access == ACCESS_FILE ? SIZE_MAX : PIPE_BUF;
    const bool is_put = cml_stdio_put(output_file(stream), buffer, size, limit);
    stream->has_unflushed |= is_put;
    return is_put;
}

/* The lock's holder may block until the descriptor has room, so this function returns -EAGAIN if there is none. */
static int lock_stdio(const cml_stream *stream)
{
    for (unsigned round = 0; ftrylockfile(output_file(stream)) != 0; round++) {
        CML_TRY(probe(stream->io->own_fd, POLLOUT));
        spin_back_off(round);
    }
    return CML_OK;
}

/* A descriptor that polls as writable takes a buffer of stdio's usual size without blocking. */
static int flush_under_lock(cml_stream *stream)
{
    FILE *file = output_file(stream);
    const bool is_file = stream->io->traits.access == ACCESS_FILE;
    if (!cml_stdio_may_hold_output(file))
        return CML_OK;
    if (!is_file)
        CML_TRY(probe(stream->io->own_fd, POLLOUT));
    const int status = is_file ? (int)or_errno(fflush(file)) : cml_flush_to_pipe(file);
    if (status < 0 && status != -EAGAIN && !cml_stdio_may_hold_output(file))
        stream->has_unflushed = false; /* stdio has dropped the output, and the caller learns why */
    return status;
}

/* Writes the bytes from `offset` on with one system call, inside the caller's call on the descriptor. */
static ssize_t write_from(const Write *write, size_t offset)
{
    cml_io *io = write->stream->io;
    const cml_event event = cml_on_write(io, write->bytes + offset, write->size - offset);
    return ((const Operation *)event.source_)->call(io, &event);
}

/* A pipe takes a short text whole or not at all, but a terminal that fills up takes only its start. Another thread's
 * output would then come next, so the caller keeps its worker a little longer if a spare can stand in. */
static ssize_t write_directly(const Write *write)
{
    ssize_t result = write_from(write, 0);
    if (result <= 0 || (size_t)result == write->size || write->size > PIPE_BUF || !may_hold_worker(this_host()))
        return result;
    size_t written = (size_t)result;
    const cml_time until = clock_now() + LONGEST_HOLD;
    while (written < write->size && (result > 0 || result == -EAGAIN) && clock_now() < until) {
        (void)poll(&(struct pollfd){.fd = write->stream->io->own_fd, .events = POLLOUT}, 1, 1);
        result = write_from(write, written);
        written += (size_t)MAX_OF(result, 0);
    }
    return (ssize_t)written;
}

static ssize_t write_under_lock(const Write *write)
{
    cml_stream *stream = write->stream;
    if (write->size == 0) {
        CML_TRY(flush_under_lock(stream));
        /* Some call of the program's may have flushed the stream's bytes, and met the error. */
        return stream->has_unflushed && ferror(output_file(stream)) ? -EIO : CML_OK;
    }
    if (cml_standard_put(stream, write->bytes, write->size))
        return (ssize_t)write->size;
    CML_TRY(flush_under_lock(stream));
    return cml_standard_put(stream, write->bytes, write->size) ? (ssize_t)write->size : write_directly(write);
}

/* A printf may write the start of its text and leave the end in stdio's buffer. The FILE's lock keeps such a printf
 * from coming between the flush and a direct write, which would then land inside the text. */
static ssize_t write_behind_stdio(cml_io *io, const cml_event *event)
{
    (void)io;
    const Write *write = event->data_;
    CML_TRY(lock_stdio(write->stream));
    const ssize_t result = write_under_lock(write);
    funlockfile(output_file(write->stream));
    return result;
}

static const Operation writing = {PLAIN_OPERATION("to write to", WRITING), .call = write_behind_stdio};

static ssize_t write_in_order(Write write)
{
    return cml_stream_write_descriptor(write.stream, source_event(&writing.gated.source, write.stream->io, &write, 1));
}

ssize_t cml_standard_push(cml_stream *stream, const void *buffer, size_t size)
{
    return cml_standard_put(stream, buffer, size) ? (ssize_t)size
                                                  : write_in_order((Write){stream, buffer, MIN_OF(size, STEP_BYTES)});
}

int cml_standard_flush(cml_stream *stream)
{
    FILE *file = output_file(stream);
    const bool is_done = !cml_stdio_may_hold_output(file) && !cml_stdio_may_have_failed(file);
    return is_done ? CML_OK : (int)write_in_order((Write){.stream = stream});
}

/* stdio shows a prompt that has no newline before it reads, and so does the stream. */
static void show_prompt(void)
{
    if (cml_stdio_is_line_buffered(stdout) && cml_stdio_may_hold_output(stdout) &&
        probe(STDOUT_FILENO, POLLOUT) == CML_OK)
        (void)cml_flush_to_pipe(stdout);
}

ssize_t cml_standard_pull(cml_stream *stream, void *buffer, size_t size)
{
    Half *half = &stream->halves[READING];
    const size_t count = cml_stdio_take(half->stdio, buffer, size);
    if (count > 0)
        return (ssize_t)count;
    show_prompt();
    return cml_stream_pull(stream, half, buffer, size);
}

/* Moving a file's offset back serves the program's children and the shell's next command too. */
void cml_standard_give_back(cml_stream *stream)
{
    FILE *file = stream->halves[READING].stdio;
    const Bytes *input = input_of(stream);
    const size_t length = bytes_length(input);
    if (length == 0)
        return;
    if (stream->io->traits.access == ACCESS_FILE && fflush(file) == 0 &&
        lseek(STDIN_FILENO, -(off_t)length, SEEK_CUR) >= 0)
        return;
    if (!cml_stdio_give_back(file, bytes_first(input), length))
        (void)fputs("libcml: stdin cannot take back all of the input that a stream has read ahead\n", stderr);
}
