/* Finds a server's identities by the host name that a client asks for (SNI). */
#ifndef TLS_HOST_INDEX_H
#define TLS_HOST_INDEX_H

#include "identity.h"

typedef struct {
    char *name; /* folded; a wildcard keeps its "*." */
    const Identity *identity;
} HostEntry;

/* A zeroed index is empty. The identities must lie in one array, whose order breaks ties. */
typedef struct {
    HostEntry *entries;
    size_t count, capacity;
} HostIndex;

/* Adds the certificate's DNS alternative names, or its common name if it has none. Returns the count of names that were
 * added, or a status. */
int cml_tls_host_index_add(HostIndex *index, const Identity *identity);

/* Must be called after the last addition. */
void cml_tls_host_index_sort(HostIndex *index);

/* Gives the connection the identities that match its server name, if there are any. An exact match outranks a wildcard,
 * and for each type of key the earliest identity wins. Returns false if memory has run out. */
bool cml_tls_host_index_choose(const HostIndex *index, SSL *ssl, bool is_customized);

void cml_tls_host_index_clear(HostIndex *index);

#endif
