#include "topics.h"

#include <stdio.h>

#include "lock.h"
#include "protocol.h"

typedef struct {
    Item item;
    Table subscribers;
} Topic;

typedef struct {
    Item item;
    Client *client;
} Subscriber;

static cml_mutex *mutex; /* covers the topics and their subscribers */
static Table topics;

int topics_start(void)
{
    mutex = cml_own(cml_mutex_new());
    return mutex ? CML_OK : -ENOMEM;
}

/* Returns the reply that every subscriber gets, or NULL without memory. */
static Text *encode(Span topic, Span message)
{
    enum { FRAMING = 64 };
    Text *text = text_with_room(FRAMING + topic.size + message.size);
    if (!text)
        return NULL;
    char *end = text->bytes + sprintf(text->bytes, "*3\r\n$7\r\nmessage\r\n$%zu\r\n", topic.size);
    end = mempcpy(end, topic.bytes, topic.size);
    end += sprintf(end, "\r\n$%zu\r\n", message.size);
    end = mempcpy(end, message.bytes, message.size);
    text->size = (size_t)(stpcpy(end, "\r\n") - text->bytes);
    return text;
}

typedef struct {
    Text *message;
    int receivers;
} Posting;

static bool post(void *item, void *arg)
{
    Client *client = ((Subscriber *)item)->client;
    Posting *posting = arg;
    Text *message = text_retain(posting->message);
    if (atomic_fetch_add(&client->backlog, message->size) < LONGEST_BACKLOG &&
        cml_try_send(client->mailbox, message) == CML_OK) {
        posting->receivers++;
    } else {
        text_release(message);
        cml_close(client->mailbox); /* so that no later message follows the gap */
        cml_stream_abort(client->stream);
    }
    return true;
}

int topic_publish(Span name, Span message)
{
    Posting posting = {encode(name, message), 0};
    if (!posting.message)
        return NO_MEMORY;
    lock(mutex);
    Topic *topic = table_find(&topics, key_of(name));
    if (topic)
        table_filter(&topic->subscribers, post, &posting);
    cml_mutex_unlock(mutex);
    text_release(posting.message);
    return posting.receivers;
}

int deliver_mail(Client *client, Text *message)
{
    size_t waiting = cml_chan_length(client->mailbox);
    while (message || (waiting-- > 0 && cml_try_recv(client->mailbox, &message) == CML_OK)) {
        const int status = reply_with(client->stream, span_of(message));
        client->backlog -= message->size;
        text_release(message);
        message = NULL;
        CML_TRY(status);
    }
    return CML_OK;
}

static void drop_message(void *message)
{
    text_release(*(Text **)message);
}

static bool enlist(Client *client, Key key)
{
    lock(mutex);
    CML_DEFER_UNLOCK(mutex);
    Topic *topic = table_ensure(&topics, key, sizeof *topic);
    Subscriber *subscriber = topic ? table_ensure(&topic->subscribers, client->item.key, sizeof *subscriber) : NULL;
    if (subscriber)
        subscriber->client = client;
    return subscriber != NULL;
}

/* Returns false, so that table_filter frees the subscription. */
static bool delist(void *subscription, void *client)
{
    lock(mutex);
    CML_DEFER_UNLOCK(mutex);
    Topic *topic = table_find(&topics, ((const Item *)subscription)->key);
    Subscriber *subscriber = topic ? table_find(&topic->subscribers, ((const Client *)client)->item.key) : NULL;
    if (subscriber)
        table_remove(&topic->subscribers, subscriber);
    if (topic && topic->subscribers.count == 0)
        table_remove(&topics, topic);
    return false;
}

static int confirm(const Client *client, Span verb, Span topic, size_t count)
{
    CML_TRY(reply_number(client->stream, '*', 3));
    CML_TRY(reply_bulk(client->stream, verb));
    CML_TRY(reply_bulk(client->stream, topic));
    return reply_number(client->stream, ':', (int64_t)count);
}

/* Without memory the connection ends, since the client would otherwise wait for messages in vain. */
int topic_subscribe(Client *client, Span topic)
{
    if (!client->mailbox && !(client->mailbox = cml_own(cml_chan_new_drop(Text *, CML_UNBOUNDED, drop_message))))
        return -ENOMEM;
    const Key key = key_of(topic);
    if (!table_ensure(&client->subscriptions, key, sizeof(Item)) || !enlist(client, key))
        return -ENOMEM;
    return confirm(client, SPAN("subscribe"), topic, client->subscriptions.count);
}

/* The topic's messages must come before the confirmation. The caller then frees the subscription. */
static int unsubscribe(Client *client, Item *subscription)
{
    delist(subscription, client);
    CML_TRY(deliver_mail(client, NULL));
    return confirm(client, SPAN("unsubscribe"), subscription->key.name, client->subscriptions.count - 1);
}

int topic_unsubscribe(Client *client, Span topic)
{
    Item *subscription = table_find(&client->subscriptions, key_of(topic));
    if (!subscription)
        return confirm(client, SPAN("unsubscribe"), topic, client->subscriptions.count);
    const int status = unsubscribe(client, subscription);
    table_remove(&client->subscriptions, subscription);
    return status;
}

/* A write that fails makes the connection's next write or flush fail too. */
static bool unsubscribe_in_turn(void *subscription, void *client)
{
    (void)unsubscribe(client, subscription);
    return false;
}

int topics_unsubscribe_all(Client *client)
{
    if (client->subscriptions.count == 0)
        return reply_with(client->stream, SPAN("*3\r\n$11\r\nunsubscribe\r\n$-1\r\n:0\r\n"));
    table_filter(&client->subscriptions, unsubscribe_in_turn, client);
    return cml_stream_flush(client->stream);
}

void topics_leave(Client *client)
{
    table_filter(&client->subscriptions, delist, client);
}
