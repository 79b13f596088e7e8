/* The connected clients. */
#ifndef CLIENTS_H
#define CLIENTS_H

#include "../server/server.h"
#include "text.h"

typedef struct {
    Item item;
    /* These are constant, and any thread may read them. */
    int64_t id;
    const Connection *connection;
    cml_stream *stream;
    const char *name; /* from the client's certificate, or "" */

    Table subscriptions;      /* the client's own thread alone uses this */
    cml_chan(Text *) mailbox; /* published messages, ready to be written; NULL until the first subscription */
    atomic_size_t backlog;    /* the bytes in the mailbox */
} Client;

/* Call it once, in the run that serves the clients. */
int clients_start(void);

/* Returns NULL without memory. The client borrows all three arguments until client_remove. */
Client *client_add(const Connection *connection, cml_stream *stream, const char *name);
void client_remove(Client *client);

size_t clients_count(void);

/* Returns a line for each client, or NULL without memory. The caller frees the text. */
char *clients_list(void);

/* The clients to disconnect. A zeroed field matches every client. */
typedef struct {
    int64_t id;
    Span address;
    const Client *spared;
} Filter;

/* Closes the streams of the clients that match, and returns their number. */
int clients_kill(Filter filter);

#endif
