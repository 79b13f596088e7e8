#ifndef SESSION_H
#define SESSION_H

#include "../server/server.h"

/* Serves one client until it leaves. `tls` is the cml_tls of the server's second port, if there is such a port. */
int serve_client(const Connection *connection, const void *tls);

#endif
