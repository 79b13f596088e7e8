#include "info.h"

#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

#include "names.h"

/* The verdict alone is not enough, since it is also X509_V_OK where nothing was checked. A resumed session keeps both
 * the certificate and the verdict. */
static X509 *verified_certificate(const Connection *connection)
{
    const SSL *ssl = connection->ssl;
    const bool is_verified = (SSL_get_verify_mode(ssl) & SSL_VERIFY_PEER) && has_examined_chain(connection) &&
                             SSL_get_verify_result(ssl) == X509_V_OK;
    return is_verified ? SSL_get0_peer_certificate(ssl) : NULL;
}

/* Copies the text and a NUL to *cursor, advances the cursor, and returns the copy. */
static const char *append(char **cursor, const void *text, size_t length)
{
    char *copy = *cursor;
    if (length > 0)
        memcpy(copy, text, length);
    copy[length] = '\0';
    *cursor += length + 1;
    return copy;
}

static cml_tls_info *describe(const SSL *ssl, X509 *certificate, const char *peer_name)
{
    char server_name[HOST_NAME_SIZE];
    cml_tls_server_name(server_name, ssl);
    const unsigned char *protocol = NULL;
    unsigned protocol_length = 0;
    SSL_get0_alpn_selected(ssl, &protocol, &protocol_length);
    if (!cml_tls_is_plain_text(protocol, protocol_length))
        protocol_length = 0;

    cml_tls_info *info = malloc(sizeof *info + strlen(peer_name) + 1 + strlen(server_name) + 1 + protocol_length + 1);
    if (!info)
        return NULL;
    char *cursor = (char *)(info + 1);
    info->peer_name = append(&cursor, peer_name, strlen(peer_name));
    info->server_name = append(&cursor, server_name, strlen(server_name));
    info->protocol = append(&cursor, protocol, protocol_length);
    info->peer_certificate = certificate;
    info->resumed = SSL_session_reused(ssl);
    if (certificate)
        X509_up_ref(certificate);
    return info;
}

/* The user may have changed the name that a client's SSL object expects, so the name is not taken for granted. */
static bool is_for_host(X509 *certificate, SSL *ssl, const char *host)
{
    enum { NOT_AN_ADDRESS = -2 };
    const int match = X509_check_ip_asc(certificate, host, 0);
    if (match != NOT_AN_ADDRESS)
        return match == 1;
    return X509_check_host(certificate, host, 0, X509_VERIFY_PARAM_get_hostflags(SSL_get0_param(ssl)), NULL) == 1;
}

int cml_tls_info_new(cml_tls_info **out, const Connection *connection)
{
    SSL *ssl = connection->ssl;
    X509 *certificate = verified_certificate(connection);
    char *holder = NULL;
    const char *peer_name = NULL;
    if (certificate && SSL_is_server(ssl)) {
        CML_TRY(cml_tls_holder_name(&holder, certificate));
        peer_name = holder;
    } else if (certificate && is_for_host(certificate, ssl, connection->host)) {
        peer_name = connection->host;
    }
    *out = describe(ssl, certificate, peer_name ? peer_name : "");
    OPENSSL_free(holder);
    return *out ? CML_OK : -ENOMEM;
}

void cml_tls_info_free(cml_tls_info *info)
{
    if (info)
        X509_free(info->peer_certificate);
    free(info);
}
