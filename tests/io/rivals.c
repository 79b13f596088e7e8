/* Bad luck in the kernel, on demand. This program's own accept4 and connect bring it about. */
#undef _FORTIFY_SOURCE

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

/* Declared here, since the types in libc's headers differ from one libc to the next. */
int accept4(int fd, void *address, void *size, int flags);
int connect(int fd, const void *address, unsigned size);

static atomic_int thefts, self_connections; /* still to come */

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
