/* Making sockets. */
#ifndef IO_SOCKET_H
#define IO_SOCKET_H

#include "io/address.h"
#include "reactor/descriptor.h"

/* Returns a non-blocking socket of the type, for the address's family; or -errno. */
int cml_socket_for(const cml_address *address, int type);

/* Gives the library's options to a TCP connection that was made elsewhere. Keep-alive that is on keeps its times. */
void cml_tcp_adopt_options(int fd);

/* Whether a socket that has connected to the address is its own peer. That happens when nobody is bound to a local
 * port, and the kernel picks that very port as the source. */
bool cml_socket_meets_itself(int fd, const cml_address *address);

/* Whether an error says only that this machine cannot use such an address, so that another may do better. */
INLINE bool is_unusable_address(int status)
{
    return status == -EAFNOSUPPORT || status == -EADDRNOTAVAIL || status == -ENETUNREACH;
}

#endif
