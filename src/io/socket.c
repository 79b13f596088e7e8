/* Making the sockets that need no wait (listeners, pairs and UDP), and the calls on a socket that never wait. */
#include "io/socket.h"

#include <limits.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/options.h"
#include "base/spin.h"
#include "io/lookup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/syscalls.h"
#include "reactor/address_close.h"
#include "reactor/socket_close.h"

/* With the system's nine probes, a vanished peer is noticed in 150 s instead of two hours. Go uses the same times. */
enum { KEEP_ALIVE_SECONDS = 15 };

static void set_option(int fd, int level, int name, int value)
{
    (void)setsockopt(fd, level, name, &value, sizeof value);
}

static bool is_tcp(const cml_address *address, int type)
{
    return type == SOCK_STREAM && address_is_ip(address);
}

static void set_tcp_options(int fd, bool has_keep_alive)
{
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
    if (has_keep_alive)
        return;
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEP_ALIVE_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEP_ALIVE_SECONDS);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, true);
}

void cml_tcp_adopt_options(int fd)
{
    set_tcp_options(fd, socket_option(fd, SOL_SOCKET, SO_KEEPALIVE) > 0);
}

static int get_address(int fd, cml_address *out, bool of_peer)
{
    *out = (cml_address){.size = sizeof out->storage};
    struct sockaddr *room = &address_room(out)->any;
    return (int)or_errno(of_peer ? getpeername(fd, room, &out->size) : getsockname(fd, room, &out->size));
}

bool cml_socket_meets_itself(int fd, const cml_address *address)
{
    cml_address own;
    cml_address peer; /* differs from the address if that is a wildcard */
    return address_is_ip(address) && get_address(fd, &own, false) == CML_OK &&
           cml_address_port(&own) == cml_address_port(address) && get_address(fd, &peer, true) == CML_OK &&
           memcmp(own.storage, peer.storage, own.size) == 0;
}

int cml_socket_for(const cml_address *address, int type)
{
    if (address->size > sizeof address->storage)
        return -EINVAL;
    const int fd = cml_fd_socket(address_family(address), type);
    if (fd >= 0 && is_tcp(address, type))
        set_tcp_options(fd, false); /* a listener passes them on to its connections */
    return fd;
}

/* What a new socket is for. */
typedef struct {
    enum { TO_LISTEN, TO_BIND_UDP, TO_CONNECT_UDP } purpose;
    cml_listen_options listening;
} Setup;

/* A Unix socket's file stays until somebody removes it. */
static bool is_freed_by_close(const cml_address *address)
{
    return address_is_ip(address) || address_view(address)->local.sun_path[0] == '\0';
}

static int bind_to(int fd, const cml_address *address)
{
    if (address_family(address) == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, false);
    const cml_time held_until = cml_addresses_held_until();
    for (unsigned round = 0;; spin_back_off(round++)) {
        const int status = (int)or_errno(bind(fd, &address_view(address)->any, address->size));
        if (status != -EADDRINUSE || !is_freed_by_close(address) || clock_now() >= held_until)
            return status;
    }
}

static int listen_on(int fd, const cml_address *address, const cml_listen_options *options)
{
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, true);
    if (options->reuse_port)
        CML_TRY(or_errno(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){true}, sizeof(int))));
    CML_TRY(bind_to(fd, address));
    /* The kernel lowers a backlog to its own limit. */
    return (int)or_errno(listen(fd, options->backlog > 0 ? options->backlog : INT_MAX));
}

/* Disconnecting gives the source port up, and the kernel draws the next one at random. */
static int aim_at(int fd, const cml_address *address)
{
    enum { MOST_DRAWS = 8 }; /* fails only where the kernel has no other port to give */
    for (int draw = 0; draw < MOST_DRAWS; draw++) {
        CML_TRY(or_errno(connect(fd, &address_view(address)->any, address->size)));
        if (!cml_socket_meets_itself(fd, address))
            return CML_OK;
        CML_TRY(or_errno(connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr))));
    }
    return -ECONNREFUSED;
}

static int set_up(int fd, const cml_address *address, const Setup *setup)
{
    if (setup->purpose == TO_LISTEN)
        return listen_on(fd, address, &setup->listening);
    return setup->purpose == TO_BIND_UDP ? bind_to(fd, address) : aim_at(fd, address);
}

static int open_at(cml_io **out, const cml_address *address, const Setup *setup)
{
    CML_TRY(cml_reactor_start());
    const int type = setup->purpose == TO_LISTEN ? SOCK_STREAM : SOCK_DGRAM;
    const int fd = cml_socket_for(address, type);
    const int status = fd < 0 ? fd : set_up(fd, address, setup);
    const Traits traits = {
        .is_socket = true, .is_tcp = is_tcp(address, type), .has_messages = type == SOCK_DGRAM, .holds_address = true};
    if (status == CML_OK)
        return cml_io_wrap(out, fd, traits);
    close_fd(fd);
    return status;
}

/* The resolver may put ::1 first for "localhost", but programs expect to meet at 127.0.0.1. */
static void prefer_ipv4_loopback(cml_address *addresses, int count)
{
    for (int i = 0; i < count; i++) {
        const cml_address address = addresses[i];
        if (address_family(&address) == AF_INET &&
            ntohl(address_view(&address)->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) {
            addresses[i] = addresses[0];
            addresses[0] = address;
            return;
        }
    }
}

static int open_at_host(cml_io **out, const char *host, uint16_t port, const Setup *setup)
{
    cml_address addresses[CML_MOST_ADDRESSES];
    const int count = out ? cml_lookup_aside(host, port, addresses) : -EINVAL;
    CML_TRY(count);
    prefer_ipv4_loopback(addresses, count);
    int status = -EADDRNOTAVAIL;
    for (int i = 0; i < count && is_unusable_address(status); i++)
        status = open_at(out, &addresses[i], setup);
    return status;
}

int cml_tcp_listen_raw(cml_io **out, const char *host, uint16_t port, const cml_listen_options *options,
                       size_t options_size)
{
    Setup setup = {.purpose = TO_LISTEN};
    if (!read_options(&setup.listening, sizeof setup.listening, options, options_size) || setup.listening.backlog < 0)
        return -EINVAL;
    return open_at_host(out, host, port, &setup);
}

int cml_tcp_listen(cml_io **out, const char *host, uint16_t port)
{
    return cml_tcp_listen_with(out, host, port, NULL);
}

int cml_udp_bind(cml_io **out, const char *host, uint16_t port)
{
    return open_at_host(out, host, port, &(Setup){.purpose = TO_BIND_UDP});
}

int cml_udp_connect(cml_io **out, const char *host, uint16_t port)
{
    return host ? open_at_host(out, host, port, &(Setup){.purpose = TO_CONNECT_UDP}) : -EINVAL;
}

int cml_unix_listen(cml_io **out, const char *path)
{
    cml_address address;
    CML_TRY(cml_unix_address(&address, path));
    return out ? open_at(out, &address, &(Setup){.purpose = TO_LISTEN}) : -EINVAL;
}

int cml_socket_pair(cml_io **one, cml_io **other)
{
    int fds[2];
    if (!one || !other)
        return -EINVAL;
    CML_TRY(cml_fd_socket_pair(fds));
    return cml_io_wrap_pair(one, other, fds, (Traits){.is_socket = true});
}

/* Has the last delivery of a released stream's output end the socket's output. Returns false if none is left to do so.
 */
static bool defer_end_of_output(cml_io *io)
{
    if (!streams_are_delivering(&io->streams))
        return false;
    atomic_fetch_or(&io->streams.history, SOCKET_END_IS_DUE);
    return streams_are_delivering(&io->streams);
}

int cml_io_shutdown(cml_io *io, int how)
{
    if (!io)
        return -EINVAL;
    if (!io_enter(io))
        return CML_CLOSED;
    const bool is_deferred = io->traits.is_socket && (how == SHUT_WR || how == SHUT_RDWR) && defer_end_of_output(io);
    const int status =
        is_deferred && how == SHUT_WR ? CML_OK : (int)or_errno(shutdown(io->fd, is_deferred ? SHUT_RD : how));
    io_leave(io);
    return status;
}

static int ask_address(cml_io *io, cml_address *out, bool of_peer)
{
    if (!io || !out)
        return -EINVAL;
    if (!io_enter(io))
        return CML_CLOSED;
    cml_address address;
    const int status = get_address(io->fd, &address, of_peer);
    io_leave(io);
    if (status == CML_OK)
        *out = address;
    return status;
}

int cml_local_address(cml_io *io, cml_address *out)
{
    return ask_address(io, out, false);
}

int cml_peer_address(cml_io *io, cml_address *out)
{
    return ask_address(io, out, true);
}
