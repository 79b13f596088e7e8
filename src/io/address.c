#include "io/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)
#define PATH_ROOM (sizeof(struct sockaddr_un) - PATH_OFFSET)

bool cml_address_parse(cml_address *out, const char *text, uint16_t port)
{
    *out = (cml_address){0};
    SocketAddress *address = address_room(out);
    if (inet_pton(AF_INET, text, &address->v4.sin_addr) == 1) {
        address->v4.sin_family = AF_INET;
        address->v4.sin_port = htons(port);
        out->size = sizeof address->v4;
    } else if (inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1) {
        address->v6.sin6_family = AF_INET6;
        address->v6.sin6_port = htons(port);
        out->size = sizeof address->v6;
    }
    return out->size > 0;
}

int cml_unix_address(cml_address *out, const char *path)
{
    if (!out || !path || *path == '\0')
        return -EINVAL;
    const bool is_abstract = *path == '@';
    const size_t size = strlen(path) + !is_abstract; /* an abstract name has its NUL in front */
    if (size > PATH_ROOM)
        return -ENAMETOOLONG;
    *out = (cml_address){.size = (uint32_t)(PATH_OFFSET + size)};
    SocketAddress *address = address_room(out);
    address->local.sun_family = AF_UNIX;
    memcpy(address->local.sun_path + is_abstract, path + is_abstract, size - is_abstract);
    return CML_OK;
}

uint16_t cml_address_port(const cml_address *address)
{
    if (!address || !address_is_ip(address))
        return 0;
    const SocketAddress *view = address_view(address);
    return ntohs(address_family(address) == AF_INET ? view->v4.sin_port : view->v6.sin6_port);
}

static void write_path(const cml_address *address, char *text)
{
    const size_t size = MIN_OF(address->size - PATH_OFFSET, PATH_ROOM);
    memcpy(text, address_view(address)->local.sun_path, size);
    text[size] = '\0';
    if (size > 0 && text[0] == '\0')
        text[0] = '@';
}

char *cml_address_text(const cml_address *address, char text[CML_ADDRESS_TEXT_SIZE])
{
    if (!text)
        return NULL;
    text[0] = '\0';
    const int family = address ? address_family(address) : AF_UNSPEC;
    const unsigned port = cml_address_port(address);
    char host[INET6_ADDRSTRLEN];
    if (family == AF_UNIX)
        write_path(address, text);
    else if (family == AF_INET && inet_ntop(family, &address_view(address)->v4.sin_addr, host, sizeof host))
        (void)snprintf(text, CML_ADDRESS_TEXT_SIZE, "%s:%u", host, port);
    else if (family == AF_INET6 && inet_ntop(family, &address_view(address)->v6.sin6_addr, host, sizeof host))
        (void)snprintf(text, CML_ADDRESS_TEXT_SIZE, "[%s]:%u", host, port);
    return text;
}
