/* TLS on loopback, with both ends in this process. */
#include "parts.h"

#include "../../common/tls_workloads.h"

#include <cml/tls.h>
#include <openssl/ssl.h>

/* Written before any client starts. */
static cml_tls *server_side, *client_side;
static uint16_t server_port;

static int send_chunks(void *arg)
{
    static char chunk[CHUNK_BYTES];
    cml_io *connection = arg;
    cml_stream *stream = NULL;
    int64_t chunks = 0;
    must(cml_tls_open(&stream, server_side, connection, NULL));
    check(cml_read_exactly(stream, &chunks, sizeof chunks), sizeof chunks);
    must(cml_stream_write_all(stream, chunk, 1, NULL));
    for (int64_t i = 0; i < chunks; i++)
        must(cml_stream_write_all(stream, chunk, sizeof chunk, NULL));
    must(cml_stream_flush(stream));
    check(cml_stream_read(stream, &chunks, sizeof chunks) > 0, false);
    cml_release(stream);
    cml_release(connection);
    return CML_OK;
}

static void tls_start(const char *pem_path)
{
    must(cml_tls_new(&server_side, &(cml_tls_options){.server = true, .certificate = pem_path, .no_resumption = true}));
    must(cml_tls_new(&client_side, &(cml_tls_options){.trusted = pem_path, .no_resumption = true}));
    check(SSL_CTX_set1_groups_list(cml_tls_openssl(server_side), TLS_GROUP), 1);
    check(SSL_CTX_set1_groups_list(cml_tls_openssl(client_side), TLS_GROUP), 1);
    server_port = serve_with(send_chunks);
}

static void tls_fetch(int64_t chunks)
{
    static char discarded[CHUNK_BYTES]; /* never read, so the clients may share the buffer */
    cml_stream *stream = NULL;
    must(cml_tls_connect(&stream, client_side, "127.0.0.1", server_port));
    must(cml_stream_write_all(stream, &chunks, sizeof chunks, NULL));
    must(cml_stream_flush(stream));
    for (int64_t left = chunks * CHUNK_BYTES + 1; left > 0;) {
        const ssize_t got = cml_stream_read(stream, discarded, sizeof discarded);
        check(got > 0, true);
        left -= got;
    }
    reset_on_close(cml_io_fd(cml_stream_io(stream)));
    cml_release(stream);
}

const struct family tls_families[] = {{"tlshandshake", 0, handshakes}, {"tlsbulk", 0, bulk_transfer}, {0}};
