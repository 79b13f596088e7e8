/* Bad luck in the kernel, on demand. This program's own accept4 and connect bring it about, and its sendto counts
 * calls. */
#undef _FORTIFY_SOURCE

#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

/* Declared here, since the types in libc's headers differ from one libc to the next. */
int accept4(int fd, void *address, void *size, int flags);
int connect(int fd, const void *address, unsigned size);
ssize_t sendto(int fd, const void *buffer, size_t size, int flags, const void *address, unsigned address_size);

static atomic_int thefts, self_connections; /* still to come */
static atomic_int sends;

/* Another process takes the connection just before the call. */
int accept4(int fd, void *address, void *size, int flags)
{
    if (thefts > 0) {
        thefts--;
        close((int)syscall(SYS_accept4, fd, NULL, NULL, 0));
    }
    return (int)syscall(SYS_accept4, fd, address, size, flags);
}

/* The kernel picks the destination's port as the source. */
int connect(int fd, const void *address, unsigned size)
{
    if (self_connections > 0) {
        self_connections--;
        EXPECT_EQ(syscall(SYS_bind, fd, address, size), 0);
    }
    return (int)syscall(SYS_connect, fd, address, size);
}

ssize_t sendto(int fd, const void *buffer, size_t size, int flags, const void *address, unsigned address_size)
{
    sends++;
    return syscall(SYS_sendto, fd, buffer, size, flags, address, address_size);
}

static cml_io *blocking_listener(void)
{
    cml_io *listener = refuser_new();
    EXPECT_EQ(syscall(SYS_listen, cml_io_fd(listener), 8), 0);
    return listener;
}

GREEN_TEST(k4_an_accept_whose_connection_is_stolen_keeps_its_limit)
{
    cml_io *listener = blocking_listener();
    connected_to(listener);
    EXPECT_OK(cml_sync(cml_on_readable(cml_io_fd(listener))));
    thefts = 1;
    EXPECT_BLOCKS(cml_on_accept(listener, &(cml_io *){NULL}));
    EXPECT_EQ(thefts, 0);
    EXPECT_EQ(fcntl(cml_io_fd(listener), F_GETFL) & O_NONBLOCK, 0);
}

/* A process that is in the middle of an accept on a shared listener. */
typedef struct {
    pid_t id;
    int leash; /* closing this ends the process */
} Rival;

static Rival start_rival(int shared)
{
    int locked[2];
    int done[2];
    EXPECT_EQ(pipe(locked) + pipe(done), 0);
    const pid_t rival = fork();
    if (rival == 0) {
        close(done[1]);
        const int status = fcntl(shared, F_SETLK, &(struct flock){.l_type = F_WRLCK});
        close(locked[1]);
        _exit(status != 0 || read(done[0], &(char){0}, 1) != 0);
    }
    close(locked[1]);
    expect_end(adopted(locked[0]));
    return (Rival){rival, done[1]};
}

static void end_rival(Rival rival)
{
    close(rival.leash);
    EXPECT_EQ(waitpid(rival.id, NULL, 0), rival.id);
}

GREEN_TEST(k4_an_accept_keeps_its_limit_while_another_process_has_the_turn)
{
    cml_io *listener = blocking_listener();
    const Rival rival = start_rival(cml_io_fd(listener));
    connected_to(listener);
    EXPECT_BLOCKS(cml_on_accept(listener, &(cml_io *){NULL}));
    end_rival(rival);
    accepted_from(listener);
}

GREEN_TEST(k4_a_listener_that_is_adopted_during_anothers_accept_still_counts_as_blocking)
{
    const int shared = dup(cml_io_fd(blocking_listener()));
    EXPECT_EQ(fcntl(shared, F_SETFL, O_NONBLOCK), 0);
    const Rival rival = start_rival(shared);
    cml_io *listener = adopted(shared);
    EXPECT_EQ(fcntl(shared, F_SETFL, 0), 0);
    end_rival(rival);
    EXPECT_BLOCKS(cml_on_accept(listener, &(cml_io *){NULL}));
}

GREEN_TEST(d3_a_socket_that_meets_itself_is_refused_and_leaves_the_port_free)
{
    cml_io *io = listener_new();
    const uint16_t port = port_of(io);
    EXPECT_OK(cml_close(io));
    self_connections = 1;
    EXPECT_EQ(cml_tcp_connect(&io, LOOPBACK, port), -ECONNREFUSED);
    EXPECT_OK(cml_tcp_listen(&io, LOOPBACK, port));
    cml_release(io);
}

static int unix_datagram_socket(void)
{
    enum { UNIX_FAMILY = 1, DATAGRAM_TYPE = 2 }; /* their header would clash with the declarations above */
    return (int)syscall(SYS_socket, UNIX_FAMILY, DATAGRAM_TYPE, 0);
}

GREEN_TEST(a_send_to_a_full_unix_socket_rests_until_there_is_room)
{
    char name[32];
    snprintf(name, sizeof name, "@cml-test-%d", getpid());
    cml_datagram datagram = {.data = name, .size = 1};
    EXPECT_OK(cml_unix_address(&datagram.peer, name));
    cml_io *receiver = adopted(unix_datagram_socket());
    EXPECT_EQ(syscall(SYS_bind, cml_io_fd(receiver), datagram.peer.storage, datagram.peer.size), 0);
    /* Each sender's own buffer may fill before the receiver does. */
    cml_event send;
    int sent = 0;
    do {
        send = cml_on_send_to(adopted(unix_datagram_socket()), &datagram);
        for (sent = 0; cml_try_choose(send).result == 1;)
            sent++;
    } while (sent > 0);
    const cml_time began = cml_now();
    sends = 0;
    Peer sender;
    start_waiting(&sender, &send);
    EXPECT_OK(cml_sleep(CML_MS(50)));
    EXPECT(sends < 50 + (cml_now() - began) / CML_MS(5));
    EXPECT(!sender.finished);
    EXPECT_EQ(cml_read(receiver, &(char){0}, 1), 1);
    EXPECT_EQ(peer_join(&sender), 1);
}
