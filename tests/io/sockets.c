/* Listening, accepting, addresses, Unix sockets and UDP: D3 and E8. */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

/* No query can hold so long a label, so the resolver gives up without asking anybody. */
#define UNKNOWN_NAME "a-label-of-more-than-the-sixty-three-bytes-that-a-name-server-could-be-asked-about.invalid"

static void expect_address(cml_address address, const char *host, uint16_t port)
{
    char text[CML_ADDRESS_TEXT_SIZE];
    char expected[CML_ADDRESS_TEXT_SIZE];
    snprintf(expected, sizeof expected, port > 0 ? "%s:%u" : "%s", host, port);
    EXPECT_CONTAINS(cml_address_text(&address, text), expected);
    EXPECT_EQ(strlen(text), strlen(expected));
    EXPECT_EQ(cml_address_port(&address), port);
}

static bool has_no_delay(cml_io *io)
{
    int value = 0;
    EXPECT_EQ(getsockopt(cml_io_fd(io), IPPROTO_TCP, TCP_NODELAY, &value, &(socklen_t){sizeof value}), 0);
    return value != 0;
}

/* Gives the server's end. */
static cml_io *expect_meeting(const char *listen_on, const char *connect_to)
{
    cml_io *listener = NULL;
    cml_io *client = NULL;
    EXPECT_OK(cml_tcp_listen(&listener, listen_on, 0));
    EXPECT(port_of(cml_own(listener)) > 0);
    EXPECT_OK(cml_tcp_connect(&client, connect_to, port_of(listener)));
    cml_io *server = accepted_from(listener);
    write_text(cml_own(client), "hello");
    expect_text(server, "hello");
    cml_address peer;
    EXPECT_OK(cml_peer_address(server, &peer));
    EXPECT_EQ(cml_address_port(&peer), port_of(client));
    EXPECT(has_no_delay(client) && has_no_delay(server));
    return server;
}

static bool has_ipv6(void)
{
    cml_io *socket = NULL;
    const int status = cml_udp_bind(&socket, "::1", 0);
    cml_release(socket);
    return status == CML_OK;
}

GREEN_TEST(d3_hosts_are_names_or_addresses)
{
    cml_io *server = expect_meeting(LOOPBACK, LOOPBACK);
    expect_address(address_of(server), LOOPBACK, port_of(server));
    expect_meeting(LOOPBACK, "localhost");
    expect_meeting("localhost", "localhost");
    if (!has_ipv6())
        return;
    server = expect_meeting("::1", "::1");
    expect_address(address_of(server), "[::1]", port_of(server));
}

/* In two halves, so that no test listens beyond loopback. */
GREEN_TEST(d3_null_means_the_wildcards_and_an_ipv6_listener_serves_ipv4)
{
    cml_address addresses[CML_MOST_ADDRESSES];
    EXPECT_EQ(cml_lookup(NULL, 80, addresses, CML_MOST_ADDRESSES), 2);
    expect_address(addresses[0], "[::]", 80);
    expect_address(addresses[1], "0.0.0.0", 80);
    if (has_ipv6())
        expect_meeting("::ffff:" LOOPBACK, LOOPBACK);
}

GREEN_TEST(d3_an_unknown_name_gives_ehostunreach)
{
    cml_io *io = NULL;
    EXPECT_EQ(cml_tcp_connect(&io, UNKNOWN_NAME, 80), -EHOSTUNREACH);
    EXPECT_EQ(cml_tcp_connect(&io, "", 80), -EHOSTUNREACH);
    EXPECT_EQ(cml_tcp_listen(&io, UNKNOWN_NAME, 0), -EHOSTUNREACH);
    EXPECT_EQ(cml_sync(cml_on_connect(&(cml_connect_request){.out = &io, .host = UNKNOWN_NAME})), -EHOSTUNREACH);
    EXPECT_EQ(cml_lookup(UNKNOWN_NAME, 80, &(cml_address){0}, 1), -EHOSTUNREACH);
    EXPECT(io == NULL);
}

GREEN_TEST(a_port_is_taken_while_its_listener_is_open)
{
    cml_io *listener = listener_new();
    EXPECT_EQ(cml_tcp_listen(&(cml_io *){NULL}, LOOPBACK, port_of(listener)), -EADDRINUSE);
    EXPECT_EQ(cml_peer_address(listener, &(cml_address){0}), -ENOTCONN);
    EXPECT_EQ(cml_accept(connected_to(listener), &(cml_io *){NULL}), -EINVAL);
}

static int greet_until_closed(void *listener)
{
    int count = 0;
    int status = 0;
    for (cml_io *connection = NULL; (status = cml_accept(listener, &connection)) == CML_OK; count++) {
        write_text(connection, "hi");
        cml_release(connection);
    }
    EXPECT_EQ(status, CML_CLOSED);
    return count;
}

static void expect_four_acceptors_share(cml_io *listener)
{
    enum { CLIENTS = 60 };
    Peer acceptors[4];
    cml_io *clients[CLIENTS];
    for (int i = 0; i < COUNT_OF(acceptors); i++)
        peer_start_blocked(&acceptors[i], greet_until_closed, listener);
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = connected_to(listener);
    for (int i = 0; i < CLIENTS; i++)
        expect_text(clients[i], "hi");
    EXPECT_OK(cml_close(listener));
    int count = 0;
    for (int i = 0; i < COUNT_OF(acceptors); i++)
        count += peer_join(&acceptors[i]);
    EXPECT_EQ(count, CLIENTS);
}

GREEN_TEST(d1_four_acceptors_share_a_listener)
{
    expect_four_acceptors_share(listener_new());
}

GREEN_TEST(d2_an_adopted_blocking_listener_keeps_its_flags)
{
    cml_io *listener = refuser_new();
    const int shared = dup(cml_io_fd(listener));
    EXPECT_EQ(listen(shared, 128), 0);
    expect_four_acceptors_share(listener);
    EXPECT_EQ(fcntl(shared, F_GETFL) & O_NONBLOCK, 0);
}

GREEN_TEST(e8_accepts_that_lose_take_no_connection)
{
    cml_io *listener = listener_new();
    for (int i = 0; i < 40; i++) {
        const uint16_t port = port_of(connected_to(listener));
        cml_io *connection = NULL;
        lose(cml_on_accept(listener, &connection));
        EXPECT(connection == NULL);
        EXPECT_OK(win_against_always(cml_on_accept(listener, &connection)));
        cml_address peer;
        EXPECT_OK(cml_peer_address(cml_own(connection), &peer));
        expect_address(peer, LOOPBACK, port);
    }
}

GREEN_TEST(accept_reports_a_shortage_only_while_a_connection_is_pending)
{
    cml_io *listener = listener_new();
    limit_descriptors(1);
    const int last = dup(STDERR_FILENO);
    EXPECT_BLOCKS(cml_on_accept(listener, &(cml_io *){NULL}));
    close(last);
    connected_to(listener);
    EXPECT_EQ(cml_accept(listener, &(cml_io *){NULL}), -EMFILE);
    allow_descriptors();
    EXPECT_OK(cml_close(listener));
    EXPECT_EQ(cml_accept(listener, &(cml_io *){NULL}), CML_CLOSED);
}

static cml_io *unix_listener_at(const char *path)
{
    cml_io *listener = NULL;
    cml_io *client = NULL;
    EXPECT_OK(cml_unix_listen(&listener, path));
    EXPECT_EQ(cml_unix_listen(&client, path), -EADDRINUSE);
    expect_address(address_of(cml_own(listener)), path, 0);
    EXPECT_OK(cml_unix_connect(&client, path));
    expect_address(address_of(cml_own(client)), "", 0);
    write_text(client, "local");
    expect_text(accepted_from(listener), "local");
    return listener;
}

GREEN_TEST(unix_sockets_meet_at_a_path)
{
    char folder[] = "/tmp/cml-test-XXXXXX";
    char path[200];
    EXPECT(mkdtemp(folder) != NULL);
    snprintf(path, sizeof path, "%s/socket", folder);
    unix_listener_at(path);
    EXPECT_EQ(unlink(path) + rmdir(folder), 0);
    EXPECT_EQ(cml_unix_connect(&(cml_io *){NULL}, path), -ENOENT);
    snprintf(path, sizeof path, "/%0107d", 0);
    EXPECT_EQ(cml_unix_address(&(cml_address){0}, path), -ENAMETOOLONG);
}

GREEN_TEST(a_unix_connect_waits_for_room_in_the_backlog)
{
    char name[CML_ADDRESS_TEXT_SIZE];
    snprintf(name, sizeof name, "@cml-test-%098d", getpid());
    cml_io *listener = unix_listener_at(name);
    EXPECT_EQ(listen(cml_io_fd(listener), 0), 0);
    connected_to(listener);
    cml_io *client = NULL;
    const cml_address address = address_of(listener);
    const cml_connect_request request = {.out = &client, .addresses = &address, .count = 1};
    const cml_event connect = cml_on_connect(&request);
    EXPECT_BLOCKS(connect);
    Peer peer;
    start_waiting(&peer, &connect);
    accepted_from(listener);
    EXPECT_OK(peer_join(&peer));
    write_text(cml_own(client), "second");
    expect_text(accepted_from(listener), "second");
}

static cml_io *udp_socket(void)
{
    cml_io *socket = NULL;
    EXPECT_OK(cml_udp_bind(&socket, LOOPBACK, 0));
    return cml_own(socket);
}

GREEN_TEST(datagrams_keep_their_bounds_and_tell_their_sender)
{
    cml_io *receiver = udp_socket();
    cml_io *sender = udp_socket();
    char room[8];
    cml_datagram got = {.data = room, .size = sizeof room};
    EXPECT_BLOCKS(cml_on_recv_from(receiver, &got));
    const size_t sizes[] = {3, 0, 8, 20, 1};
    cml_datagram sent = {.data = pattern_new(70000), .size = 70000, .peer = address_of(receiver)};
    EXPECT_EQ(cml_send_to(sender, &sent), -EMSGSIZE);
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        sent.size = sizes[i];
        lose(cml_on_send_to(sender, &sent));
        EXPECT_EQ(cml_send_to(sender, &sent), sizes[i]);
    }
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        const size_t size = sizes[i] < sizeof room ? sizes[i] : sizeof room;
        lose(cml_on_recv_from(receiver, &got));
        EXPECT_EQ(cml_recv_from(receiver, &got), size);
        EXPECT_EQ(memcmp(room, sent.data, size), 0);
        EXPECT_EQ(got.truncated, sizes[i] > sizeof room);
        expect_address(got.peer, LOOPBACK, port_of(sender));
    }
    EXPECT_BLOCKS(cml_on_recv_from(receiver, &got));
}

GREEN_TEST(a_connected_udp_socket_reads_and_writes_datagrams)
{
    cml_io *server = udp_socket();
    cml_io *client = NULL;
    char room[8];
    EXPECT_OK(cml_udp_connect(&client, LOOPBACK, port_of(server)));
    write_text(cml_own(client), "ask");
    cml_datagram datagram = {.data = room, .size = 3};
    EXPECT_EQ(cml_recv_from(server, &datagram), 3);
    EXPECT_BLOCKS(cml_on_read(client, room, sizeof room));
    EXPECT_EQ(cml_send_to(server, &datagram) + cml_send_to(server, &datagram), 6);
    EXPECT_EQ(cml_read(client, room, sizeof room), 3);
    EXPECT_EQ(cml_read(client, room, sizeof room), 3);
}
