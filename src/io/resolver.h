/* The process's calls of getaddrinfo. Such a call cannot be stopped, so a straggler makes it, and whoever asked is free
 * to leave. */
#ifndef IO_RESOLVER_H
#define IO_RESOLVER_H

#include "io/lookup.h"

/* Has the host name resolved, and the lookup concluded with the answer. Returns CML_OK, or -errno if there is no memory
 * or no OS thread can be made. Never waits. */
int cml_resolver_ask(Lookup *lookup, const char *host_name);

/* Takes a lookup back, whether or not it has ended. The resolver does not touch the lookup or its gate afterwards. */
void cml_resolver_leave(Lookup *lookup);

#endif
