/* One thread's lookup of a host name's addresses. */
#ifndef IO_LOOKUP_H
#define IO_LOOKUP_H

#include "reactor/readiness.h"

typedef struct {
    Object object;
    Gate *gate; /* opened when the resolver answers; constant, as are the next two */
    uint16_t port;
    bool needs_resolver; /* the host name is not a numeric address */
    List link;           /* among its query's lookups; see resolver.c */
    struct Query *query; /* NULL unless the lookup awaits the resolver's answer */
    atomic_bool
        has_ended; /* its release publishes the next two fields, and pairs with the acquire in lookup_has_ended */
    int result;    /* the count of addresses, or a status */
    cml_address addresses[CML_MOST_ADDRESSES];
} Lookup;

/* Starts a lookup, which the caller releases before it frees the gate. The lookup of a numeric address has ended at
 * once. Never waits. */
int cml_lookup_start(Lookup **out, const char *host_name, uint16_t port, Gate *gate);

/* As cml_lookup, but as guard work, and with no wait at all for a numeric address. */
int cml_lookup_aside(const char *host_name, uint16_t port, cml_address addresses[static CML_MOST_ADDRESSES]);

INLINE void lookup_conclude(Lookup *lookup, int result)
{
    lookup->result = result;
    race_release(lookup);
    store_release(&lookup->has_ended, true);
}

INLINE bool lookup_has_ended(const Lookup *lookup)
{
    const bool has_ended = load_acquire(&lookup->has_ended);
    if (has_ended)
        race_acquire(lookup);
    return has_ended;
}

#endif
