/* Addresses, names and sockets. What io.h says of descriptors holds here too.
 *
 * A host is a name, or an IPv4 or IPv6 address in text. A name is looked up without holding the worker, and an unknown
 * one returns -EHOSTUNREACH; a resolver that fails for the moment returns CML_NO_ANSWER. In a branch that lookup is
 * guard work, except in cml_lookup and the events. Every TCP connection has TCP_NODELAY and keep-alive, with probes
 * after 15 s of silence. */
#ifndef CML_NET_H
#define CML_NET_H

#include "io.h"

/* A socket address of any family. A plain value. */
typedef struct {
    uint64_t storage[16]; /* a struct sockaddr_storage */
    uint32_t size;        /* the bytes of it that are in use */
} cml_address;

enum {
    CML_ADDRESS_TEXT_SIZE = 112, /* holds any address in text */
    CML_MOST_ADDRESSES = 16,     /* of one name */
};

/* The address of a Unix socket. A path that starts with '@' is an abstract name. Returns -ENAMETOOLONG if it does not
 * fit. Never waits. */
CML_API_ int cml_unix_address(cml_address *out, const char *path) CML_CHECKED_;

/* The port of an IP address, or 0. */
CML_API_ uint16_t cml_address_port(const cml_address *address);

/* Writes "127.0.0.1:80", "[::1]:80" or a path into text, and returns text. An unnamed address is "". */
CML_API_ char *cml_address_text(const cml_address *address, char text[CML_ADDRESS_TEXT_SIZE]);

/* The address to which a socket is bound. Never waits. */
CML_API_ int cml_local_address(cml_io *io, cml_address *out) CML_CHECKED_;

/* The address of a socket's peer. Never waits. */
CML_API_ int cml_peer_address(cml_io *io, cml_address *out) CML_CHECKED_;

/* Waits for the addresses of a host, best first with the families taking turns, and returns how many it has stored. A
 * NULL host returns the wildcards. A lookup that is abandoned goes on unseen. Needs a run. */
CML_API_ int cml_lookup(const char *host, uint16_t port, cml_address *addresses, size_t capacity) CML_CHECKED_;

/* The arguments of cml_lookup. */
typedef struct {
    const char *host;
    uint16_t port;
    cml_address *addresses;
    size_t capacity;
} cml_lookup_request;

/* cml_lookup as an event. The request must last as long as the event is used. */
CML_API_ cml_event cml_on_lookup(const cml_lookup_request *request) CML_CHECKED_;

/* Listens on the host's first address that this machine has, which for "localhost" is 127.0.0.1; on NULL, on every
 * address. The port is free again once cml_close has returned. Port 0 picks a free port. The caller releases the
 * listener. It waits only to look up a name. Needs a run. */
CML_API_ int cml_tcp_listen(cml_io **out, const char *host, uint16_t port) CML_CHECKED_;

/* Options for cml_tcp_listen_with. A field left at zero takes its default. */
typedef struct {
    bool reuse_port; /* sets SO_REUSEPORT: listeners that all set it can share a port, and each gets a part of the load
                      */
    int backlog;     /* the most connections that may wait to be accepted; 0: as many as the system allows */
} cml_listen_options;

CML_API_ int cml_tcp_listen_raw(cml_io **out, const char *host, uint16_t port, const cml_listen_options *options,
                                size_t options_size) CML_CHECKED_;

/* Like cml_tcp_listen, with options, which may be NULL. Returns -EINVAL for a negative backlog. */
CML_INLINE_ CML_CHECKED_ int cml_tcp_listen_with(cml_io **out, const char *host, uint16_t port,
                                                 const cml_listen_options *options)
{
    return cml_tcp_listen_raw(out, host, port, options, sizeof(cml_listen_options));
}

/* Listens on a Unix socket; the caller releases it, and removes the file. Returns -EADDRINUSE if that exists. Never
 * waits. Needs a run. */
CML_API_ int cml_unix_listen(cml_io **out, const char *path) CML_CHECKED_;

/* Waits for a connection, which the caller releases. Where one is pending and the system is short of descriptors or
 * memory, it returns -EMFILE, -ENFILE, -ENOBUFS or -ENOMEM. The connection then stays pending and the listener rests
 * for 10 ms, so that a loop which tries again does not spin. Needs a run. */
CML_API_ int cml_accept(cml_io *listener, cml_io **out) CML_CHECKED_;

/* cml_accept as an event. If it loses, it has taken no connection. */
CML_API_ cml_event cml_on_accept(cml_io *listener, cml_io **out) CML_CHECKED_;

/* Waits for a connection to the host, which the caller releases. Its addresses race as in Happy Eyeballs (RFC 8305):
 * the next starts when one fails, or after 250 ms. If all fail it returns the first error from the network. A socket
 * that has connected to itself counts as -ECONNREFUSED. If it is interrupted or loses, its sockets are closed before it
 * returns. Needs a run. */
CML_API_ int cml_tcp_connect(cml_io **out, const char *host, uint16_t port) CML_CHECKED_;

/* As cml_tcp_connect, to a Unix socket. It waits while the listener's backlog is full. */
CML_API_ int cml_unix_connect(cml_io **out, const char *path) CML_CHECKED_;

/* As cml_tcp_connect, to the first of these addresses that answers. They may be of any family. */
CML_API_ int cml_connect(cml_io **out, const cml_address *addresses, size_t count) CML_CHECKED_;

/* Where to connect to: a host and port or, if host is NULL, a list of addresses. */
typedef struct {
    cml_io **out;
    const char *host;
    uint16_t port;
    const cml_address *addresses;
    size_t count;
    cml_time stagger; /* the head start of each address over the next; 0: 250 ms */
} cml_connect_request;

/* cml_tcp_connect or cml_connect as an event, which can lose during the lookup too. The request must last as long as
 * the event is used. */
CML_API_ cml_event cml_on_connect(const cml_connect_request *request) CML_CHECKED_;

/* Makes two Unix stream sockets that are connected to each other; the caller releases both. Never waits. Needs a
 * run. */
CML_API_ int cml_socket_pair(cml_io **one, cml_io **other) CML_CHECKED_;

/* A UDP socket, bound as cml_tcp_listen binds. The caller releases it. Needs a run. */
CML_API_ int cml_udp_bind(cml_io **out, const char *host, uint16_t port) CML_CHECKED_;

/* A UDP socket on which cml_write sends one datagram to the host, and cml_read receives one from it. The caller
 * releases it. It waits only to look up a name. Needs a run. */
CML_API_ int cml_udp_connect(cml_io **out, const char *host, uint16_t port) CML_CHECKED_;

/* A datagram to send, or room for one. */
typedef struct {
    void *data;
    size_t size;      /* of the data, or of the room; a receive leaves it alone */
    cml_address peer; /* where it goes, or came from */
    bool truncated;   /* it was longer than the room, and the rest is lost */
} cml_datagram;

/* Waits for one datagram, and returns the count of bytes stored, which may be 0. Needs a run. */
CML_API_ ssize_t cml_recv_from(cml_io *io, cml_datagram *datagram) CML_CHECKED_;

/* Waits to send one datagram, and returns its size. Returns -EMSGSIZE if it is too long. Needs a run. */
CML_API_ ssize_t cml_send_to(cml_io *io, const cml_datagram *datagram) CML_CHECKED_;

/* cml_recv_from as an event. If it loses, it has taken no datagram. */
CML_API_ cml_event cml_on_recv_from(cml_io *io, cml_datagram *datagram) CML_CHECKED_;

/* cml_send_to as an event. If it loses, it has sent nothing. */
CML_API_ cml_event cml_on_send_to(cml_io *io, const cml_datagram *datagram) CML_CHECKED_;

#endif
