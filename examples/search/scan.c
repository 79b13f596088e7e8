/* The second stage: threads that read the files, a block at a time, and report the matching lines. */
#include "matcher.h"
#include "path.h"
#include "search.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 128 * 1024,
    CHUNK_BYTES = 64 * 1024, /* of output */
    CHUNKS_IN_REPORT = 4,    /* how far a scanner may run ahead of the printer */
};

typedef struct {
    Search *search;
    Matcher *matcher;
    Buffer input; /* between blocks, the start of a line whose end has not been read */
    Buffer chunk; /* output that has not been sent */
    char *path;
    Report report; /* NULL until the file has a match */
} Scanner;

static int open_report(Scanner *scanner)
{
    scanner->report = cml_chan_new_drop(Buffer, CHUNKS_IN_REPORT, buffer_free);
    if (!scanner->report)
        return -ENOMEM;
    /* The printer gets a reference of its own. */
    const int status = cml_send(scanner->search->reports, cml_retain(scanner->report));
    if (status != CML_OK)
        cml_release(scanner->report);
    return status;
}

static void close_report(Scanner *scanner)
{
    if (!scanner->report)
        return;
    cml_close(scanner->report);
    cml_release(scanner->report);
    scanner->report = NULL;
}

static int send_chunk(Scanner *scanner)
{
    if (!scanner->report)
        CML_TRY(open_report(scanner));
    CML_TRY(cml_send(scanner->report, scanner->chunk));
    scanner->chunk = (Buffer){0};
    return CML_OK;
}

/* Searches the first length bytes of the input, which are whole lines, and removes them. */
static int scan_lines(Scanner *scanner, size_t length)
{
    Buffer *input = &scanner->input;
    matcher_start(scanner->matcher, (Span){input->bytes, length});
    for (Span line; matcher_next(scanner->matcher, &line);) {
        if (scanner->search->root_is_directory) {
            CML_TRY(buffer_append(&scanner->chunk, scanner->path, strlen(scanner->path)));
            CML_TRY(buffer_append(&scanner->chunk, ":", 1));
        }
        CML_TRY(buffer_append(&scanner->chunk, line.start, line.length));
        if (scanner->search->first_only) {
            CML_TRY(send_chunk(scanner));
            return CML_CLOSED; /* this scanner is done, and the printer cancels the others */
        }
        if (scanner->chunk.length >= CHUNK_BYTES)
            CML_TRY(send_chunk(scanner));
    }
    input->length -= length;
    memmove(input->bytes, input->bytes + length, input->length);
    return scanner->chunk.length > 0 ? send_chunk(scanner) : CML_OK;
}

static int scan_blocks(Scanner *scanner, int fd)
{
    Buffer *input = &scanner->input;
    input->length = 0;
    for (;;) {
        CML_TRY(buffer_reserve(input, BLOCK_BYTES));
        char *block = input->bytes + input->length;
        const ssize_t count = read(fd, block, BLOCK_BYTES);
        if (count < 0) {
            skip(scanner->search, scanner->path, cml_strerror(-errno));
            return CML_OK;
        }
        if (count == 0)
            break;
        input->length += (size_t)count;
        const char *last_newline = memrchr(block, '\n', (size_t)count);
        if (last_newline)
            CML_TRY(scan_lines(scanner, (size_t)(last_newline + 1 - input->bytes)));
        /* Pure work is not preempted, so this is where a long scan hears of its cancellation. */
        CML_TRY(cml_yield());
    }
    if (input->length == 0)
        return CML_OK;
    CML_TRY(buffer_append(input, "\n", 1));
    return scan_lines(scanner, input->length);
}

/* Searching the file that takes the output would find each match again, without end. */
static bool is_the_output(const Search *search, int fd)
{
    struct stat input;
    return S_ISREG(search->output.st_mode) && !search->first_only && fstat(fd, &input) == 0 &&
           input.st_dev == search->output.st_dev && input.st_ino == search->output.st_ino;
}

static int open_input(const Search *search, const char *path)
{
    /* The entry may have become a link or a FIFO since it was listed. */
    if (search->root_is_directory)
        return path_open(path, O_RDONLY | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK);
    return strcmp(path, "-") == 0 ? STDIN_FILENO : path_open(path, O_RDONLY | O_NOCTTY);
}

static int scan_file(Scanner *scanner)
{
    Search *search = scanner->search;
    const int fd = open_input(search, scanner->path);
    if (fd < 0) {
        skip(search, scanner->path, cml_strerror(fd));
        return CML_OK;
    }
    int status = CML_OK;
    if (is_the_output(search, fd))
        skip(search, scanner->path, "input file is also the output");
    else
        status = scan_blocks(scanner, fd);
    close(fd);
    close_report(scanner);
    return status;
}

/* Ends with CML_CLOSED after the last path, which a group does not count as an error. */
static int scan_files(Scanner *scanner)
{
    for (;;) {
        CML_TRY(cml_recv(scanner->search->paths, &scanner->path));
        const int status = scan_file(scanner);
        free(scanner->path);
        CML_TRY(status);
    }
}

static int run_scanner(void *arg)
{
    Search *search = arg;
    Scanner scanner = {.search = search, .matcher = matcher_new(search->text)};
    const int status = scanner.matcher ? scan_files(&scanner) : -ENOMEM;
    free(scanner.matcher);
    buffer_free(&scanner.input);
    buffer_free(&scanner.chunk);
    return status;
}

/* One scanner more than there are cores takes over while another waits for the printer. */
static int start_scanners(cml_group *scanners, void *search)
{
    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    for (long i = 0; i < cores + 1; i++)
        CML_TRY(cml_group_spawn(scanners, run_scanner, search));
    return CML_OK;
}

int scan(void *arg)
{
    Search *search = arg;
    CML_TRY(cml_with_group(CML_TOGETHER, start_scanners, search));
    return cml_close(search->reports);
}
