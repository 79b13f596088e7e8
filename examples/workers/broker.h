/* Queues on NATS JetStream, through libnats. The server keeps each message on disk, and hands it out again until
 * somebody acknowledges it.
 *
 * libnats has threads of its own, reconnects by itself, and blocks its callers. Each call here runs it on another OS
 * thread, for two seconds at most, and tries again after a failure. After a minute of failures it returns CML_TIMEOUT.
 */
#ifndef BROKER_H
#define BROKER_H

#include <cml.h>
#include <nats/nats.h>

/* How long the server waits for a verdict before it hands a message out again. */
#define LEASE CML_SECONDS(2)

typedef struct Broker Broker;

typedef struct {
    const char *stream;
    const char *subjects; /* all that the stream stores */
    const char *consumer; /* readers that give the same name share the messages */
    const char *filter;   /* the subjects that they read */
} Queue;

/* Connects; the current custodian owns the connection. Prints the reason and returns -EIO if no server answers. */
int broker_connect(Broker **out, const char *url);

/* Makes the queue's stream on the server, unless it exists. */
int broker_declare(Broker *broker, const Queue *queue);

/* Waits until the server has stored the text. For two minutes it drops further messages that have the same id. */
int broker_publish(Broker *broker, const char *subject, const char *id, const char *text);

/* Creates a reader of the queue, for one thread at a time. The current custodian owns the reader. */
int broker_subscribe(Broker *broker, const Queue *queue, natsSubscription **out);

/* Waits for a message, which the caller destroys. */
int broker_fetch(natsSubscription *reader, natsMsg **out);

/* What a reader can say of a message: natsMsg_Ack, natsMsg_InProgress, natsMsg_Nak or natsMsg_Term. */
typedef natsStatus Verdict(natsMsg *message, jsOptions *options);

/* Sends the verdict, even if the caller has been canceled. If the verdict gets lost, the message just comes again. */
void broker_tell(natsMsg *message, Verdict *verdict);

#endif
