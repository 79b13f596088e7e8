/* Only bytes can cross, so a subject stands in for the reply's channel. Each submission draws a name for its batch:
 * the job "BLOCK" on primes.jobs.BATCH is answered by "BLOCK PRIMES" on primes.results.BATCH. */
#include "remote.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define JOBS "primes.jobs."
#define RESULTS "primes.results."

enum { LONGEST_BATCH = 32, TEXT_SIZE = 128 };

static const Queue job_queue = {"PRIME_JOBS", JOBS "*", "workers", JOBS "*"};
static const Queue result_stream = {.stream = "PRIME_RESULTS", .subjects = RESULTS "*"};

static int declare_streams(Broker *broker)
{
    CML_TRY(broker_declare(broker, &job_queue));
    return broker_declare(broker, &result_stream);
}

/* The batch and the block name a message, so the server can drop most repeats. */
static int publish(Broker *broker, const char *prefix, const char *batch, int block, const char *text)
{
    char subject[TEXT_SIZE];
    char id[TEXT_SIZE];
    snprintf(subject, sizeof subject, "%s%s", prefix, batch);
    snprintf(id, sizeof id, "%s-%d", batch, block);
    return broker_publish(broker, subject, id, text);
}

/* Reads a message that consists of `count` numbers, none of them negative. */
static bool parse_numbers(const natsMsg *message, int *numbers, int count)
{
    char text[TEXT_SIZE] = "";
    const int length = natsMsg_GetDataLength(message);
    if (length <= 0 || length >= TEXT_SIZE)
        return false;
    memcpy(text, natsMsg_GetData(message), (size_t)length);
    char *rest = text;
    for (int i = 0; i < count; i++) {
        const char *start = rest;
        const long long number = strtoll(start, &rest, 10);
        if (rest == start || number < 0 || number > INT_MAX)
            return false;
        numbers[i] = (int)number;
    }
    return rest == text + length;
}

/* A message that nobody can read would otherwise come back for ever. */
static int discard(natsMsg *message)
{
    fprintf(stderr, "discarded a malformed message on %s\n", natsMsg_GetSubject(message));
    broker_tell(message, natsMsg_Term);
    return CML_OK;
}

/* The workers' end. */

typedef struct {
    Broker *broker;
    Jobs jobs;
    natsSubscription *reader;
    Results reply;
} Courier;

/* Waits for the event, and meanwhile keeps the server from handing the message to somebody else. */
static int sync_under_lease(cml_event event, natsMsg *message)
{
    ssize_t status;
    while ((status = cml_sync_for(event, LEASE / 4)) == CML_TIMEOUT)
        broker_tell(message, natsMsg_InProgress);
    return (int)status;
}

static int have_job_done(const Courier *courier, natsMsg *message)
{
    Job job = {.reply = courier->reply};
    const char *batch = strrchr(natsMsg_GetSubject(message), '.') + 1;
    if (!parse_numbers(message, &job.block, 1) || job.block >= MOST_BLOCKS || strlen(batch) > LONGEST_BATCH)
        return discard(message);
    printf("took %d\n", job.block);
    Result result;
    CML_TRY(sync_under_lease(cml_on_send(courier->jobs, &job), message));
    CML_TRY(sync_under_lease(cml_on_recv(courier->reply, &result), message));
    printf("finished %d\n", job.block);

    char text[TEXT_SIZE];
    snprintf(text, sizeof text, "%d %d", result.block, result.primes);
    CML_TRY(publish(courier->broker, RESULTS, batch, result.block, text));
    broker_tell(message, natsMsg_Ack);
    return CML_OK;
}

static int carry_jobs(void *arg)
{
    const Courier *courier = arg;
    for (;;) {
        natsMsg *message = NULL;
        CML_TRY(broker_fetch(courier->reader, &message));
        const int status = have_job_done(courier, message);
        if (status != CML_OK)
            broker_tell(message, natsMsg_Nak); /* so that others need not wait out the lease */
        natsMsg_Destroy(message);
        CML_TRY(status);
    }
}

int couriers_start(Broker *broker, Jobs jobs, cml_group *group, int count)
{
    CML_TRY(declare_streams(broker));
    for (int i = 0; i < count; i++) {
        Courier courier = {.broker = broker, .jobs = jobs, .reply = cml_own(cml_chan_new(Result, 1))};
        if (!courier.reply)
            return -ENOMEM;
        CML_TRY(broker_subscribe(broker, &job_queue, &courier.reader));
        CML_TRY(cml_group_spawn_copy(group, carry_jobs, &courier));
    }
    return CML_OK;
}

/* The submitter's end. */

static void count_result(Tally *tally, natsMsg *message)
{
    int numbers[2];
    if (!parse_numbers(message, numbers, 2)) {
        discard(message);
        return;
    }
    tally_add(tally, (Result){.block = numbers[0], .primes = numbers[1]});
    broker_tell(message, natsMsg_Ack);
}

static int collect_results(Broker *broker, const char *batch, Tally *tally)
{
    char subject[TEXT_SIZE];
    snprintf(subject, sizeof subject, RESULTS "%s", batch);
    Queue queue = result_stream;
    queue.consumer = batch;
    queue.filter = subject;
    natsSubscription *reader = NULL;
    CML_TRY(broker_subscribe(broker, &queue, &reader));
    while (tally->missing > 0) {
        natsMsg *message = NULL;
        CML_TRY(broker_fetch(reader, &message));
        count_result(tally, message);
        natsMsg_Destroy(message);
    }
    return CML_OK;
}

typedef struct {
    Broker *broker;
    Tally *tally;
} Submission;

static int submit_batch(void *arg)
{
    const Submission *submission = arg;
    Broker *broker = submission->broker;
    Tally *tally = submission->tally;
    uint64_t draw = 0;
    if (getrandom(&draw, sizeof draw, 0) < 0)
        return -errno;
    char batch[LONGEST_BATCH + 1];
    snprintf(batch, sizeof batch, "%016" PRIx64, draw);

    CML_TRY(declare_streams(broker));
    for (int block = 0; block < tally->blocks; block++) {
        char text[TEXT_SIZE];
        snprintf(text, sizeof text, "%d", block);
        CML_TRY(publish(broker, JOBS, batch, block, text));
    }
    printf("queued %d jobs\n", tally->blocks);
    return collect_results(broker, batch, tally);
}

/* The batch's subscription ends with the call. */
int submit_remotely(Broker *broker, Tally *tally)
{
    return cml_contained(submit_batch, &(Submission){broker, tally});
}
