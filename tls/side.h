/* A side: the settings from which its connections are made. */
#ifndef TLS_SIDE_H
#define TLS_SIDE_H

#include <cml/tls.h>
#include <openssl/ssl.h>

/* What a cml_tls points to. */
typedef struct {
    CML_OBJECT_HEADER;
    SSL_CTX *context;
    bool is_server;
} Side;

static inline const Side *side_of(const cml_tls *tls)
{
    return (const Side *)tls;
}

/* Makes a connection of this side, with no BIO yet. The host name is as for cml_tls_open. The caller frees the
 * connection. */
int cml_tls_make_ssl(SSL **out, const cml_tls *tls, const char *host_name);

#endif
