/* A PostgreSQL connection whose calls are waits: they block only their thread, and heed cancellation and time limits.
 * One thread at a time may use it. */
#ifndef CONNECTION_H
#define CONNECTION_H

#include <cml.h>
#include <libpq-fe.h>

typedef struct {
    const char *settings; /* a connection string of libpq's */
    PGconn *pg;           /* NULL while closed */
    cml_borrowed *socket; /* pg's; NULL until it has connected */
    char error[256];      /* libpq's words for the latest -EIO */
} Connection;

/* Connects, unless it is connected and the server has not hung up meanwhile. Gives -EIO if that fails. */
int connection_open(Connection *connection);

/* The server rolls back whatever is unfinished. Never waits. */
void connection_close(Connection *connection);

/* Runs one statement, with its parameters $1, $2, ... as text. After CML_OK the caller clears *out, which may tell of
 * an error in the statement. -EIO means that the connection has failed and is closed, and that the outcome is unknown.
 *
 * If the wait is canceled or runs out of time, so is the statement on the server. One that finishes first still gives
 * its result. Where the server confirms neither within two seconds, the connection is closed. */
int connection_query(Connection *connection, const char *sql, const char *const *parameters, int count, PGresult **out);

#endif
