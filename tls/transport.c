/* TLS as a stream's transport. OpenSSL reaches the descriptor through a Wire. */
#include <openssl/err.h>
#include <string.h>

#include "base/sanitizer.h"
#include "info.h"
#include "resumption.h"
#include "side.h"
#include "status.h"

/* Returns the status for a call of OpenSSL that did not succeed, or CML_OK if the call is to be repeated. */
static int explain(Connection *connection, int result)
{
    Wire *wire = &connection->wire;
    if (SSL_get_error(connection->ssl, result) != SSL_ERROR_WANT_READ) {
        connection->failure = wire->failure != CML_OK ? wire->failure : cml_tls_connection_failure(connection->ssl);
        ERR_clear_error();
        (void)cml_tls_wire_flush(wire); /* sends the alert that tells the peer why, if the socket has room */
        return connection->failure;
    }
    if (wire->input_status == CML_TLS_TRUNCATED)
        connection->failure = CML_TLS_TRUNCATED;
    /* In a handshake the peer waits for the unsent bytes. Afterwards, a full socket must not stop the reader. */
    const int status = cml_tls_wire_flush(wire);
    return status == CML_OK || info_of(connection) ? wire->input_status : status;
}

/* OpenSSL allocates both of its buffers for any handshake message, a ticket included, and would keep each
 * until it is next used. Before version 3.0.14 it does not notice that a record is partly read. */
static void free_idle_buffers(SSL *ssl)
{
    if (!SSL_has_pending(ssl) && SSL_is_init_finished(ssl) && strcmp(SSL_rstate_string(ssl), "RH") == 0)
        (void)SSL_free_buffers(ssl);
}

/* OpenSSL keeps a random generator for each OS thread. ThreadSanitizer must be told that the green threads which share
 * a generator take turns, or it reports a race. */
static int exchange_handshake_messages(Connection *connection)
{
    static _Thread_local char generator;
    race_acquire(&generator);
    if (SSL_in_before(connection->ssl))
        cml_tls_resumption_begin(connection);
    int status = CML_OK;
    for (int result; status == CML_OK && (result = SSL_do_handshake(connection->ssl)) != 1;)
        status = explain(connection, result);
    race_release(&generator);
    return status;
}

static int shake_hands(Connection *connection)
{
    CML_TRY(exchange_handshake_messages(connection));
    CML_TRY(cml_tls_wire_flush(&connection->wire));
    cml_tls_info *info = NULL;
    const int status = cml_tls_info_new(&info, connection);
    ERR_clear_error();
    store_release(&connection->info, info); /* pairs with info_of */
    free_idle_buffers(connection->ssl);
    return status;
}

/* Every call of the transport starts here. */
static int establish(Connection *connection)
{
    CML_TRY(connection->failure);
    if (ERR_peek_error() != 0) /* much cheaper than clearing an empty queue */
        ERR_clear_error();
    if (info_of(connection))
        return CML_OK;
    const int status = shake_hands(connection);
    if (connection->failure != CML_OK)
        cml_tls_resumption_give_up(connection);
    return status;
}

static ssize_t read_record(Connection *connection, void *buffer, size_t size)
{
    size_t count = 0;
    while (!SSL_read_ex(connection->ssl, buffer, size, &count)) {
        if (SSL_get_error(connection->ssl, 0) == SSL_ERROR_ZERO_RETURN)
            return 0;
        CML_TRY(explain(connection, 0));
    }
    return (ssize_t)count;
}

static ssize_t read_plaintext(void *state, void *buffer, size_t size)
{
    Connection *connection = state;
    CML_TRY(establish(connection));
    const ssize_t result = read_record(connection, buffer, size);
    free_idle_buffers(connection->ssl);
    return result;
}

static int flush(void *state)
{
    Connection *connection = state;
    CML_TRY(establish(connection));
    return cml_tls_wire_flush(&connection->wire);
}

static bool has_ended_output(const Connection *connection)
{
    return SSL_get_shutdown(connection->ssl) & SSL_SENT_SHUTDOWN;
}

/* Writes the session ticket, if one is due. The ticket shares a system call with the output that follows. */
static int send_ticket(Connection *connection)
{
    if (!cml_tls_resumption_queue_ticket(connection))
        return CML_OK;
    connection->wire.is_gathering = true;
    CML_TRY(exchange_handshake_messages(connection));
    free_idle_buffers(connection->ssl);
    return CML_OK;
}

/* Writes one record, which the wire may hold until a flush. */
static ssize_t write_plaintext(void *state, const void *buffer, size_t size)
{
    Connection *connection = state;
    CML_TRY(establish(connection));
    CML_TRY(cml_tls_wire_make_room(&connection->wire));
    if (has_ended_output(connection))
        return -EPIPE;
    CML_TRY(send_ticket(connection));
    size_t count = 0;
    while (!SSL_write_ex(connection->ssl, buffer, size, &count))
        CML_TRY(explain(connection, 0));
    return (ssize_t)count;
}

static int send_close_notify(Connection *connection)
{
    CML_TRY(send_ticket(connection));
    for (int result; (result = SSL_shutdown(connection->ssl)) < 0;)
        CML_TRY(explain(connection, result));
    return CML_OK;
}

/* A second SSL_shutdown would read, and discard input that the reader has not yet received. */
static int end_output(void *state)
{
    Connection *connection = state;
    CML_TRY(flush(connection));
    if (!has_ended_output(connection))
        CML_TRY(send_close_notify(connection));
    return cml_tls_wire_flush(&connection->wire);
}

static void release(void *state)
{
    cml_tls_connection_free(state);
}

static const cml_transport transport = {
    .read = read_plaintext,
    .write = write_plaintext,
    .flush = flush,
    .shutdown = end_output,
    .release = release,
};

int cml_tls_open(cml_stream **out, const cml_tls *tls, cml_io *io, const char *host)
{
    if (!tls)
        return -EINVAL;
    Connection *connection = NULL;
    CML_TRY(cml_tls_connection_new(&connection, tls, io, host));
    return cml_stream_open_with(out, io, &transport, connection);
}

int cml_tls_connect(cml_stream **out, const cml_tls *tls, const char *host, uint16_t port)
{
    if (!out || !tls || cml_tls_is_server(tls))
        return -EINVAL;
    cml_io *socket = NULL;
    CML_TRY(cml_tcp_connect(&socket, host, port));
    cml_stream *stream = NULL;
    int status = cml_tls_open(&stream, tls, socket, host);
    cml_release(socket);
    if (status == CML_OK)
        status = cml_stream_flush(stream);
    if (status == CML_OK)
        *out = stream;
    else
        cml_release(stream);
    return status;
}

int cml_tls_handshake(cml_stream *stream, const cml_tls_info **info)
{
    Connection *connection = cml_transport_state(stream, &transport);
    if (!connection)
        return -EINVAL;
    if (!info_of(connection))
        CML_TRY(cml_stream_flush(stream));
    if (info)
        *info = info_of(connection);
    return CML_OK;
}

SSL *cml_tls_stream_openssl(cml_stream *stream)
{
    Connection *connection = cml_transport_state(stream, &transport);
    if (!connection)
        return NULL;
    if (!info_of(connection))
        connection->may_resume = false;
    return connection->ssl;
}
