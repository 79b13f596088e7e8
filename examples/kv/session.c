/* One client's thread. It answers all of the requests that have arrived, flushes once, and waits for more. */
#include "session.h"

#include <cml/tls.h>

#include "blpop.h"
#include "commands.h"
#include "store.h"
#include "topics.h"

/* The most requests in a batch. Their replies usually fit in the stream's buffer, or in the room that await_room has
 * found. A shallower pipeline does not pay for that call. */
enum { LONGEST_BATCH = 128 };

enum { LONGEST_READ_AHEAD = 16 << 20 }; /* bytes; all that a client can cost by not reading its replies */

/* A result of answer_batch, beside IS_BLPOP. */
enum { HAS_MORE = IS_BLPOP + 1 };

typedef struct {
    Client *client;
    Parser parser;
    Span input;    /* the part of the stream's buffer that has yet to be answered */
    Words words;   /* of the latest request */
    Text *message; /* from the mailbox, and yet to be written */
    int status;    /* with which the conversation has ended */
} Session;

/* Some clients write a whole pipeline before they read any reply. So the stream gathers requests while the replies
 * wait: a peek that loses keeps what it has read. The input may move. */
static cml_choice read_ahead_until(cml_stream *stream, cml_event event)
{
    return cml_choose_first(event, cml_on_stream_peek(stream, NULL, LONGEST_READ_AHEAD));
}

static int send_replies(cml_stream *stream)
{
    const cml_choice choice = read_ahead_until(stream, cml_on_stream_flush(stream));
    return choice.index == 0 ? (int)choice.result : cml_stream_flush(stream);
}

static int await_room(cml_stream *stream, Span *input)
{
    const cml_choice choice = read_ahead_until(stream, cml_on_writable(cml_io_fd(cml_stream_io(stream))));
    const ssize_t size = choice.index < 0 ? choice.result : cml_stream_peek(stream, &input->bytes, 0);
    CML_TRY(size);
    input->size = (size_t)size;
    return HAS_MORE;
}

/* Waiting for memory is half of a pipelined GET or SET, so the next request's key is fetched during this request. */
static void look_ahead(Span input)
{
    enum { FARTHEST = 512 }; /* bytes; a longer request is not worth parsing twice */
    Words words;
    input.size = input.size < FARTHEST ? input.size : FARTHEST;
    if (parse_request(&(Parser){0}, input, &words) > 0 && words.count >= 2) {
        take_word(&words);
        store_prefetch(take_word(&words));
    }
}

/* Answers up to the end of the input or of the batch, or up to a BLPOP, for which it returns IS_BLPOP. */
static int answer_batch(void *arg)
{
    Session *session = arg;
    cml_stream *stream = session->client->stream;
    for (int count = 0; count < LONGEST_BATCH || session->input.size == 0; count++) {
        const ssize_t size = parse_request(&session->parser, session->input, &session->words);
        if (size <= 0)
            return size < 0 ? (int)size : send_replies(stream);
        CML_TRY(cml_stream_consume(stream, (size_t)size));
        session->input = (Span){session->input.bytes + size, session->input.size - (size_t)size};
        look_ahead(session->input);
        const int result = execute(session->client, &session->words);
        CML_TRY(result);
        if (result == IS_BLPOP) {
            CML_TRY(cml_stream_flush(stream));
            return IS_BLPOP;
        }
    }
    return await_room(stream, &session->input);
}

/* The idle limit also covers a client that does not take its replies. */
static int answer(Session *session)
{
    Client *client = session->client;
    int result = CML_OK;
    while ((result = cml_within(client->connection->idle_limit, answer_batch, session)) > 0)
        if (result == IS_BLPOP)
            CML_TRY(reply_if_error(client->stream, blpop(client, &session->words)));
    return result;
}

static int write_mail(void *arg)
{
    const Session *session = arg;
    CML_TRY(deliver_mail(session->client, session->message));
    return cml_stream_flush(session->client->stream);
}

/* A server that is stopping waits for the rest of a request that has begun. It also chooses in order, and so answers
 * whatever has arrived. A subscriber has no idle limit. */
static int converse(Session *session)
{
    enum { INPUT, MAIL, STOP, IDLE, EVENTS };
    const Client *client = session->client;
    const Connection *connection = client->connection;
    for (bool is_stopping = false;;) {
        const bool is_subscribed = client->subscriptions.count > 0;
        const cml_event events[EVENTS] = {
            [INPUT] = cml_on_stream_peek(client->stream, &session->input.bytes, session->input.size + 1),
            [MAIL] = is_subscribed ? cml_on_recv(client->mailbox, &session->message) : cml_never(),
            [STOP] = session->input.size == 0 ? cml_on_ivar(connection->stopping, NULL) : cml_never(),
            [IDLE] = cml_after(is_subscribed ? CML_FOREVER : connection->idle_limit),
        };
        const cml_choice choice = is_stopping ? cml_choose_first_n(events, EVENTS) : cml_choose_n(events, EVENTS);
        CML_TRY(choice.result);
        if (choice.index == INPUT && choice.result > 0) {
            session->input.size = (size_t)choice.result;
            CML_TRY(answer(session));
        } else if (choice.index == MAIL) {
            CML_TRY(cml_within(connection->idle_limit, write_mail, session));
        } else if (choice.index == STOP && !is_stopping) {
            is_stopping = true;
        } else {
            return CML_OK;
        }
    }
}

/* After a bad request there is no telling where the next one begins, so the error is the last reply. */
static int say_goodbye(void *arg)
{
    const Session *session = arg;
    const int status = reply_if_error(session->client->stream, session->status);
    return status == CML_OK || status == CML_CLOSED ? cml_stream_shutdown(session->client->stream) : status;
}

static bool is_departure(int status)
{
    return status == CML_CLOSED || status == CML_CANCELED || status == -ECONNRESET || status == -EPIPE ||
           status == -ENOTCONN || status == -ENODATA || status == CML_TLS_TRUNCATED;
}

static int open_stream(const Connection *connection, const cml_tls *tls, cml_stream **stream, const char **name)
{
    cml_io *socket = connection->socket;
    CML_TRY(connection->is_on_second_port ? cml_tls_open(stream, tls, socket, NULL) : cml_stream_open(stream, socket));
    if (!cml_own(*stream))
        return -ENOMEM;
    if (!connection->is_on_second_port)
        return CML_OK;
    const cml_choice choice = cml_choose_first(cml_on_stream_flush(*stream), cml_on_ivar(connection->stopping, NULL),
                                               cml_after(connection->idle_limit));
    CML_TRY(choice.index > 0 ? CML_CLOSED : choice.result);
    const cml_tls_info *info = NULL;
    CML_TRY(cml_tls_handshake(*stream, &info));
    *name = info->peer_name;
    return CML_OK;
}

static int serve(const Connection *connection, const cml_tls *tls)
{
    cml_stream *stream = NULL;
    const char *name = "";
    CML_TRY(open_stream(connection, tls, &stream, &name));
    Client *client = client_add(connection, stream, name);
    if (!client)
        return -ENOMEM;
    Session session = {.client = client};
    session.status = converse(&session);
    topics_leave(client);
    const int status = cml_within(connection->idle_limit, say_goodbye, &session);
    if (status == CML_TIMEOUT || status == CML_CANCELED)
        cml_stream_abort(stream); /* or a close would give the client yet more time to take its replies */
    client_remove(client);
    return status;
}

int serve_client(const Connection *connection, const void *tls)
{
    const int status = serve(connection, tls);
    return is_departure(status) ? CML_OK : status;
}
