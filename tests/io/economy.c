/* The system calls under the waits. This program's own recv, accept4 and epoll_ctl count them, or hold one up. */
#undef _FORTIFY_SOURCE

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

/* Declared here, since the types in libc's headers differ from one libc to the next. */
ssize_t recv(int fd, void *buffer, size_t size, int flags);
int accept4(int fd, void *address, void *size, int flags);
int epoll_ctl(int epoll, int operation, int fd, void *event);

static atomic_int receives, failed_receives, accepts, registrations;
static atomic_bool must_hold, is_held, may_go_on;

static void hold_if_asked(void)
{
    if (!must_hold)
        return;
    is_held = true;
    spin_until(&may_go_on);
}

ssize_t recv(int fd, void *buffer, size_t size, int flags)
{
    receives++;
    hold_if_asked();
    const ssize_t result = syscall(SYS_recvfrom, fd, buffer, size, flags, NULL, NULL);
    failed_receives += result < 0;
    return result;
}

int accept4(int fd, void *address, void *size, int flags)
{
    accepts++;
    return (int)syscall(SYS_accept4, fd, address, size, flags);
}

int epoll_ctl(int epoll, int operation, int fd, void *event)
{
    registrations++;
    hold_if_asked();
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

static ssize_t read_through(void *io, void *buffer, size_t size)
{
    return cml_transport_read(io, buffer, size);
}

static ssize_t write_through(void *io, const void *buffer, size_t size)
{
    return cml_transport_write(io, buffer, size);
}

/* Waits for a request in a choice, and for the second half of the request in a plain call. */
static int answer_halves(void *stream)
{
    for (int i = 0; i < ROUNDS; i++) {
        EXPECT_CHOICE(cml_choose(cml_on_stream_peek(stream, NULL, 1), cml_after(CML_SECONDS(60))), 0, 1);
        EXPECT_OK(cml_stream_printf(stream, "more"));
        EXPECT_OK(cml_stream_flush(stream));
        EXPECT_EQ(cml_stream_peek(stream, NULL, 3), 3);
        EXPECT_OK(cml_stream_consume(stream, 3));
        EXPECT_EQ(cml_stream_peek(stream, NULL, 0), 0);
        EXPECT_OK(cml_stream_printf(stream, "done"));
        EXPECT_OK(cml_stream_flush(stream));
    }
    return CML_OK;
}

static void expect_no_needless_receive(const cml_transport *transport)
{
    const Link link = link_new(LINK_TCP);
    cml_stream *stream = NULL;
    EXPECT_OK(transport ? cml_stream_open_with(&stream, link.reader, transport, link.reader)
                        : cml_stream_open(&stream, link.reader));
    Peer server;
    failed_receives = 0;
    peer_start(&server, answer_halves, cml_own(stream));
    for (int i = 0; i < ROUNDS; i++) {
        char reply[64];
        write_text(link.writer, "a");
        EXPECT_EQ(cml_read(link.writer, reply, sizeof reply), 4);
        write_text(link.writer, "b");
        if (i % 50 == 0)
            let_others_run();
        write_text(link.writer, "c");
        EXPECT_EQ(cml_read(link.writer, reply, sizeof reply), 4);
    }
    EXPECT_OK(peer_join(&server));
    EXPECT(failed_receives <= 4);
}

ONE_WORKER_TEST(no_receive_follows_a_short_one_with_or_without_a_transport)
{
    expect_no_needless_receive(NULL);
    expect_no_needless_receive(&(cml_transport){.read = read_through, .write = write_through});
}

/* A read that no poll has justified could take input that came after an earlier event became ready. */
ONE_WORKER_TEST(a_choice_in_order_does_not_read_a_descriptor_that_it_found_silent)
{
    const cml_event read = cml_on_read(link_new(LINK_TCP).reader, &(char){0}, 1);
    receives = 0;
    EXPECT_CHOICE(cml_choose_first(cml_never(), read, cml_after(A_MOMENT)), 2, CML_OK);
    EXPECT_EQ(receives, 0);
}

static int silent_fd;

/* Each time that it wakes, its offer on the silent descriptor is withdrawn and registered again. */
static int greet_for_ever(void *listener)
{
    for (cml_io *connection = NULL;; cml_release(connection)) {
        CML_TRY(cml_choose(cml_on_accept(listener, &connection), cml_on_readable(silent_fd)).result);
        write_text(connection, "hi");
    }
}

GREEN_TEST(a_connection_does_not_wake_a_crowd_of_acceptors)
{
    cml_io *listener = listener_new();
    silent_fd = cml_io_fd(link_new(LINK_PIPE).reader);
    for (int i = 0; i < ACCEPTORS; i++)
        EXPECT_OK(cml_spawn(greet_for_ever, listener));
    let_others_run();
    for (int i = 0; i < CONNECTIONS; i++)
        expect_text(connected_to(listener), "hi");
    EXPECT(registrations < ACCEPTORS * CONNECTIONS / 2); /* waking them all would take four times that */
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

static void *close_under_the_call(void *io)
{
    const int fd = cml_io_fd(io);
    spin_until(&is_held);
    EXPECT_OK(cml_close((cml_io *)io));
    EXPECT(fcntl(fd, F_GETFD) >= 0);
    may_go_on = true;
    return NULL;
}

static void *release_under_the_close(void *io)
{
    spin_until(&is_held);
    EXPECT_EQ(cml_io_fd(io), CML_CLOSED);
    cml_release((cml_io *)io);
    may_go_on = true;
    return NULL;
}

/* Gives fn(io), with an outside thread acting while fn's system call is held up. The descriptor must end up closed. */
static int interleave(cml_fn *fn, void *(*meanwhile)(void *io), cml_io *io)
{
    const int fd = cml_io_fd(io);
    pthread_t outsider;
    must_hold = true;
    EXPECT_EQ(pthread_create(&outsider, NULL, meanwhile, io), 0);
    const int result = fn(io);
    EXPECT_EQ(pthread_join(outsider, NULL), 0);
    EXPECT_EQ(fcntl(fd, F_GETFD), -1);
    return result;
}

static int read_byte(void *io)
{
    return (int)cml_read(io, &(char){0}, 1);
}

GREEN_TEST(d1_the_number_is_kept_until_the_call_in_progress_ends)
{
    EXPECT_EQ(interleave(read_byte, close_under_the_call, link_new(LINK_UNIX).reader), CML_CLOSED);
}

GREEN_TEST(c7_the_last_release_may_come_in_the_middle_of_the_close)
{
    int fds[2];
    cml_io *io = NULL;
    EXPECT_EQ(pipe(fds), 0);
    EXPECT_OK(cml_io_adopt(&io, fds[0]));
    EXPECT_OK(interleave(close_io, release_under_the_close, io));
}
