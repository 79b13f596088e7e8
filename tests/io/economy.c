/* The system calls that waits cost. This program's own recv, accept4 and epoll_ctl count them. */
#undef _FORTIFY_SOURCE

#include <sys/syscall.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

/* Declared here, since the types in libc's headers differ from one libc to the next. */
ssize_t recv(int fd, void *buffer, size_t size, int flags);
int accept4(int fd, void *address, void *size, int flags);
int epoll_ctl(int epoll, int operation, int fd, void *event);

static atomic_int receives, accepts, registrations;

ssize_t recv(int fd, void *buffer, size_t size, int flags)
{
    receives++;
    return syscall(SYS_recvfrom, fd, buffer, size, flags, NULL, NULL);
}

int accept4(int fd, void *address, void *size, int flags)
{
    accepts++;
    return (int)syscall(SYS_accept4, fd, address, size, flags);
}

int epoll_ctl(int epoll, int operation, int fd, void *event)
{
    registrations++;
    return (int)syscall(SYS_epoll_ctl, epoll, operation, fd, event);
}

enum { ROUNDS = 500, ACCEPTORS = 300, CONNECTIONS = 100 };

static int answer_lines(void *stream)
{
    for (int i = 0; i < ROUNDS; i++) {
        expect_line(stream, "ping\n");
        write_text(cml_stream_io(stream), "pong");
    }
    return CML_OK;
}

ONE_WORKER_TEST(a_request_costs_one_receive_and_no_registration)
{
    const Link link = link_new(LINK_TCP);
    Peer server;
    receives = registrations = 0;
    peer_start(&server, answer_lines, stream_on(link.reader));
    for (int i = 0; i < ROUNDS; i++) {
        char reply[64];
        write_text(link.writer, "ping\n");
        EXPECT_EQ(cml_read(link.writer, reply, sizeof reply), 4);
    }
    EXPECT_OK(peer_join(&server));
    EXPECT(receives >= 2 * ROUNDS && receives <= 2 * ROUNDS + 4);
    EXPECT_EQ(registrations, 2);
}

static int greet_for_ever(void *listener)
{
    for (cml_io *connection = NULL;; cml_release(connection)) {
        CML_TRY(cml_accept(listener, &connection));
        write_text(connection, "hi");
    }
}

GREEN_TEST(a_connection_does_not_wake_a_crowd_of_acceptors)
{
    cml_io *listener = listener_new();
    for (int i = 0; i < ACCEPTORS; i++)
        EXPECT_OK(cml_spawn(greet_for_ever, listener));
    let_others_run();
    for (int i = 0; i < CONNECTIONS; i++)
        expect_text(connected_to(listener), "hi");
    EXPECT(accepts < ACCEPTORS + 20 * CONNECTIONS);
}

static int accept_despite_shortage(void *listener)
{
    cml_io *connection = NULL;
    int status = 0;
    while ((status = cml_accept(listener, &connection)) == -EMFILE)
        continue;
    cml_release(connection);
    return status;
}

GREEN_TEST(accept_does_not_spin_without_descriptors_and_goes_on_with_them)
{
    cml_io *listener = listener_new();
    cml_io *client = connected_to(listener);
    const cml_time began = cml_now();
    limit_descriptors(0);
    EXPECT_EQ(cml_accept(listener, &(cml_io *){NULL}), -EMFILE);
    Peer acceptor;
    peer_start(&acceptor, accept_despite_shortage, listener);
    EXPECT_OK(cml_sleep(CML_MS(50)));
    EXPECT(!acceptor.finished);
    allow_descriptors();
    EXPECT_OK(peer_join(&acceptor));
    EXPECT(accepts <= 3 + (cml_now() - began) / CML_MS(10));
    expect_end(client);
}
