/* The library's view of a cml_address. */
#ifndef IO_ADDRESS_H
#define IO_ADDRESS_H

#include <cml.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/compiler.h"

typedef union __attribute__((may_alias)) {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
} SocketAddress;

_Static_assert(sizeof(((cml_address *)NULL)->storage) == sizeof(struct sockaddr_storage), "room for any address");

INLINE const SocketAddress *address_view(const cml_address *address)
{
    return (const SocketAddress *)address->storage;
}

INLINE SocketAddress *address_room(cml_address *address)
{
    return (SocketAddress *)address->storage;
}

INLINE int address_family(const cml_address *address)
{
    return address->size >= sizeof(sa_family_t) ? address_view(address)->any.sa_family : AF_UNSPEC;
}

INLINE bool address_is_ip(const cml_address *address)
{
    return address_family(address) == AF_INET || address_family(address) == AF_INET6;
}

/* Returns false unless the text is a plain IPv4 or IPv6 address. */
bool cml_address_parse(cml_address *out, const char *text, uint16_t port);

#endif
