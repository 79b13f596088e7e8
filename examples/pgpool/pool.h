/* A pool of connections is a channel of the idle ones. Taking one is a receive, so it can race anything else, and a
 * take that loses has taken nothing. */
#ifndef POOL_H
#define POOL_H

#include "connection.h"

typedef cml_chan(Connection) Pool;

/* A pool of closed connections, which the current custodian owns. The settings must last as long. NULL on failure. */
Pool pool_new(const char *settings, int size);

/* Ready with an idle connection. The taker calls connection_open before it uses that, and gives it back in any case. */
cml_event on_connection(Pool pool, Connection *out);

/* Not a wait, so a thread that has been canceled can still give back. */
void pool_give_back(Pool pool, Connection *connection);

#endif
