/* The results of a handshake. They are copied out of the SSL object, which a reader may change at any time. */
#ifndef TLS_INFO_H
#define TLS_INFO_H

#include "connection.h"

/* Describes a complete handshake. Returns a status. */
int cml_tls_info_new(cml_tls_info **out, const Connection *connection);

/* Ignores NULL. */
void cml_tls_info_free(cml_tls_info *info);

#endif
