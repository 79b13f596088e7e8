/* The mixed workloads on files, for any kind of thread. The file that includes this one defines the type file_handle,
 * and the file_ functions declared first. Those functions end the process if they fail. */
#ifndef BENCH_FILE_WORKLOADS_H
#define BENCH_FILE_WORKLOADS_H

#include "mixed.h"

#include <fcntl.h>

enum { BLOCK_BYTES = 4096, SMALL_FILE_BYTES = 1000, LINE_BYTES = 32, SCRATCH_MODE = 0600 };

static const char sample_line[LINE_BYTES + 1] = "0123456789012345678901234567890\n";

static file_handle file_open(const char *path, int flags);
static int64_t file_read(file_handle file, void *buffer, size_t size);
static int64_t file_write(file_handle file, const void *buffer, size_t size);
static void file_close(file_handle file);

/* Writes the path of the file that the thread may overwrite, and returns the path. */
static const char *scratch_file(char path[PATH_MAX], int64_t index)
{
    char name[32];
    snprintf(name, sizeof name, "scratch-%" PRId64, index);
    return bench_file(path, name);
}

/* Opens and closes the file N times, and calls use in between. */
static inline void open_repeatedly(const char *path, int flags, void (*use)(file_handle))
{
    for (int64_t i = 0; i < given.n; i++) {
        file_handle file = file_open(path, flags);
        use(file);
        file_close(file);
    }
}

static void read_blocks(file_handle file)
{
    char block[BLOCK_BYTES];
    for (int64_t i = 0; i < given.param[1]; i++)
        check(file_read(file, block, sizeof block), sizeof block);
}

static void write_blocks(file_handle file)
{
    static const char block[BLOCK_BYTES];
    for (int64_t i = 0; i < given.param[1]; i++)
        check(file_write(file, block, sizeof block), sizeof block);
}

static void read_to_end(file_handle file)
{
    char block[BLOCK_BYTES];
    check(file_read(file, block, sizeof block), SMALL_FILE_BYTES);
    check(file_read(file, block, sizeof block), 0);
}

static void block_reader(int64_t index)
{
    (void)index;
    char path[PATH_MAX];
    open_repeatedly(bench_file(path, "blocks"), O_RDONLY, read_blocks);
}

static void block_writer(int64_t index)
{
    char path[PATH_MAX];
    open_repeatedly(scratch_file(path, index), O_WRONLY | O_CREAT, write_blocks);
}

static void small_file_reader(int64_t index)
{
    (void)index;
    char path[PATH_MAX];
    open_repeatedly(bench_file(path, "small"), O_RDONLY, read_to_end);
}

/* fileread-T-B */
static void file_reads(void)
{
    run_all(given.param[0], block_reader);
    report_wall(given.param[0] * given.n * given.param[1]);
}

/* filewrite-T-B */
static void file_writes(void)
{
    run_all(given.param[0], block_writer);
    report_wall(given.param[0] * given.n * given.param[1]);
}

/* fileopen-T. The name has no count of blocks, so the threads read nothing. */
static void file_opens(void)
{
    run_all(given.param[0], block_reader);
    report_wall(given.param[0] * given.n);
}

/* smallfile-T */
static void small_files(void)
{
    run_all(given.param[0], small_file_reader);
    report_wall(given.param[0] * given.n);
}

#endif
