/* A pool is a channel of idle connections. Taking a connection is a receive, so it can join any choice, and takes
 * nothing unless chosen. */
#ifndef POOL_H
#define POOL_H

#include "connection.h"

typedef cml_chan(Connection) Pool;

/* Returns a pool of closed connections that the current custodian owns, or NULL. The settings must outlive the pool. */
Pool pool_new(const char *settings, int size);

/* Ready with an idle connection. The taker calls connection_open before using the connection, and always gives it
 * back. */
cml_event on_connection(Pool pool, Connection *out);

/* This is not a wait, so a canceled thread can still give its connection back. */
void pool_give_back(Pool pool, Connection *connection);

#endif
