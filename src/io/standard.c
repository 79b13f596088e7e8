#include "io/standard.h"

#include <limits.h>

#include "os/stdio_buffers.h"
#include "os/syscalls.h"
#include "os/transfers.h"

/* A descriptor that polls as writable takes a buffer of stdio's usual size without blocking. */
static ssize_t flush_if_writable(cml_io *io, const cml_event *event)
{
    if (io->traits.access == ACCESS_FILE)
        return fflush(event->data_) == 0 ? CML_OK : -errno;
    CML_TRY(probe(io->own_fd, POLLOUT));
    return cml_flush_to_pipe(event->data_);
}

static const Operation flushing = {PLAIN_OPERATION("to flush", WRITING), .call = flush_if_writable};

static int flush_stdio(cml_stream *stream)
{
    FILE *file = stream->halves[WRITING].stdio;
    if (!cml_stdio_may_hold_output(file))
        return CML_OK;
    const cml_event event = source_event(&flushing.gated.source, stream->io, file, 1);
    const int status = (int)cml_stream_write_descriptor(stream, event);
    if (status < 0 && !is_stuck(status) && status != WANT_COMMIT && !cml_stdio_may_hold_output(file))
        stream->has_unflushed = false; /* stdio has dropped the output, and the caller learns why */
    return status;
}

/* Some call of the program's may have flushed the stream's bytes, and met the error. */
int cml_standard_flush(cml_stream *stream)
{
    CML_TRY(flush_stdio(stream));
    return stream->has_unflushed && ferror(stream->halves[WRITING].stdio) ? -EIO : CML_OK;
}

bool cml_standard_put(cml_stream *stream, const void *buffer, size_t size)
{
    const size_t limit = stream->io->traits.access == ACCESS_FILE ? SIZE_MAX : PIPE_BUF;
    const bool is_put = cml_stdio_put(stream->halves[WRITING].stdio, buffer, size, limit);
    stream->has_unflushed |= is_put;
    return is_put;
}

ssize_t cml_standard_push(cml_stream *stream, const void *buffer, size_t size)
{
    if (cml_standard_put(stream, buffer, size))
        return (ssize_t)size;
    CML_TRY(flush_stdio(stream));
    return cml_standard_put(stream, buffer, size) ? (ssize_t)size : cml_stream_push(stream, buffer, size);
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
