/* TLS as a stream's transport. OpenSSL reaches the descriptor through a Wire. */
#include <openssl/err.h>
#include <stdlib.h>

#include "side.h"
#include "status.h"
#include "wire.h"

/* The stream makes one call at a time, so nothing here needs a lock. */
typedef struct {
    SSL *ssl;
    Wire wire;
    bool is_established; /* the handshake is done, and all of it sent */
    int failure;         /* once set, OpenSSL allows no more calls */
} Connection;

/* Returns the status for a call of OpenSSL that did not succeed, or CML_OK if the call is to be made again. */
static int explain(Connection *connection, int result)
{
    Wire *wire = &connection->wire;
    if (SSL_get_error(connection->ssl, result) != SSL_ERROR_WANT_READ) {
        connection->failure = wire->failure != CML_OK ? wire->failure : cml_tls_connection_failure(connection->ssl);
        ERR_clear_error();
        (void)cml_tls_wire_flush(wire); /* the alert that tells the peer why, if the socket takes it */
        return connection->failure;
    }
    if (wire->input_status == CML_TLS_TRUNCATED)
        connection->failure = CML_TLS_TRUNCATED;
    /* In a handshake the peer waits for what is unsent. Afterwards, a full socket must not stop the reader. */
    const int status = cml_tls_wire_flush(wire);
    return status == CML_OK || connection->is_established ? wire->input_status : status;
}

/* Every call of the transport starts here. */
static int establish(Connection *connection)
{
    CML_TRY(connection->failure);
    if (ERR_peek_error() != 0) /* much cheaper than clearing an empty queue */
        ERR_clear_error();
    if (connection->is_established)
        return CML_OK;
    for (int result; (result = SSL_do_handshake(connection->ssl)) != 1;)
        CML_TRY(explain(connection, result));
    CML_TRY(cml_tls_wire_flush(&connection->wire));
    connection->is_established = true;
    (void)SSL_free_buffers(connection->ssl); /* refuses if the buffers hold input */
    return CML_OK;
}

static ssize_t read_plaintext(void *state, void *buffer, size_t size)
{
    Connection *connection = state;
    CML_TRY(establish(connection));
    size_t count = 0;
    while (!SSL_read_ex(connection->ssl, buffer, size, &count)) {
        if (SSL_get_error(connection->ssl, 0) == SSL_ERROR_ZERO_RETURN)
            return 0;
        CML_TRY(explain(connection, 0));
    }
    return (ssize_t)count;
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

/* Writes one record, which the wire may hold until a flush. */
static ssize_t write_plaintext(void *state, const void *buffer, size_t size)
{
    Connection *connection = state;
    CML_TRY(establish(connection));
    CML_TRY(cml_tls_wire_make_room(&connection->wire));
    if (has_ended_output(connection))
        return -EPIPE;
    size_t count = 0;
    while (!SSL_write_ex(connection->ssl, buffer, size, &count))
        CML_TRY(explain(connection, 0));
    return (ssize_t)count;
}

/* A second SSL_shutdown would read, and discard what the reader has yet to get. */
static int end_output(void *state)
{
    Connection *connection = state;
    CML_TRY(flush(connection));
    if (!has_ended_output(connection))
        for (int result; (result = SSL_shutdown(connection->ssl)) < 0;)
            CML_TRY(explain(connection, result));
    return cml_tls_wire_flush(&connection->wire);
}

static void release(void *state)
{
    Connection *connection = state;
    SSL_free(connection->ssl);
    cml_tls_wire_clear(&connection->wire);
    free(connection);
}

static const cml_transport transport = {
    .read = read_plaintext,
    .write = write_plaintext,
    .flush = flush,
    .shutdown = end_output,
    .release = release,
};

static int prepare(Connection *connection, const cml_tls *tls, const char *host)
{
    CML_TRY(cml_tls_make_ssl(&connection->ssl, tls, host));
    BIO *bio = cml_tls_wire_bio(&connection->wire);
    if (!bio)
        return -ENOMEM;
    SSL_set_bio(connection->ssl, bio, bio);
    return CML_OK;
}

int cml_tls_open(cml_stream **out, const cml_tls *tls, cml_io *io, const char *host)
{
    if (!tls)
        return -EINVAL;
    Connection *connection = malloc(sizeof *connection);
    if (!connection)
        return -ENOMEM;
    *connection = (Connection){.wire.io = io};
    const int status = prepare(connection, tls, host);
    ERR_clear_error();
    if (status == CML_OK)
        return cml_stream_open_with(out, io, &transport, connection);
    release(connection);
    return status;
}

int cml_tls_connect(cml_stream **out, const cml_tls *tls, const char *host, uint16_t port)
{
    if (!out || !tls || side_of(tls)->is_server)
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
