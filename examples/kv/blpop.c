/* A blocking pop is one choice: among the client's hang-up, each of the lists, the server's stop and the timeout. Only
 * the event that wins has an effect, so a client that leaves or times out takes no element. */
#include "blpop.h"

#include <math.h>

#include "store.h"

typedef struct {
    const Client *client;
    Span key;
    Text *element;
} Popped;

/* Reads the last word as seconds, where 0 means no timeout. */
static int parse_timeout(Words words, cml_time *timeout)
{
    Span word = take_word(&words);
    while (words.count > 0)
        word = take_word(&words);
    char text[32] = "";
    if (word.size == 0 || word.size >= sizeof text)
        return BAD_TIMEOUT;
    char *end = NULL;
    const double nanoseconds = strtod(memcpy(text, word.bytes, word.size), &end) * (double)CML_SECONDS(1);
    if (end != text + word.size || !isfinite(nanoseconds) || nanoseconds < 0)
        return BAD_TIMEOUT;
    *timeout = nanoseconds > 0 && nanoseconds < (double)CML_FOREVER ? (cml_time)nanoseconds : CML_FOREVER;
    return CML_OK;
}

/* Leaves popped->element NULL after a timeout or a stop. As in Redis, a key of the wrong type is an error only if the
 * lists before that key are empty. */
static int await_element(Words keys, cml_time timeout, Popped *popped)
{
    const Connection *connection = popped->client->connection;
    cml_event *events = calloc(keys.count + 3, sizeof *events);
    if (!events)
        return NO_MEMORY;
    size_t count = 0;
    events[count++] = cml_on_hangup(connection->socket);
    int status = CML_OK;
    for (Words rest = keys; rest.count > 0 && status == CML_OK; count += status == CML_OK)
        status = store_watch(take_word(&rest), &popped->element, &events[count]);
    const size_t watched = count - 1;
    events[count++] = cml_on_ivar(connection->stopping, NULL);
    events[count++] = cml_after(status == CML_OK ? timeout : 0);

    const cml_choice choice = cml_choose_first_n(events, count);
    free(events);
    for (size_t i = 1; i <= watched; i++) {
        const Span key = take_word(&keys);
        store_unwatch(key);
        if ((int)i == choice.index)
            popped->key = key;
    }
    CML_TRY(choice.index == 0 ? CML_CLOSED : choice.result);
    return popped->element ? CML_OK : status;
}

static int deliver(void *arg)
{
    const Popped *popped = arg;
    cml_stream *stream = popped->client->stream;
    if (!popped->element)
        return reply_with(stream, SPAN("*-1\r\n"));
    /* The client may have left an instant before the element came. */
    if (cml_try_choose(cml_on_hangup(popped->client->connection->socket)).index == 0)
        return CML_CLOSED;
    CML_TRY(reply_number(stream, '*', 2));
    CML_TRY(reply_bulk(stream, popped->key));
    CML_TRY(reply_bulk(stream, span_of(popped->element)));
    const int status = cml_stream_flush(stream);
    return status == CML_CLOSED ? CML_OK : status; /* the CLIENT KILL that closed the stream has sent the reply */
}

int blpop(Client *client, Words *words)
{
    cml_time timeout = 0;
    CML_TRY(parse_timeout(*words, &timeout));
    words->count--;
    Popped popped = {.client = client};
    CML_TRY(await_element(*words, timeout, &popped));

    const int status = cml_within(client->connection->idle_limit, deliver, &popped);
    if (status < 0 && popped.element) {
        cml_stream_abort(client->stream); /* or closing might deliver the element after all */
        (void)store_push(popped.key, popped.element);
    } else {
        text_release(popped.element);
    }
    return status;
}
