/* Addresses, names and sockets. The rules of io.h apply: the caller releases each new socket, and creating or waiting
 * needs a libcml thread.
 *
 * A host is a name, or an IPv4 or IPv6 address as text. A name is looked up without blocking the worker. An unknown
 * name returns -EHOSTUNREACH, and a temporary failure of the resolver returns CML_NO_ANSWER. In a branch the lookup is
 * guard work, except in cml_lookup and the events. Every TCP connection has TCP_NODELAY and keep-alive, with probes
 * after 15 s of silence. */
#ifndef CML_NET_H
#define CML_NET_H

#include "io.h"

/* A socket address of any family. It can be copied freely. */
typedef struct {
    uint64_t storage[16]; /* a struct sockaddr_storage */
    uint32_t size;        /* the bytes of storage in use */
} cml_address;

enum {
    CML_ADDRESS_TEXT_SIZE = 112, /* a buffer of this size holds any address as text */
    CML_MOST_ADDRESSES = 16,     /* the most addresses that a lookup returns */
};

/* Stores the address of a Unix socket. A path that starts with '@' is an abstract name. Returns -ENAMETOOLONG if the
 * path does not fit. Never waits. */
CML_API_ int cml_unix_address(cml_address *out, const char *path) CML_CHECKED_;

/* Returns the port of an IP address, and otherwise 0. */
CML_API_ uint16_t cml_address_port(const cml_address *address);

/* Writes the address into text as "127.0.0.1:80", "[::1]:80" or a path, and returns text. An unnamed address is "". */
CML_API_ char *cml_address_text(const cml_address *address, char text[CML_ADDRESS_TEXT_SIZE]);

/* Stores the address to which a socket is bound. Never waits. */
CML_API_ int cml_local_address(cml_io *io, cml_address *out) CML_CHECKED_;

/* Stores the address of a socket's peer. Never waits. */
CML_API_ int cml_peer_address(cml_io *io, cml_address *out) CML_CHECKED_;

/* Waits for a host's addresses, stores them best first with the families alternating, and returns their number. A NULL
 * host yields the wildcard addresses. An abandoned lookup finishes in the background. */
CML_API_ int cml_lookup(const char *host, uint16_t port, cml_address *addresses, size_t capacity) CML_CHECKED_;

/* The arguments of cml_lookup. */
typedef struct {
    const char *host;
    uint16_t port;
    cml_address *addresses;
    size_t capacity;
} cml_lookup_request;

/* cml_lookup as an event. The request must stay valid while the event is in use. */
CML_API_ cml_event cml_on_lookup(const cml_lookup_request *request) CML_CHECKED_;

/* Listens on the first of the host's addresses that this machine has, which is 127.0.0.1 for "localhost". A NULL host
 * means every address, and port 0 picks a free port. The port is free again when cml_close returns. Waits only to look
 * up a name. */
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

/* Listens on a Unix socket, whose file the caller later removes. Returns -EADDRINUSE if the file exists. Never waits.
 */
CML_API_ int cml_unix_listen(cml_io **out, const char *path) CML_CHECKED_;

/* Waits for a connection. If the system lacks descriptors or memory for a pending connection, returns -EMFILE, -ENFILE,
 * -ENOBUFS or -ENOMEM. The connection then stays pending and the listener pauses for 10 ms, so a loop that retries does
 * not spin. */
CML_API_ int cml_accept(cml_io *listener, cml_io **out) CML_CHECKED_;

/* cml_accept as an event. An event that is not chosen takes no connection. */
CML_API_ cml_event cml_on_accept(cml_io *listener, cml_io **out) CML_CHECKED_;

/* Connects to the host. Its addresses race as in Happy Eyeballs (RFC 8305): the next attempt starts when one fails, or
 * after 250 ms. If all fail, returns the first error from the network. A socket that connects to itself counts as
 * -ECONNREFUSED. A call that is interrupted or not chosen closes its sockets before it returns. */
CML_API_ int cml_tcp_connect(cml_io **out, const char *host, uint16_t port) CML_CHECKED_;

/* Like cml_tcp_connect, for a Unix socket. Waits while the listener's backlog is full. */
CML_API_ int cml_unix_connect(cml_io **out, const char *path) CML_CHECKED_;

/* Like cml_tcp_connect, but connects to the first of the addresses that answers. They may be of any family. */
CML_API_ int cml_connect(cml_io **out, const cml_address *addresses, size_t count) CML_CHECKED_;

/* The target of cml_on_connect: a host and port or, if host is NULL, a list of addresses. */
typedef struct {
    cml_io **out;
    const char *host;
    uint16_t port;
    const cml_address *addresses;
    size_t count;
    cml_time stagger; /* the delay before the next address is tried; 0: 250 ms */
} cml_connect_request;

/* cml_tcp_connect or cml_connect as an event. Another event can be chosen during the lookup too. The request must stay
 * valid while the event is in use. */
CML_API_ cml_event cml_on_connect(const cml_connect_request *request) CML_CHECKED_;

/* Creates a pair of connected Unix stream sockets. Never waits. */
CML_API_ int cml_socket_pair(cml_io **one, cml_io **other) CML_CHECKED_;

/* Creates a UDP socket, and binds it as cml_tcp_listen does. */
CML_API_ int cml_udp_bind(cml_io **out, const char *host, uint16_t port) CML_CHECKED_;

/* Creates a UDP socket on which cml_write sends one datagram to the host, and cml_read receives one from the host.
 * Waits only to look up a name. */
CML_API_ int cml_udp_connect(cml_io **out, const char *host, uint16_t port) CML_CHECKED_;

/* A datagram to send, or a buffer to receive one. */
typedef struct {
    void *data;
    size_t size;      /* of the data or the buffer; a receive does not change it */
    cml_address peer; /* the destination or the source */
    bool truncated;   /* the datagram exceeded the buffer, and the rest is lost */
} cml_datagram;

/* Waits for one datagram, and returns the number of bytes stored, which may be 0. */
CML_API_ ssize_t cml_recv_from(cml_io *io, cml_datagram *datagram) CML_CHECKED_;

/* Waits to send one datagram, and returns its size, or -EMSGSIZE if the datagram is too long. */
CML_API_ ssize_t cml_send_to(cml_io *io, const cml_datagram *datagram) CML_CHECKED_;

/* cml_recv_from as an event. An event that is not chosen takes no datagram. */
CML_API_ cml_event cml_on_recv_from(cml_io *io, cml_datagram *datagram) CML_CHECKED_;

/* cml_send_to as an event. An event that is not chosen sends nothing. */
CML_API_ cml_event cml_on_send_to(cml_io *io, const cml_datagram *datagram) CML_CHECKED_;

#endif
