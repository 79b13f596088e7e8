/* The results of a handshake. They are copied out of the SSL object, which a reader may change at any time. */
#ifndef TLS_INFO_H
#define TLS_INFO_H

#include <cml/tls.h>
#include <openssl/ssl.h>

/* Describes a complete handshake. `host` is the name that a client has asked for. Returns a
 * status. */
int cml_tls_info_new(cml_tls_info **out, SSL *ssl, const char *host);

/* Ignores NULL. */
void cml_tls_info_free(cml_tls_info *info);

#endif
