/* What every socket does without being asked. */
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

static int option_of(cml_io *socket, int level, int name)
{
    int value = 0;
    EXPECT_EQ(getsockopt(cml_io_fd(socket), level, name, &value, &(socklen_t){sizeof value}), 0);
    return value;
}

static void expect_options(cml_io *connection, int idle_seconds)
{
    EXPECT(option_of(connection, IPPROTO_TCP, TCP_NODELAY));
    EXPECT(option_of(connection, SOL_SOCKET, SO_KEEPALIVE));
    EXPECT_EQ(option_of(connection, IPPROTO_TCP, TCP_KEEPIDLE), idle_seconds);
}

static int plain_listener(void)
{
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    const struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    EXPECT_EQ(bind(fd, (const struct sockaddr *)&address, sizeof address) + listen(fd, 8), 0);
    return fd;
}

static int plain_connection(cml_io *listener)
{
    const cml_address address = address_of(listener);
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    EXPECT_EQ(connect(fd, (const struct sockaddr *)address.storage, address.size), 0);
    return fd;
}

GREEN_TEST(d3_every_tcp_connection_has_no_delay_and_keep_alive)
{
    cml_io *listeners[] = {listener_new(), adopted(plain_listener())};
    for (int i = 0; i < COUNT_OF(listeners); i++) {
        expect_options(connected_to(listeners[i]), 15);
        expect_options(adopted(plain_connection(listeners[i])), 15);
        expect_options(accepted_from(listeners[i]), 15);
    }
}

GREEN_TEST(d3_an_adopted_listeners_own_keep_alive_is_kept)
{
    const int fd = plain_listener();
    EXPECT_EQ(setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int)), 0);
    EXPECT_EQ(setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){77}, sizeof(int)), 0);
    cml_io *listener = adopted(fd);
    connected_to(listener);
    expect_options(accepted_from(listener), 77);
}

/* This program's resolver puts ::1 first, as many machines do. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **list)
{
    static struct sockaddr_in v4 = {.sin_family = AF_INET};
    static struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    static struct addrinfo second = {.ai_family = AF_INET, .ai_addr = (struct sockaddr *)&v4, .ai_addrlen = sizeof v4};
    static struct addrinfo first = {
        .ai_family = AF_INET6, .ai_addr = (struct sockaddr *)&v6, .ai_addrlen = sizeof v6, .ai_next = &second};
    (void)name;
    (void)service;
    (void)hints;
    v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    *list = &first;
    return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
void freeaddrinfo(struct addrinfo *list)
{
    (void)list;
}

GREEN_TEST(d3_localhost_is_reached_at_the_ipv4_loopback)
{
    cml_io *listener = NULL;
    cml_io *client = NULL;
    EXPECT_OK(cml_tcp_listen(&listener, "localhost", 0));
    EXPECT_OK(cml_tcp_connect(&client, LOOPBACK, port_of(cml_own(listener))));
    cml_release(client);
    EXPECT_OK(cml_udp_bind(&listener, "localhost", 0));
    EXPECT_OK(cml_udp_connect(&client, "localhost", port_of(cml_own(listener))));
    write_text(cml_own(client), "here");
    expect_text(listener, "here");
}

static int accept_until_closed(void *listener)
{
    while (cml_try_choose(cml_on_accept(listener, &(cml_io *){NULL})).result != CML_CLOSED) {
    }
    return CML_OK;
}

GREEN_TEST(d1_a_port_is_free_once_close_returns)
{
    cml_io *listener = listener_new();
    const uint16_t port = port_of(listener);
    for (int round = 0; round < 30; round++) {
        Peer acceptor;
        peer_start(&acceptor, accept_until_closed, listener);
        EXPECT_OK(cml_sleep(CML_US(200)));
        spin_for(CML_US(200));
        EXPECT_OK(cml_close(listener));
        EXPECT_OK(cml_tcp_listen(&listener, LOOPBACK, port));
        EXPECT(cml_own(listener) != NULL);
        EXPECT_OK(peer_join(&acceptor));
    }
}

GREEN_TEST(bytes_behind_urgent_data_that_the_program_has_taken_are_seen)
{
    const Link link = link_new(LINK_TCP);
    const int writer = cml_io_fd(link.writer);
    char text[16];
    EXPECT_BLOCKS(cml_on_read(link.reader, text, 1));
    EXPECT_EQ(send(writer, "abc", 3, 0) + send(writer, "!", 1, MSG_OOB) + send(writer, "de", 2, 0), 6);
    while (recv(cml_io_fd(link.reader), text, 1, MSG_OOB) != 1) {
    }
    let_others_run();
    EXPECT_EQ(cml_read(link.reader, text, sizeof text), 3);
    EXPECT_EQ(cml_read(link.reader, text, sizeof text), 2);
}
