#include "clients.h"

#include <inttypes.h>
#include <stdio.h>

#include "lock.h"

static cml_mutex *mutex; /* covers the next two */
static Table clients;
static int64_t last_id;

int clients_start(void)
{
    mutex = cml_own(cml_mutex_new());
    return mutex ? CML_OK : -ENOMEM;
}

Client *client_add(const Connection *connection, cml_stream *stream, const char *name)
{
    lock(mutex);
    CML_DEFER_UNLOCK(mutex);
    last_id++;
    Client *client = table_ensure(&clients, key_of((Span){(const char *)&last_id, sizeof last_id}), sizeof *client);
    if (client)
        *client = (Client){client->item, last_id, connection, stream, .name = name};
    return client;
}

void client_remove(Client *client)
{
    lock(mutex);
    CML_DEFER_UNLOCK(mutex);
    table_remove(&clients, client);
}

size_t clients_count(void)
{
    lock(mutex);
    CML_DEFER_UNLOCK(mutex);
    return clients.count;
}

/* A name may hold spaces, and so comes last. */
static bool describe(void *item, void *file)
{
    const Client *client = item;
    fprintf(file, "id=%" PRId64 " addr=%s user=%s\n", client->id, client->connection->peer, client->name);
    return true;
}

char *clients_list(void)
{
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    if (!file)
        return NULL;
    lock(mutex);
    table_filter(&clients, describe, file);
    cml_mutex_unlock(mutex);
    const bool has_failed = ferror(file);
    if (fclose(file) == 0 && !has_failed)
        return text;
    free(text);
    return NULL;
}

typedef struct {
    Filter filter;
    int count;
} Purge;

/* Closing a stream ends whatever wait its thread is in, and the thread then cleans up after itself. */
static bool kill_if_matching(void *item, void *arg)
{
    const Client *client = item;
    Purge *purge = arg;
    const Span address = purge->filter.address;
    const char *peer = client->connection->peer;
    if (client != purge->filter.spared && (purge->filter.id == 0 || purge->filter.id == client->id) &&
        (!address.bytes || (address.size == strlen(peer) && memcmp(address.bytes, peer, address.size) == 0)))
        purge->count += cml_close(client->stream) != CML_CLOSED;
    return true;
}

int clients_kill(Filter filter)
{
    Purge purge = {filter, 0};
    lock(mutex);
    CML_DEFER_UNLOCK(mutex);
    table_filter(&clients, kill_if_matching, &purge);
    return purge.count;
}
