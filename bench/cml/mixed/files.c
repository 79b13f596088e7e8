/* Files, streams on files, pipes and child processes. */
#include "parts.h"

typedef cml_io *file_handle;

#include "../../common/file_workloads.h"

#include <unistd.h>

enum { PIPE_WRITE_BYTES = 64 };

static file_handle file_open(const char *path, int flags)
{
    cml_io *file = NULL;
    must(cml_file_open(&file, path, flags, SCRATCH_MODE));
    return file;
}

static int64_t file_read(file_handle file, void *buffer, size_t size)
{
    return must(cml_read(file, buffer, size));
}

static int64_t file_write(file_handle file, const void *buffer, size_t size)
{
    return must(cml_write(file, buffer, size));
}

static void file_close(file_handle file)
{
    cml_release(file);
}

static void read_lines(void)
{
    cml_io *input = NULL;
    cml_stream *stream = NULL;
    must(cml_io_adopt(&input, STDIN_FILENO));
    must(cml_stream_open(&stream, input));
    char line[2 * LINE_BYTES];
    for (int64_t i = 0; i < given.n; i++)
        check(cml_read_line(stream, line, sizeof line), LINE_BYTES);
    report_wall(given.n);
}

static void write_lines(void)
{
    char path[PATH_MAX];
    cml_stream *stream = NULL;
    must(cml_stream_open(&stream, file_open(scratch_file(path, 0), O_WRONLY | O_CREAT)));
    for (int64_t i = 0; i < given.n; i++)
        must(cml_stream_write_all(stream, sample_line, LINE_BYTES, NULL));
    must(cml_stream_flush(stream));
    report_wall(given.n);
}

static int fill_pipe(void *writer)
{
    static const char bytes[PIPE_WRITE_BYTES];
    for (int64_t i = 0; i < given.n; i++)
        must(cml_write_all(writer, bytes, sizeof bytes, NULL));
    return CML_OK;
}

static void pipe_writes(void)
{
    static char chunk[CHUNK_BYTES];
    cml_io *reader = NULL;
    cml_io *writer = NULL;
    must(cml_pipe(&reader, &writer));
    must(cml_spawn(fill_pipe, writer));
    for (int64_t left = given.n * PIPE_WRITE_BYTES; left > 0;)
        left -= must(cml_read(reader, chunk, sizeof chunk));
    report_wall(given.n);
}

static void run_children(int64_t index)
{
    (void)index;
    const char *const argv[] = {"/bin/true", NULL};
    for (int64_t i = 0; i < given.n; i++) {
        cml_process *child = NULL;
        must(cml_process_start(&child, argv, NULL));
        check(cml_process_wait(child), EXIT_SUCCESS);
        cml_release(child);
    }
}

/* child-T */
static void children(void)
{
    run_all(given.param[0], run_children);
    report_wall(given.param[0] * given.n);
}

const struct family file_families[] = {
    {"fileread", 2, file_reads},   {"filewrite", 2, file_writes}, {"fileopen", 1, file_opens},
    {"smallfile", 1, small_files}, {"readlines", 0, read_lines},  {"writelines", 0, write_lines},
    {"pipe", 0, pipe_writes},      {"child", 1, children},        {0},
};
