#include "connection.h"

#include <stdio.h>
#include <string.h>

#define CANCEL_LIMIT CML_SECONDS(2)
#define CANCEL_INTERVAL CML_MS(100)
#define SQLSTATE_CANCELED "57014"

typedef struct {
    Connection *connection;
    PGresult *result;
} Query;

typedef struct {
    PGcancel *handle;
    cml_ivar(bool) sent;
} Cancellation;

static int fail_with(Connection *connection, const char *message)
{
    snprintf(connection->error, sizeof connection->error, "%.*s", (int)strcspn(message, "\n"), message);
    return -EIO;
}

static int fail(Connection *connection)
{
    return fail_with(connection, PQerrorMessage(connection->pg));
}

/* Connecting. libpq's two calls do not block on the socket, but they look up names and read files. */

static int start_connecting(void *arg)
{
    Connection *connection = arg;
    connection->pg = PQconnectStart(connection->settings);
    if (!connection->pg)
        return -ENOMEM;
    return PQstatus(connection->pg) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
}

static int go_on_connecting(void *pg)
{
    return (int)PQconnectPoll(pg);
}

static int connect_to_server(Connection *connection)
{
    int state = cml_blocking(start_connecting, connection);
    while (state == PGRES_POLLING_READING || state == PGRES_POLLING_WRITING) {
        /* The socket may change while libpq connects, so it is not borrowed yet. */
        const int socket = PQsocket(connection->pg);
        CML_TRY(cml_sync(state == PGRES_POLLING_READING ? cml_on_readable(socket) : cml_on_writable(socket)));
        state = cml_blocking(go_on_connecting, connection->pg);
    }
    CML_TRY(state);
    if (state != PGRES_POLLING_OK || PQsetnonblocking(connection->pg, 1) != 0)
        return fail(connection);
    return cml_borrow(&connection->socket, PQsocket(connection->pg));
}

int connection_open(Connection *connection)
{
    /* Input on an idle connection nearly always means that the server is closing it. */
    if (connection->pg && cml_try_choose(cml_on_readable(PQsocket(connection->pg))).result == CML_AGAIN)
        return CML_OK;
    connection_close(connection);
    const int status = connect_to_server(connection);
    if (status != CML_OK)
        connection_close(connection);
    return status;
}

void connection_close(Connection *connection)
{
    cml_release(connection->socket);
    connection->socket = NULL;
    PQfinish(connection->pg);
    connection->pg = NULL;
}

/* Querying. */

static int send_some(Connection *connection)
{
    const int state = PQflush(connection->pg);
    if (state < 0)
        return fail(connection);
    return state == 0 ? CML_OK : CML_AGAIN;
}

/* An operation's step. The server may stop reading until the client has read its output. */
static int exchange_some(void *arg)
{
    Connection *connection = arg;
    return PQconsumeInput(connection->pg) ? send_some(connection) : fail(connection);
}

static int flush(Connection *connection)
{
    const int status = send_some(connection);
    if (status != CML_AGAIN)
        return status;
    return (int)cml_choose(cml_on_operation(connection->socket, CML_WANT_WRITE, exchange_some, connection),
                           cml_on_operation(connection->socket, CML_WANT_READ, exchange_some, connection))
        .result;
}

/* An operation's step, which succeeds once a whole result has arrived. libpq keeps any partial result. */
static int receive_some(void *arg)
{
    Connection *connection = arg;
    if (!PQconsumeInput(connection->pg))
        return fail(connection);
    return PQisBusy(connection->pg) ? CML_AGAIN : CML_OK;
}

/* Reads until the server is ready for another statement, and keeps the last result. An interrupted call can be
 * repeated. */
static int collect(void *arg)
{
    Query *query = arg;
    Connection *connection = query->connection;
    for (;;) {
        if (PQisBusy(connection->pg))
            CML_TRY(cml_sync(cml_on_operation(connection->socket, CML_WANT_READ, receive_some, connection)));
        PGresult *result = PQgetResult(connection->pg);
        if (!result)
            return query->result && PQstatus(connection->pg) == CONNECTION_OK ? CML_OK : fail(connection);
        PQclear(query->result);
        query->result = result;
        const ExecStatusType kind = PQresultStatus(result);
        if (kind == PGRES_COPY_IN || kind == PGRES_COPY_OUT || kind == PGRES_COPY_BOTH)
            return fail_with(connection, "COPY to or from the client is not supported");
    }
}

/* Canceling. PQcancel blocks, without a time limit, until the server has passed the request on. It therefore runs on
 * its own thread, which the caller can abandon. */

static int call_pqcancel(void *handle)
{
    char error[256];
    return PQcancel(handle, error, sizeof error) ? CML_OK : -EIO;
}

static int deliver(void *arg)
{
    const Cancellation *cancellation = arg;
    cml_ivar_put(cancellation->sent, cml_blocking(call_pqcancel, cancellation->handle) == CML_OK);
    PQfreeCancel(cancellation->handle);
    cml_release(cancellation->sent);
    return CML_OK;
}

/* Waits for the delivery, since a request that came late would hit the connection's next statement. */
static int request_cancellation(const Connection *connection)
{
    cml_ivar(bool) sent = cml_ivar_new(bool);
    if (!sent)
        return -ENOMEM;
    const Cancellation cancellation = {PQgetCancel(connection->pg), cml_retain(sent)};
    int status = cancellation.handle ? cml_spawn_copy(deliver, &cancellation) : -ENOMEM;
    bool was_sent = false;
    if (status == CML_OK) {
        status = cml_ivar_read(sent, &was_sent);
    } else {
        PQfreeCancel(cancellation.handle);
        cml_release(cancellation.sent);
    }
    cml_release(sent);
    return status == CML_OK && !was_sent ? -EIO : status;
}

/* The server ignores a request that overtakes its statement, so the request is repeated. */
static int cancel_until_ended(void *arg)
{
    Query *query = arg;
    int status;
    do {
        CML_TRY(request_cancellation(query->connection));
        status = cml_within(CANCEL_INTERVAL, collect, query);
    } while (status == CML_TIMEOUT);
    return status;
}

static int cancel_within_limit(void *query)
{
    return cml_within(CANCEL_LIMIT, cancel_until_ended, query);
}

static bool was_canceled(const PGresult *result)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    return state && strcmp(state, SQLSTATE_CANCELED) == 0;
}

/* Once the caller has been interrupted, only a shield lets it wait for the server's answer. */
static int await_result(Query *query)
{
    const int status = collect(query);
    if (status != CML_CANCELED && status != CML_TIMEOUT)
        return status;
    if (cml_shielded(cancel_within_limit, query) == CML_OK)
        return was_canceled(query->result) ? status : CML_OK;
    connection_close(query->connection);
    return status;
}

static int send_statement(Connection *connection, const char *sql, const char *const *parameters, int count)
{
    if (!PQsendQueryParams(connection->pg, sql, count, NULL, parameters, NULL, NULL, 0))
        return fail(connection);
    return flush(connection);
}

int connection_query(Connection *connection, const char *sql, const char *const *parameters, int count, PGresult **out)
{
    if (!connection->pg)
        return -ENOTCONN;
    /* This wait comes before anything is sent, so a caller that is already interrupted, or is not chosen, stops
     * here. */
    CML_TRY(cml_sync(cml_always()));
    Query query = {.connection = connection};
    int status = send_statement(connection, sql, parameters, count);
    if (status == CML_OK)
        status = await_result(&query);
    if (status == CML_OK) {
        *out = query.result;
        return CML_OK;
    }
    PQclear(query.result);
    if (status == -EIO || PQtransactionStatus(connection->pg) == PQTRANS_ACTIVE)
        connection_close(connection);
    return status;
}
