/* A PostgreSQL connection whose calls block only their thread, and obey cancellation and time limits. One thread at a
 * time may use a connection. */
#ifndef CONNECTION_H
#define CONNECTION_H

#include <cml.h>
#include <libpq-fe.h>

typedef struct {
    const char *settings; /* a libpq connection string */
    PGconn *pg;           /* NULL while closed */
    cml_borrowed *socket; /* pg's socket; NULL until connected */
    char error[256];      /* libpq's message for the latest -EIO */
} Connection;

/* Connects, unless already connected to a server that has not hung up. Returns -EIO on failure. */
int connection_open(Connection *connection);

/* Disconnects. The server rolls back any unfinished transaction. Never waits. */
void connection_close(Connection *connection);

/* Runs one statement, with its parameters $1, $2, ... as text. After CML_OK the caller clears *out, which may report an
 * error in the statement. -EIO means that the connection has failed and is closed, and that the outcome is unknown.
 *
 * If the caller is canceled or out of time, the statement is canceled on the server. A statement that finishes first
 * still returns its result. If the server confirms neither within two seconds, the connection is closed. */
int connection_query(Connection *connection, const char *sql, const char *const *parameters, int count, PGresult **out);

#endif
