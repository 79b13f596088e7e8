/* A pool of workers that outgrows one process. It counts the primes in BLOCKS blocks of 100,000 numbers.
 *
 *   workers [--threads N] local BLOCKS           all in this process, over channels
 *   workers [--server URL] [--threads N] serve   the same workers, fed from NATS JetStream; start any number
 *   workers [--server URL] submit BLOCKS         queues the jobs there, and adds up the results
 *
 * Over a channel each job is done exactly once, and a send completes only when a worker has it. Across processes a job
 * is done at least once, and a send only stores the job. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../command_line.h"
#include "remote.h"

enum { MOST_THREADS = 32 };

typedef struct {
    const char *url;
    int threads, blocks;
    int (*mode)(cml_group *group, void *settings);
} Settings;

static int count_locally(cml_group *group, void *arg)
{
    enum { SENT, RECEIVED };
    const Settings *settings = arg;
    Tally tally;
    Jobs jobs = NULL;
    CML_TRY(tally_start(&tally, settings->blocks));
    CML_TRY(workers_start(&jobs, group, settings->threads));
    Job next = {.block = 0, .reply = cml_own(cml_chan_new(Result, 0))};
    if (!next.reply)
        return -ENOMEM;
    while (tally.missing > 0) {
        Result result;
        const cml_event send = next.block < tally.blocks ? cml_on_send(jobs, &next) : cml_never();
        const cml_choice choice = cml_choose(send, cml_on_recv(next.reply, &result));
        CML_TRY(choice.result);
        if (choice.index == SENT)
            next.block++;
        else
            tally_add(&tally, result);
    }
    tally_print(&tally);
    cml_group_cancel(group);
    return CML_OK;
}

static int serve(cml_group *group, void *arg)
{
    const Settings *settings = arg;
    Broker *broker = NULL;
    Jobs jobs = NULL;
    CML_TRY(broker_connect(&broker, settings->url));
    CML_TRY(workers_start(&jobs, group, settings->threads));
    CML_TRY(couriers_start(broker, jobs, group, settings->threads));
    puts("serving");
    return CML_OK;
}

static int submit(cml_group *group, void *arg)
{
    (void)group;
    const Settings *settings = arg;
    Tally tally;
    Broker *broker = NULL;
    CML_TRY(tally_start(&tally, settings->blocks));
    CML_TRY(broker_connect(&broker, settings->url));
    CML_TRY(submit_remotely(broker, &tally));
    tally_print(&tally);
    return CML_OK;
}

static int run_mode(void *arg)
{
    Settings *settings = arg;
    return cml_with_group(CML_TOGETHER, settings->mode, settings);
}

static bool parse_mode(Settings *settings, char **words, int count)
{
    if (count == 1 && strcmp(words[0], "serve") == 0)
        settings->mode = serve;
    else if (count == 2 && strcmp(words[0], "local") == 0)
        settings->mode = count_locally;
    else if (count == 2 && strcmp(words[0], "submit") == 0)
        settings->mode = submit;
    else
        return false;
    return count == 1 || parse_count(words[1], MOST_BLOCKS, &settings->blocks);
}

static bool parse_arguments(Settings *settings, int argc, char **argv)
{
    static const struct option options[] = {
        {"server", required_argument, NULL, 's'},
        {"threads", required_argument, NULL, 't'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 's')
            settings->url = optarg;
        else if (option != 't' || !parse_count(optarg, MOST_THREADS, &settings->threads))
            return false;
    }
    return parse_mode(settings, argv + optind, argc - optind);
}

int main(int argc, char **argv)
{
    Settings settings = {.url = "nats://127.0.0.1:4222", .threads = 4};
    if (!parse_arguments(&settings, argc, argv)) {
        fputs("usage: workers [--server URL] [--threads N] local BLOCKS | serve | submit BLOCKS\n", stderr);
        return EXIT_USAGE;
    }
    /* Opened here, so that it can be closed here whether or not the mode has used it. */
    const natsStatus opened = nats_Open(-1);
    if (opened != NATS_OK) {
        fprintf(stderr, "workers: %s\n", natsStatus_GetText(opened));
        return EXIT_FAILURE;
    }
    const int status = run_command("workers", run_mode, &settings);
    nats_CloseAndWait(1000);
    return status;
}
