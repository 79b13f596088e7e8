/* A side's SSL_CTX: the versions, ciphers, modes and callbacks that no reload changes. */
#ifndef TLS_CONTEXT_H
#define TLS_CONTEXT_H

#include <openssl/ssl.h>
#include <stdbool.h>

/* Returns a status. The caller frees the context even after a failure. */
int cml_tls_context_new(SSL_CTX **out, bool is_server);

#endif
