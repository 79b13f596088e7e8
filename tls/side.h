/* A side: the object from which a client's or a server's connections are made. */
#ifndef TLS_SIDE_H
#define TLS_SIDE_H

#include "config.h"

bool cml_tls_is_server(const cml_tls *tls);

/* Returns whether the user has called cml_tls_openssl. */
bool cml_tls_is_customized(const cml_tls *tls);

/* Returns a new SSL object of the side's context, or NULL without memory. */
SSL *cml_tls_ssl_new(const cml_tls *tls);

/* Returns the config for a new connection. The caller releases it. */
Config *cml_tls_current_config(const cml_tls *tls);

#endif
