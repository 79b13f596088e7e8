/* The lookup of a host. getaddrinfo cannot be stopped, so a thread of its own waits for it on the pool, and whoever
 * asked is free to leave. */
#ifndef IO_LOOKUP_H
#define IO_LOOKUP_H

#include "reactor/readiness.h"

typedef struct {
    Object object;
    Gate *gate;            /* opened at the end, if not NULL */
    cml_ivar(bool) ended;  /* for those who wait */
    atomic_bool has_ended; /* its release publishes the next two */
    int result;            /* the count of addresses, or a status */
    cml_address addresses[CML_MOST_ADDRESSES];
    uint16_t port;
    char host[];
} Lookup;

/* Starts one, which the caller releases. It has ended at once unless the host is a name. Never waits. */
int cml_lookup_start(Lookup **out, const char *host, uint16_t port, Gate *gate);

/* As cml_lookup, but as guard work, and with no wait at all unless the host is a name. */
int cml_lookup_aside(const char *host, uint16_t port, cml_address addresses[static CML_MOST_ADDRESSES]);

INLINE bool lookup_has_ended(const Lookup *lookup)
{
    const bool has_ended = load_acquire(&lookup->has_ended);
    if (has_ended)
        race_acquire(lookup);
    return has_ended;
}

#endif
