/* search [--first] TEXT DIR: prints what `grep -rFa TEXT DIR` prints, using every core. The files come in any order,
 * each with its lines together. With --first it prints one matching line and cancels the rest of the work.
 *
 * It compares bytes, as grep does in the C locale, and in a UTF-8 locale where TEXT is valid UTF-8.
 * search.h describes the pipeline; this file sets it up, and is its last stage. */
#include "path.h"
#include "search.h"

#include <getopt.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_FOUND, EXIT_NOT_FOUND, EXIT_TROUBLE }; /* as grep's */
enum { QUEUED_PATHS = 1024, QUEUED_REPORTS = 64 };

static void drop_report(void *report)
{
    cml_release(*(Report *)report);
}

static int print_chunk(Report report)
{
    Buffer chunk;
    CML_TRY(cml_recv(report, &chunk));
    const int status = fwrite(chunk.bytes, 1, chunk.length, stdout) == chunk.length ? CML_OK : -errno;
    buffer_free(&chunk);
    return status;
}

/* Prints the next file's lines, or only the first of them. Returns CML_CLOSED when there are no more files. */
static int print_report(Search *search)
{
    Report report;
    CML_TRY(cml_recv(search->reports, &report));
    search->found = true;
    int status;
    do
        status = print_chunk(report);
    while (status == CML_OK && !search->first_only);
    cml_release(report);
    return status == CML_CLOSED ? CML_OK : status;
}

/* An error in any stage cancels the others, and is the group's result. */
static int run_stages(cml_group *stages, void *arg)
{
    Search *search = arg;
    CML_TRY(cml_group_spawn(stages, walk, search));
    CML_TRY(cml_group_spawn(stages, scan, search));
    int status;
    do
        status = print_report(search);
    while (status == CML_OK && !search->first_only);
    cml_group_cancel(stages);
    return status == CML_CLOSED ? CML_OK : status;
}

static int run_search(void *arg)
{
    Search *search = arg;
    search->paths = cml_own(cml_chan_new_drop(char *, QUEUED_PATHS, path_drop));
    search->reports = cml_own(cml_chan_new_drop(Report, QUEUED_REPORTS, drop_report));
    if (!search->paths || !search->reports)
        return -ENOMEM;
    CML_TRY(cml_with_group(CML_TOGETHER, run_stages, search));
    return fflush(stdout) == 0 ? CML_OK : -errno;
}

static bool parse_arguments(int argc, char **argv, Search *search)
{
    static const struct option options[] = {{.name = "first", .val = 'f'}, {0}};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option != 'f')
            return false;
        search->first_only = true;
    }
    if (argc - optind != 2)
        return false;
    search->text = argv[optind];
    search->root = argv[optind + 1];
    return true;
}

static bool is_directory(const char *path)
{
    struct stat about;
    return strcmp(path, "-") != 0 && stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

int main(int argc, char **argv)
{
    Search search = {0};
    if (!parse_arguments(argc, argv, &search)) {
        fputs("usage: search [--first] [--] TEXT DIR\n", stderr);
        return EXIT_TROUBLE;
    }
    search.root_is_directory = is_directory(search.root);
    if (fstat(STDOUT_FILENO, &search.output) != 0) {
        perror("search: standard output");
        return EXIT_TROUBLE;
    }

    const int status = cml_run(run_search, &search, NULL);
    if (status < 0) {
        fprintf(stderr, "search: %s%s\n", ferror(stdout) ? "write error: " : "", cml_strerror(status));
        return EXIT_TROUBLE;
    }
    /* As with grep -q, the one match that was asked for outweighs an unreadable file. */
    if (search.skipped_some && !(search.first_only && search.found))
        return EXIT_TROUBLE;
    return search.found ? EXIT_FOUND : EXIT_NOT_FOUND;
}
