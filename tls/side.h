/* A side: the object from which a client's or a server's connections are made. */
#ifndef TLS_SIDE_H
#define TLS_SIDE_H

#include "config.h"

bool cml_tls_is_server(const cml_tls *tls);

/* Returns the config for a new connection. The caller releases it. */
Config *cml_tls_current_config(const cml_tls *tls);

#endif
