#include "broker.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A blocking call cannot be canceled, so these limits bound the delay of a Ctrl-C. */
enum { REQUEST_LIMIT_MS = 2000, FETCH_LIMIT_MS = 500 };
enum { RETRY_DELAY_MS = 250 };
#define LONGEST_OUTAGE CML_SECONDS(60)
#define FORGET_AFTER CML_SECONDS(24 * 60 * 60) /* messages and consumers that everybody has deserted */

struct Broker {
    const char *url;
    natsConnection *connection;
    jsCtx *jetstream;
};

/* Calling libnats. */

typedef natsStatus Operation(void *arg);

typedef struct {
    Operation *operation;
    void *arg;
} Call;

/* libnats keeps an error's message per OS thread, so the thread that made the call reads it. */
static int perform(void *arg)
{
    const Call *call = arg;
    const natsStatus status = call->operation(call->arg);
    if (status != NATS_OK) {
        const char *words = nats_GetLastError(NULL);
        fprintf(stderr, "libnats: %s\n", words && words[0] != '\0' ? words : natsStatus_GetText(status));
    }
    nats_ReleaseThreadMemory();
    if (status == NATS_CONNECTION_CLOSED)
        return -ENOTCONN; /* libnats has given up */
    return status == NATS_OK ? CML_OK : -EIO;
}

static int call_once(void *call)
{
    return cml_blocking(perform, call);
}

static int call_until_done(void *call)
{
    int status;
    while ((status = call_once(call)) == -EIO)
        CML_TRY(cml_sleep(CML_MS(RETRY_DELAY_MS)));
    return status;
}

/* An operation that seems to fail may have had its effect, so each must be harmless to repeat. */
static int persist(Operation *operation, void *arg)
{
    return cml_within(LONGEST_OUTAGE, call_until_done, &(Call){operation, arg});
}

/* Connecting. */

/* Runs on a thread of libnats's. */
static void note_reconnection(natsConnection *connection, void *arg)
{
    (void)connection;
    (void)arg;
    fputs("libnats: reconnected\n", stderr);
}

static natsStatus connect_to_server(void *arg)
{
    Broker *broker = arg;
    natsOptions *options = NULL;
    natsStatus status = natsOptions_Create(&options);
    if (status == NATS_OK)
        status = natsOptions_SetURL(options, broker->url);
    if (status == NATS_OK)
        status = natsOptions_SetMaxReconnect(options, INT_MAX);
    if (status == NATS_OK)
        status = natsOptions_SetReconnectWait(options, RETRY_DELAY_MS);
    if (status == NATS_OK)
        status = natsOptions_SetReconnectedCB(options, note_reconnection, NULL);
    if (status == NATS_OK)
        status = natsOptions_SetSendAsap(options, true);
    if (status == NATS_OK)
        status = natsConnection_Connect(&broker->connection, options);
    natsOptions_Destroy(options);
    if (status != NATS_OK)
        return status;
    jsOptions jetstream;
    jsOptions_Init(&jetstream);
    jetstream.Wait = REQUEST_LIMIT_MS;
    return natsConnection_JetStream(&broker->jetstream, broker->connection, &jetstream);
}

static natsStatus disconnect(void *arg)
{
    Broker *broker = arg;
    jsCtx_Destroy(broker->jetstream);
    natsConnection_Destroy(broker->connection);
    return NATS_OK;
}

/* A custodian's callbacks run shielded, so they can make blocking calls. */
static void free_broker(void *broker)
{
    call_once(&(Call){disconnect, broker});
    free(broker);
}

int broker_connect(Broker **out, const char *url)
{
    Broker *broker = *out = cml_own_with(calloc(1, sizeof *broker), free_broker);
    if (!broker)
        return -ENOMEM;
    broker->url = url;
    return call_once(&(Call){connect_to_server, broker});
}

/* Queues. */

typedef struct {
    jsCtx *jetstream;
    const Queue *queue;
    natsSubscription *reader;
} Binding;

static natsStatus add_stream(void *arg)
{
    const Binding *binding = arg;
    jsStreamConfig stream;
    jsStreamConfig_Init(&stream);
    stream.Name = binding->queue->stream;
    stream.Subjects = (const char *[]){binding->queue->subjects};
    stream.SubjectsLen = 1;
    stream.Storage = js_FileStorage;
    stream.Retention = js_WorkQueuePolicy;
    stream.MaxAge = FORGET_AFTER;
    return js_AddStream(NULL, binding->jetstream, &stream, NULL, NULL);
}

int broker_declare(Broker *broker, const Queue *queue)
{
    return persist(add_stream, &(Binding){.jetstream = broker->jetstream, .queue = queue});
}

/* The consumer is made first: one that js_PullSubscribe made itself would be deleted with that subscription. */
static natsStatus subscribe(void *arg)
{
    Binding *binding = arg;
    const Queue *queue = binding->queue;
    jsConsumerConfig consumer;
    jsConsumerConfig_Init(&consumer);
    consumer.Durable = queue->consumer;
    consumer.FilterSubject = queue->filter;
    consumer.AckPolicy = js_AckExplicit;
    consumer.AckWait = LEASE;
    consumer.InactiveThreshold = FORGET_AFTER;
    const natsStatus status = js_AddConsumer(NULL, binding->jetstream, queue->stream, &consumer, NULL, NULL);
    if (status != NATS_OK)
        return status;
    jsSubOptions options;
    jsSubOptions_Init(&options);
    options.Stream = queue->stream;
    options.Consumer = queue->consumer;
    return js_PullSubscribe(&binding->reader, binding->jetstream, queue->filter, queue->consumer, NULL, &options, NULL);
}

static natsStatus unsubscribe(void *reader)
{
    natsSubscription_Destroy(reader);
    return NATS_OK;
}

static void free_reader(void *reader)
{
    call_once(&(Call){unsubscribe, reader});
}

int broker_subscribe(Broker *broker, const Queue *queue, natsSubscription **out)
{
    Binding binding = {.jetstream = broker->jetstream, .queue = queue};
    CML_TRY(persist(subscribe, &binding));
    *out = cml_own_with(binding.reader, free_reader);
    return *out ? CML_OK : -ENOMEM;
}

/* Messages. */

typedef struct {
    jsCtx *jetstream;
    const char *subject, *id, *text;
} Publication;

static natsStatus publish(void *arg)
{
    const Publication *message = arg;
    jsPubOptions options;
    jsPubOptions_Init(&options);
    options.MsgId = message->id;
    const int length = (int)strlen(message->text);
    return js_Publish(NULL, message->jetstream, message->subject, message->text, length, &options, NULL);
}

int broker_publish(Broker *broker, const char *subject, const char *id, const char *text)
{
    return persist(publish, &(Publication){broker->jetstream, subject, id, text});
}

typedef struct {
    natsSubscription *reader;
    natsMsg *message;
} Fetch;

/* One at a time, since a message's lease runs from the moment that it is handed out. */
static natsStatus fetch(void *arg)
{
    Fetch *request = arg;
    natsMsgList list = {0};
    const natsStatus status = natsSubscription_Fetch(&list, request->reader, 1, FETCH_LIMIT_MS, NULL);
    if (list.Count > 0) {
        request->message = list.Msgs[0];
        list.Msgs[0] = NULL;
    }
    natsMsgList_Destroy(&list);
    return status == NATS_TIMEOUT ? NATS_OK : status;
}

int broker_fetch(natsSubscription *reader, natsMsg **out)
{
    Fetch request = {.reader = reader};
    while (!request.message)
        CML_TRY(persist(fetch, &request));
    *out = request.message;
    return CML_OK;
}

typedef struct {
    natsMsg *message;
    Verdict *verdict;
} Word;

static natsStatus tell(void *arg)
{
    const Word *word = arg;
    return word->verdict(word->message, NULL);
}

void broker_tell(natsMsg *message, Verdict *verdict)
{
    cml_shielded(call_once, &(Call){tell, &(Word){message, verdict}});
}
