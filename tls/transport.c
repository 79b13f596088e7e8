/* TLS as a stream's transport.
 *
 * OpenSSL never sees the descriptor: it works on a pair of buffers, which this file fills and empties. After an
 * SSL_write that could not finish, OpenSSL allows no other call than the same one again, which would hold up the
 * reader. So a write begins only when the outgoing buffer is empty, where a whole record always fits. */
#include <openssl/err.h>
#include <stdlib.h>

#include "side.h"
#include "status.h"

enum { BUFFER_SIZE = SSL3_RT_MAX_PACKET_SIZE + 512 }; /* a record, and a key update ahead of it */

/* The stream makes one call at a time, so nothing here needs a lock. */
typedef struct {
    SSL *ssl;
    BIO *wire;           /* our end of the buffers */
    cml_io *io;          /* borrowed from the stream */
    bool is_established; /* the handshake is done, and all of it sent */
    int failure;         /* once set, OpenSSL allows no more calls */
} Connection;

/* Gives CML_OK once the outgoing buffer is empty. */
static int send_records(Connection *connection)
{
    char *bytes = NULL;
    for (int size; (size = BIO_nread0(connection->wire, &bytes)) > 0;) {
        const ssize_t sent = cml_transport_write(connection->io, bytes, (size_t)size);
        CML_TRY(sent);
        BIO_nread(connection->wire, &bytes, (int)sent);
    }
    return CML_OK;
}

/* OpenSSL has asked for input, so the incoming buffer is empty. */
static int receive_records(Connection *connection)
{
    char *room = NULL;
    const int size = BIO_nwrite0(connection->wire, &room);
    const ssize_t received = cml_transport_read(connection->io, room, (size_t)size);
    CML_TRY(received);
    if (received == 0)
        return connection->failure = CML_TLS_TRUNCATED;
    BIO_nwrite(connection->wire, &room, (int)received);
    return CML_OK;
}

/* Follows a call of OpenSSL that did not succeed. Gives CML_OK if that is to be made again. */
static int serve(Connection *connection, int result)
{
    const int error = SSL_get_error(connection->ssl, result);
    if (error == SSL_ERROR_WANT_WRITE)
        return send_records(connection);
    if (error == SSL_ERROR_WANT_READ) {
        /* In a handshake the peer waits for what is unsent. Afterwards, a full socket must not stop the reader. */
        const int status = send_records(connection);
        return status == CML_OK || connection->is_established ? receive_records(connection) : status;
    }
    connection->failure = cml_tls_connection_failure(connection->ssl);
    ERR_clear_error();
    (void)send_records(connection); /* the alert that tells the peer why, if the socket takes it */
    return connection->failure;
}

/* Every call of the transport starts here. */
static int establish(Connection *connection)
{
    CML_TRY(connection->failure);
    ERR_clear_error();
    if (connection->is_established)
        return CML_OK;
    for (int result; (result = SSL_do_handshake(connection->ssl)) != 1;)
        CML_TRY(serve(connection, result));
    CML_TRY(send_records(connection));
    connection->is_established = true;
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
        CML_TRY(serve(connection, 0));
    }
    return (ssize_t)count;
}

static int flush(void *state)
{
    CML_TRY(establish(state));
    return send_records(state);
}

static bool has_ended_output(const Connection *connection)
{
    return SSL_get_shutdown(connection->ssl) & SSL_SENT_SHUTDOWN;
}

/* The record stays in the buffer until the next write or flush. */
static ssize_t write_plaintext(void *state, const void *buffer, size_t size)
{
    Connection *connection = state;
    CML_TRY(flush(connection));
    if (has_ended_output(connection))
        return -EPIPE;
    size_t count = 0;
    while (!SSL_write_ex(connection->ssl, buffer, size, &count))
        CML_TRY(serve(connection, 0));
    return (ssize_t)count;
}

/* A second SSL_shutdown would read, and discard what the reader has yet to get. */
static int end_output(void *state)
{
    Connection *connection = state;
    CML_TRY(flush(connection));
    if (!has_ended_output(connection))
        for (int result; (result = SSL_shutdown(connection->ssl)) < 0;)
            CML_TRY(serve(connection, result));
    return send_records(connection);
}

static void release(void *state)
{
    Connection *connection = state;
    SSL_free(connection->ssl);
    BIO_free(connection->wire);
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
    BIO *inner = NULL;
    if (!BIO_new_bio_pair(&inner, BUFFER_SIZE, &connection->wire, BUFFER_SIZE))
        return -ENOMEM;
    SSL_set_bio(connection->ssl, inner, inner);
    return CML_OK;
}

int cml_tls_open(cml_stream **out, const cml_tls *tls, cml_io *io, const char *host)
{
    if (!tls)
        return -EINVAL;
    Connection *connection = malloc(sizeof *connection);
    if (!connection)
        return -ENOMEM;
    *connection = (Connection){.io = io};
    const int status = prepare(connection, tls, host);
    ERR_clear_error();
    if (status == CML_OK)
        return cml_stream_open_with(out, io, &transport, connection);
    release(connection);
    return status;
}

int cml_tls_connect(cml_stream **out, const cml_tls *tls, const char *host, uint16_t port)
{
    if (!out || !tls || tls->is_server)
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
