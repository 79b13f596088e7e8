#include "context.h"

#include <stdio.h>
#include <stdlib.h>

#include "resumption.h"

/* Keeps only the AEAD ciphers among the system's ciphers for TLS 1.2, which rules out CBC. TLS 1.3 has no others. */
static int keep_aead_ciphers(SSL_CTX *context)
{
    const STACK_OF(SSL_CIPHER) *ciphers = SSL_CTX_get_ciphers(context);
    char *names = NULL;
    size_t size = 0;
    FILE *list = open_memstream(&names, &size);
    if (!list)
        return -ENOMEM;
    for (int i = 0; i < sk_SSL_CIPHER_num(ciphers); i++) {
        const SSL_CIPHER *cipher = sk_SSL_CIPHER_value(ciphers, i);
        if (SSL_CIPHER_is_aead(cipher) && SSL_CIPHER_get_kx_nid(cipher) != NID_kx_any)
            (void)fprintf(list, "%s:", SSL_CIPHER_get_name(cipher));
    }
    const bool is_whole = !ferror(list);
    const int status = fclose(list) == 0 && is_whole ? CML_OK : -ENOMEM;
    if (status == CML_OK && !SSL_CTX_set_cipher_list(context, names))
        SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
    free(names);
    return status;
}

/* Acknowledging the name also makes OpenSSL keep it in the session, where a resumed TLS 1.2 connection finds it. */
static int choose_identity(SSL *ssl, int *alert, void *arg)
{
    (void)arg;
    const Connection *connection = connection_of(ssl);
    if (!connection)
        return SSL_TLSEXT_ERR_NOACK;
    if (SSL_session_reused(ssl) ||
        cml_tls_host_index_choose(&connection->config->hosts, ssl, connection->is_customized))
        return SSL_TLSEXT_ERR_OK;
    *alert = SSL_AD_INTERNAL_ERROR;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int choose_protocol(SSL *ssl, const unsigned char **name, unsigned char *name_length,
                           const unsigned char *offered, unsigned offered_length, void *arg)
{
    (void)arg;
    const Connection *connection = connection_of(ssl);
    if (!connection)
        return SSL_TLSEXT_ERR_NOACK;
    return cml_tls_protocols_select(&connection->config->protocols, name, name_length, offered, offered_length);
}

int cml_tls_context_new(SSL_CTX **out, bool is_server)
{
    SSL_CTX *context = *out = SSL_CTX_new(is_server ? TLS_server_method() : TLS_client_method());
    if (!context)
        return -ENOMEM;
    /* The system's configuration may ask for a later version. */
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Without renegotiation, a write never has to read. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1); /* one system call for a record, instead of two */
    cml_tls_resumption_set_up(context, is_server);
    if (is_server) {
        SSL_CTX_set_tlsext_servername_callback(context, choose_identity);
        SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    }
    return keep_aead_ciphers(context);
}
