/* Making sockets. */
#ifndef IO_SOCKET_H
#define IO_SOCKET_H

#include "io/address.h"
#include "reactor/descriptor.h"

/* A non-blocking socket of the type, for the address's family; or -errno. */
int cml_socket_for(const cml_address *address, int type);

/* Whether an error says only that this machine cannot use such an address, so that another may do better. */
INLINE bool is_unusable_address(int status)
{
    return status == -EAFNOSUPPORT || status == -EADDRNOTAVAIL || status == -ENETUNREACH;
}

#endif
