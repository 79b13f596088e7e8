#include "connection.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

#include "info.h"
#include "names.h"
#include "side.h"

static int expect_host(SSL *ssl, char *host)
{
    /* An address is not sent as the server's name (RFC 6066, section 3). */
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host))
        return CML_OK;
    /* The user's flags stay. The common name counts only if those flags ask for it (RFC 9525). */
    const unsigned flags = X509_VERIFY_PARAM_get_hostflags(SSL_get0_param(ssl)) | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS;
    SSL_set_hostflags(ssl, flags & X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT ? flags
                                                                        : flags | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    return SSL_set1_host(ssl, host) && SSL_set_tlsext_host_name(ssl, host) ? CML_OK : -ENOMEM;
}

static int prepare(Connection *connection, const cml_tls *tls)
{
    SSL *ssl = connection->ssl = cml_tls_ssl_new(tls);
    BIO *bio = ssl ? cml_tls_wire_bio(&connection->wire) : NULL;
    if (!bio)
        return -ENOMEM;
    SSL_set_bio(ssl, bio, bio);
    if (cml_tls_is_server(tls)) {
        SSL_set_accept_state(ssl);
    } else {
        cml_address server;
        if (cml_peer_address(connection->wire.io, &server) == CML_OK)
            connection->port = cml_address_port(&server);
        SSL_set_connect_state(ssl);
        CML_TRY(expect_host(ssl, connection->host));
    }
    return cml_tls_config_apply(connection->config, ssl, connection->is_customized);
}

int cml_tls_connection_new(Connection **out, const cml_tls *tls, cml_io *io, const char *host)
{
    if (cml_tls_is_server(tls) != (host == NULL))
        return -EINVAL;
    /* To OpenSSL an empty name means any name, and a name that starts with a dot means any subdomain. */
    char folded[HOST_NAME_SIZE] = "";
    if (host && (!cml_tls_fold_host_name(folded, host, strlen(host)) || host[0] == '.' ||
                 !cml_tls_is_plain_text((const unsigned char *)host, strlen(host))))
        return -EINVAL;
    const size_t host_size = strlen(folded) + 1;
    Connection *connection = malloc(sizeof *connection + host_size);
    if (!connection)
        return -ENOMEM;
    Config *config = cml_tls_current_config(tls);
    const bool is_customized = cml_tls_is_customized(tls);
    *connection = (Connection){
        .wire.io = io,
        .config = config,
        .is_customized = is_customized,
        /* A resumed handshake would skip any checks that the user has added. */
        .may_resume = config->resumes && (!is_customized || config->keeps_resumption),
    };
    memcpy(connection->host, folded, host_size);
    const int status = prepare(connection, tls);
    ERR_clear_error();
    if (status == CML_OK)
        *out = connection;
    else
        cml_tls_connection_free(connection);
    return status;
}

void cml_tls_connection_free(Connection *connection)
{
    /* Otherwise OpenSSL would void the session of a connection that ends without close_notify, as most do. A fatal
     * alert has voided the session already. */
    if (connection->ssl)
        SSL_set_shutdown(connection->ssl, SSL_SENT_SHUTDOWN);
    SSL_free(connection->ssl);
    cml_tls_info_free(info_of(connection));
    cml_tls_config_release(connection->config);
    cml_tls_wire_clear(&connection->wire);
    free(connection);
}
