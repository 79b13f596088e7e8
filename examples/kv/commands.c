/* A command gets the words after its name. It writes its reply, or returns a status that has an error reply. */
#include "commands.h"

#include <inttypes.h>
#include <stdio.h>

#include "blpop.h"
#include "store.h"
#include "topics.h"

static int reply_ok(const Client *client)
{
    return reply_with(client->stream, SPAN("+OK\r\n"));
}

static int reply_count(const Client *client, int count)
{
    return count < 0 ? count : reply_number(client->stream, ':', count);
}

static int reply_and_release(const Client *client, Text *text)
{
    const int status = text ? reply_bulk(client->stream, span_of(text)) : reply_with(client->stream, SPAN("$-1\r\n"));
    text_release(text);
    return status;
}

static int reply_and_free(const Client *client, char *text)
{
    const int status = text ? reply_bulk(client->stream, (Span){text, strlen(text)}) : NO_MEMORY;
    free(text);
    return status;
}

static int echo(Client *client, Words *words)
{
    return reply_bulk(client->stream, take_word(words));
}

static int ping(Client *client, Words *words)
{
    if (client->subscriptions.count == 0)
        return words->count > 0 ? echo(client, words) : reply_with(client->stream, SPAN("+PONG\r\n"));
    CML_TRY(reply_with(client->stream, SPAN("*2\r\n$4\r\npong\r\n")));
    return reply_bulk(client->stream, words->count > 0 ? take_word(words) : SPAN(""));
}

static int quit(Client *client, Words *words)
{
    (void)words;
    CML_TRY(reply_ok(client));
    return CML_CLOSED;
}

static int get(Client *client, Words *words)
{
    Text *value = NULL;
    CML_TRY(store_get(take_word(words), &value));
    return reply_and_release(client, value);
}

/* Reads "EX seconds" or "PX milliseconds". */
static int parse_lifetime(Words *words, cml_time *lifetime)
{
    const Span unit = take_word(words);
    if (words->count != 1 || !(is_word(unit, "ex") || is_word(unit, "px")))
        return BAD_SYNTAX;
    int64_t count = 0;
    CML_TRY(parse_integer(take_word(words), &count));
    if (__builtin_mul_overflow(count, is_word(unit, "ex") ? CML_SECONDS(1) : CML_MS(1), lifetime))
        *lifetime = CML_FOREVER;
    return count > 0 ? CML_OK : BAD_LIFETIME;
}

static int set(Client *client, Words *words)
{
    const Span key = take_word(words);
    const Span value = take_word(words);
    cml_time lifetime = CML_FOREVER;
    if (words->count > 0)
        CML_TRY(parse_lifetime(words, &lifetime));
    CML_TRY(store_set(key, value, lifetime));
    return reply_ok(client);
}

static int incr(Client *client, Words *words)
{
    int64_t sum = 0;
    CML_TRY(store_increment(take_word(words), &sum));
    return reply_number(client->stream, ':', sum);
}

static int del(Client *client, Words *words)
{
    int count = 0;
    while (words->count > 0)
        count += store_delete(take_word(words));
    return reply_count(client, count);
}

static int lpush(Client *client, Words *words)
{
    const Span key = take_word(words);
    Text *first = NULL;
    while (words->count > 0) {
        Text *element = text_new(take_word(words));
        if (!element) {
            text_release_all(first);
            return NO_MEMORY;
        }
        element->next = first;
        first = element;
    }
    return reply_count(client, store_push(key, first));
}

static int lpop(Client *client, Words *words)
{
    Text *element = NULL;
    CML_TRY(store_pop(take_word(words), &element));
    return reply_and_release(client, element);
}

static int defer_blpop(Client *client, Words *words)
{
    (void)client;
    (void)words;
    return IS_BLPOP;
}

static int publish(Client *client, Words *words)
{
    const Span topic = take_word(words);
    return reply_count(client, topic_publish(topic, take_word(words)));
}

static int subscribe(Client *client, Words *words)
{
    while (words->count > 0)
        CML_TRY(topic_subscribe(client, take_word(words)));
    return CML_OK;
}

static int unsubscribe(Client *client, Words *words)
{
    if (words->count == 0)
        return topics_unsubscribe_all(client);
    while (words->count > 0)
        CML_TRY(topic_unsubscribe(client, take_word(words)));
    return CML_OK;
}

/* CLIENT KILL ADDRESS, or CLIENT KILL with any of ID NUMBER and ADDR ADDRESS. The second form spares the caller. */
static int kill_clients(Client *client, Words *words)
{
    Filter filter = {.spared = client};
    if (words->count == 1) {
        filter.address = take_word(words);
        if (is_word(filter.address, client->connection->peer))
            return quit(client, words);
        return clients_kill(filter) > 0 ? reply_ok(client) : NO_SUCH_CLIENT;
    }
    while (words->count > 1) {
        const Span field = take_word(words);
        const Span value = take_word(words);
        if (is_word(field, "addr"))
            filter.address = value;
        else if (!is_word(field, "id") || parse_integer(value, &filter.id) < 0 || filter.id <= 0)
            return BAD_SYNTAX;
    }
    return words->count == 0 ? reply_count(client, clients_kill(filter)) : BAD_SYNTAX;
}

static int manage_clients(Client *client, Words *words)
{
    const Span action = take_word(words);
    if (is_word(action, "kill") && words->count > 0)
        return kill_clients(client, words);
    if (is_word(action, "id") && words->count == 0)
        return reply_number(client->stream, ':', client->id);
    if (is_word(action, "list") && words->count == 0)
        return reply_and_free(client, clients_list());
    return BAD_SYNTAX;
}

/* Every section is given, whichever ones the client names. */
static int info(Client *client, Words *words)
{
    (void)words;
    cml_counters run;
    CML_TRY(cml_read_counters(&run));
    char *text = NULL;
    const int size =
        asprintf(&text,
                 "# Clients\r\nconnected_clients:%zu\r\n\r\n# Keyspace\r\nkeys:%zu\r\n\r\n# Runtime\r\n"
                 "live_threads:%" PRIu64 "\r\nready_threads:%" PRIu64 "\r\nworkers:%" PRIu64 "\r\n"
                 "spare_threads:%" PRIu64 "\r\npool_threads:%" PRIu64 "\r\nswitches:%" PRIu64 "\r\n"
                 "busy_ns:%" PRIu64 "\r\ndelay_ns:%" PRIu64 "\r\nlongest_delay_ns:%" PRIu64 "\r\n"
                 "stack_bytes:%" PRIu64 "\r\n",
                 clients_count(), store_count(), run.live_threads, run.ready_threads, run.workers, run.spare_threads,
                 run.pool_threads, run.switches, run.busy_ns, run.delay_ns, run.longest_delay_ns, run.stack_bytes);
    return reply_and_free(client, size < 0 ? NULL : text);
}

typedef struct {
    const char *name;
    int (*run)(Client *client, Words *words);
    size_t least_words, most_words;
    bool suits_subscribers;
} Command;

static const Command commands[] = {
    {"get", get, 1, 1, false},
    {"set", set, 2, MOST_WORDS, false},
    {"incr", incr, 1, 1, false},
    {"del", del, 1, MOST_WORDS, false},
    {"lpush", lpush, 2, MOST_WORDS, false},
    {"lpop", lpop, 1, 1, false},
    {"blpop", defer_blpop, 2, MOST_BLPOP_KEYS + 1, false},
    {"publish", publish, 2, 2, false},
    {"subscribe", subscribe, 1, MOST_WORDS, true},
    {"unsubscribe", unsubscribe, 0, MOST_WORDS, true},
    {"ping", ping, 0, 1, true},
    {"echo", echo, 1, 1, false},
    {"client", manage_clients, 1, MOST_WORDS, false},
    {"info", info, 0, MOST_WORDS, false},
    {"quit", quit, 0, MOST_WORDS, true},
    {"host:", quit, 0, MOST_WORDS, false}, /* or a web page could send commands in the body of an HTTP request */
};

static int dispatch(Client *client, Words *words)
{
    const Span name = take_word(words);
    for (const Command *command = commands; command < commands + sizeof commands / sizeof *commands; command++) {
        if (!is_word(name, command->name))
            continue;
        if (words->count < command->least_words || words->count > command->most_words)
            return WRONG_WORD_COUNT;
        const bool is_allowed = command->suits_subscribers || client->subscriptions.count == 0;
        return is_allowed ? command->run(client, words) : IS_SUBSCRIBED;
    }
    return UNKNOWN_COMMAND;
}

int execute(Client *client, Words *words)
{
    return words->count > 0 ? reply_if_error(client->stream, dispatch(client, words)) : CML_OK;
}
