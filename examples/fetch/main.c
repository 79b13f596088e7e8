/* fetch [--parallel N] [--limit MS] [--into DIR] URL...: fetches the URLs through libcurl, N at a time, and prints a
 * line as each ends. With --into, the first URL's body is saved as DIR/1, and so on.
 *
 * N threads limit the concurrency, cml_sync_for limits the time, and Ctrl-C cancels the threads. A nack tells client.c
 * of both a timeout and a cancellation. */
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "../command_line.h"
#include "client.h"

typedef struct {
    int parallel, limit_ms;
    const char *directory;
    char **urls;
    int count;
    Client *client;
    atomic_int taken;
    atomic_bool some_failed;
} Batch;

static int save(const char *directory, int number, const Response *response)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%d", directory, number) >= (int)sizeof path)
        return -ENAMETOOLONG;
    cml_io *file = NULL;
    CML_DEFER_RELEASE(file);
    CML_TRY(cml_file_open(&file, path, O_WRONLY | O_CREAT | O_TRUNC, 0666));
    return cml_write_all(file, response->body, response->size, NULL);
}

/* One URL's failure is no reason to stop the others. */
static int report_failure(Batch *batch, const char *url, const char *reason)
{
    printf("%s: failed: %s\n", url, reason);
    batch->some_failed = true;
    return CML_OK;
}

static int report(Batch *batch, int index, const Response *response)
{
    if (response->error[0] != '\0')
        return report_failure(batch, batch->urls[index], response->error);
    if (response->status >= 400)
        batch->some_failed = true;
    else if (batch->directory)
        CML_TRY(save(batch->directory, index + 1, response));
    printf("%s: status %ld, %zu bytes\n", batch->urls[index], response->status, response->size);
    return CML_OK;
}

static int fetch_one(Batch *batch, int index)
{
    Fetch fetch = {.client = batch->client, .url = batch->urls[index]};
    const ssize_t outcome = cml_sync_for(on_fetch(&fetch), CML_MS(batch->limit_ms));
    if (outcome == CML_TIMEOUT)
        return report_failure(batch, fetch.url, cml_strerror(outcome));
    CML_TRY(outcome);
    const int status = report(batch, index, &fetch.response);
    free(fetch.response.body);
    return status;
}

static int fetch_in_turn(void *arg)
{
    Batch *batch = arg;
    for (int index; (index = batch->taken++) < batch->count;)
        CML_TRY(fetch_one(batch, index));
    return CML_OK;
}

static int start_fetchers(cml_group *fetchers, void *arg)
{
    Batch *batch = arg;
    for (int i = 0; i < batch->parallel; i++)
        CML_TRY(cml_group_spawn(fetchers, fetch_in_turn, batch));
    return CML_OK;
}

static int fetch_beside_client(cml_group *group, void *arg)
{
    Batch *batch = arg;
    CML_TRY(client_start(&batch->client, group));
    CML_TRY(cml_with_group(CML_TOGETHER, start_fetchers, batch));
    cml_group_cancel(group);
    return CML_OK;
}

static int fetch_all(void *batch)
{
    return cml_with_group(CML_TOGETHER, fetch_beside_client, batch);
}

static bool parse_option(Batch *batch, int option)
{
    switch (option) {
    case 'p':
        return parse_count(optarg, MOST_TRANSFERS, &batch->parallel);
    case 'l':
        return parse_count(optarg, INT_MAX, &batch->limit_ms);
    case 'i':
        batch->directory = optarg;
        return true;
    default:
        return false;
    }
}

static bool parse_arguments(Batch *batch, int argc, char **argv)
{
    static const struct option options[] = {
        {"parallel", required_argument, NULL, 'p'},
        {"limit", required_argument, NULL, 'l'},
        {"into", required_argument, NULL, 'i'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;)
        if (!parse_option(batch, option))
            return false;
    batch->urls = argv + optind;
    batch->count = argc - optind;
    return batch->count > 0;
}

int main(int argc, char **argv)
{
    Batch batch = {.parallel = 8, .limit_ms = 30000};
    if (!parse_arguments(&batch, argc, argv)) {
        fputs("usage: fetch [--parallel N] [--limit MS] [--into DIR] URL...\n", stderr);
        return EXIT_USAGE;
    }
    /* libcurl must be initialised before other threads exist. It is never cleaned up, since an abandoned lookup may
     * still run. */
    const CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK) {
        fprintf(stderr, "fetch: %s\n", curl_easy_strerror(code));
        return EXIT_FAILURE;
    }
    const int status = run_command("fetch", fetch_all, &batch);
    return status == EXIT_SUCCESS && batch.some_failed ? EXIT_FAILURE : status;
}
