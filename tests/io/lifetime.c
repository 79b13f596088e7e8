/* Closing descriptors, and their life across custodians, runs and OS threads: D1, C7, U2, U3, R1 and R7. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

enum { CROWD = 4 };

static bool is_open(int fd)
{
    return fcntl(fd, F_GETFD) >= 0;
}

LINK_TEST(d1_close_wakes_every_reader)
{
    const cml_event read = cml_on_read(link.reader, &(char){0}, 1);
    Peer readers[CROWD];
    for (int i = 0; i < CROWD; i++)
        start_waiting(&readers[i], &read);
    EXPECT_OK(cml_close(link.reader));
    for (int i = 0; i < CROWD; i++)
        EXPECT_EQ(peer_join(&readers[i]), CML_CLOSED);
    EXPECT_EQ(cml_sync(read), CML_CLOSED);
    EXPECT_EQ(cml_close(link.reader), CML_CLOSED);
    EXPECT_EQ(cml_io_fd(link.reader), CML_CLOSED);
    EXPECT_EQ(cml_io_shutdown(link.reader, SHUT_RD), CML_CLOSED);
}

static int write_until_refused(void *io)
{
    static const char zeros[1 << 16];
    for (;;)
        CML_TRY(cml_write(io, zeros, sizeof zeros));
}

LINK_TEST(d1_close_wakes_every_writer)
{
    fill_link(link);
    Peer writers[CROWD];
    for (int i = 0; i < CROWD; i++)
        peer_start_blocked(&writers[i], write_until_refused, link.writer);
    EXPECT_OK(cml_close(link.writer));
    for (int i = 0; i < CROWD; i++)
        EXPECT_EQ(peer_join(&writers[i]), CML_CLOSED);
}

GREEN_TEST(d1_the_last_release_closes)
{
    cml_io *reader = NULL;
    cml_io *writer = NULL;
    EXPECT_OK(cml_pipe(&reader, &writer));
    cml_release(cml_retain(writer));
    EXPECT_BLOCKS(cml_on_read(reader, &(char){0}, 1));
    cml_release(writer);
    expect_end(reader);
    cml_release(reader);
}

static int read_and_release(void *io)
{
    const ssize_t result = cml_read(io, &(char){0}, 1);
    cml_release((cml_io *)io);
    return (int)result;
}

GREEN_TEST(c7_whoever_sees_the_close_may_release_at_once)
{
    const int before = open_descriptors();
    for (int round = 0; round < 300; round++) {
        Link link;
        EXPECT_OK(cml_socket_pair(&link.reader, &link.writer));
        Peer reader;
        peer_start(&reader, read_and_release, link.reader);
        EXPECT_OK(round % 2 ? cml_blocking(close_io, link.reader) : cml_close(link.reader));
        EXPECT_EQ(peer_join(&reader), CML_CLOSED);
        cml_release(link.writer);
    }
    EXPECT_EQ(process_descriptor_count(), before);
}

GREEN_TEST(a_write_that_races_a_close_never_reaches_the_next_owner_of_the_number)
{
    for (int round = 0; round < 200; round++) {
        cml_io *sink = NULL;
        EXPECT_OK(cml_file_open(&sink, "/dev/null", O_WRONLY, 0));
        Peer writer;
        peer_start_blocked(&writer, write_until_refused, sink);
        EXPECT_OK(cml_close(sink));
        int next[2];
        EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, next), 0);
        EXPECT_EQ(peer_join(&writer), CML_CLOSED);
        EXPECT_EQ(read(next[0], &(char){0}, 1), -1);
        EXPECT_EQ(read(next[1], &(char){0}, 1), -1);
        close(next[0]);
        close(next[1]);
        cml_release(sink);
    }
}

/* A duplicate keeps the old registration alive, so that notices go on coming for a watch that has a new owner. */
static int churn(void *unused)
{
    (void)unused;
    for (int round = 0; round < 100; round++) {
        Link old;
        Link fresh;
        EXPECT_OK(cml_socket_pair(&old.reader, &old.writer));
        EXPECT_CHOICE(cml_try_choose(cml_on_read(old.reader, &(char){0}, 1)), -1, CML_AGAIN);
        const int duplicate = dup(cml_io_fd(old.reader));
        cml_release(old.reader);
        EXPECT_OK(cml_socket_pair(&fresh.reader, &fresh.writer));
        write_text(old.writer, "old");
        cml_release(old.writer);
        EXPECT_EQ(cml_sync_for(cml_on_read(fresh.reader, &(char){0}, 1), CML_US(100)), CML_TIMEOUT);
        write_text(fresh.writer, "new");
        expect_text(fresh.reader, "new");
        close(duplicate);
        cml_release(fresh.reader);
        cml_release(fresh.writer);
    }
    return CML_OK;
}

GREEN_TEST(no_new_descriptor_sees_an_old_ones_event)
{
    Peer peers[CROWD];
    for (int i = 0; i < CROWD; i++)
        peer_start(&peers[i], churn, NULL);
    for (int i = 0; i < CROWD; i++)
        EXPECT_OK(peer_join(&peers[i]));
}

LINK_TEST(detach_gives_the_descriptor_back_with_its_input)
{
    const int fd = cml_io_fd(link.reader);
    const cml_event read = cml_on_read(link.reader, &(char){0}, 1);
    Peer reader;
    start_waiting(&reader, &read);
    EXPECT_EQ(cml_io_detach(link.reader), fd);
    EXPECT_EQ(peer_join(&reader), CML_CLOSED);
    EXPECT_EQ(cml_io_detach(link.reader), CML_CLOSED);
    cml_io *again = adopted(fd);
    EXPECT_BLOCKS(cml_on_read(again, &(char){0}, 1));
    write_text(link.writer, "kept");
    expect_text(again, "kept");
}

static int own_and_read(void *io)
{
    EXPECT(cml_own((cml_io *)io) != NULL);
    EXPECT_EQ(cml_read(io, &(char){0}, 1), CML_CLOSED);
    let_others_run();
    return (int)cml_write(io, "x", 1);
}

typedef struct {
    cml_custodian *custodian;
    cml_io *io;
} Tenant;

static int be_tenant(void *arg)
{
    const Tenant *tenant = arg;
    return cml_with_custodian(tenant->custodian, own_and_read, tenant->io);
}

GREEN_TEST(u3_a_thread_whose_socket_is_shut_under_it_sees_closed)
{
    Tenant tenant = {cml_own(cml_custodian_new()), NULL};
    cml_io *other = NULL;
    EXPECT_OK(cml_socket_pair(&tenant.io, &other));
    Peer peer;
    peer_start_blocked(&peer, be_tenant, &tenant);
    cml_custodian_shutdown(tenant.custodian);
    expect_end(cml_own(other));
    EXPECT_EQ(peer_join(&peer), CML_CLOSED);
}

static int own_the_reader_alone(void *arg)
{
    Link *link = arg;
    EXPECT_OK(cml_socket_pair(&link->reader, &link->writer));
    EXPECT(cml_own(cml_retain(link->reader)) != NULL);
    return CML_OK;
}

GREEN_TEST(u2_a_shutdown_closes_only_what_is_owned)
{
    Link link;
    EXPECT_OK(cml_contained(own_the_reader_alone, &link));
    EXPECT_EQ(cml_io_fd(cml_own(link.reader)), CML_CLOSED);
    expect_end(cml_own(link.writer));
}

static int make_unowned_link(void *arg)
{
    Link *link = arg;
    EXPECT_OK(cml_socket_pair(&link->reader, &link->writer));
    EXPECT_BLOCKS(cml_on_read(link->reader, &(char){0}, 1));
    return CML_OK;
}

static int pass_a_byte(void *arg)
{
    const Link *link = arg;
    const cml_event read = cml_on_read(link->reader, &(char){0}, 1);
    Peer reader;
    start_waiting(&reader, &read);
    write_text(link->writer, "x");
    EXPECT_EQ(peer_join(&reader), 1);
    EXPECT_BLOCKS(read);
    return CML_OK;
}

TEST(r1_a_descriptor_outlives_its_run_and_the_reactor_does_not)
{
    const int before = process_descriptor_count();
    Link link;
    EXPECT_OK(test_run(make_unowned_link, &link));
    EXPECT_EQ(process_descriptor_count(), before + 2);
    EXPECT_EQ(cml_read(link.reader, &(char){0}, 1), CML_NO_RUN);
    EXPECT_EQ(cml_write(link.writer, "x", 1), CML_NO_RUN);
    EXPECT_OK(test_run(pass_a_byte, &link));
    EXPECT_OK(test_run(pass_a_byte, &link));
    EXPECT_OK(cml_close(link.reader));
    cml_release(link.reader);
    cml_release(link.writer);
    EXPECT_EQ(process_descriptor_count(), before);
}

enum { SHARED_BYTES = 600 };

static int acknowledge_bytes(void *io)
{
    int count = 0;
    for (char byte = 0; cml_read(io, &byte, 1) == 1; count++)
        write_text(io, "k");
    return count;
}

static int acknowledge_in_own_run(void *io)
{
    return test_run(acknowledge_bytes, io);
}

GREEN_TEST(d1_three_runs_wait_on_one_descriptor_at_once)
{
    const Link link = link_new(LINK_TCP);
    Peer peers[3];
    for (int i = 0; i < COUNT_OF(peers); i++)
        peer_start_blocked(&peers[i], i == 0 ? acknowledge_bytes : acknowledge_in_own_run, link.reader);
    for (int i = 0; i < SHARED_BYTES; i++) {
        write_text(link.writer, "x");
        expect_text(link.writer, "k");
    }
    EXPECT_OK(cml_close(link.writer));
    int count = 0;
    for (int i = 0; i < COUNT_OF(peers); i++)
        count += peer_join(&peers[i]);
    EXPECT_EQ(count, SHARED_BYTES);
}

SINGLE_TEST(r7_making_a_descriptor_needs_a_run)
{
    const int before = process_descriptor_count();
    cml_io *io = NULL;
    cml_signals *signals = NULL;
    cml_process *process = NULL;
    const ssize_t statuses[] = {
        cml_io_adopt(&io, dup(STDERR_FILENO)),
        cml_pipe(&io, &io),
        cml_socket_pair(&io, &io),
        cml_file_open(&io, "/dev/null", O_RDONLY, 0),
        cml_tcp_listen(&io, LOOPBACK, 0),
        cml_tcp_connect(&io, "localhost", 1),
        cml_udp_bind(&io, LOOPBACK, 0),
        cml_lookup(LOOPBACK, 1, &(cml_address){0}, 1),
        cml_sync(cml_on_writable(STDERR_FILENO)),
        cml_signals_open(&signals, &(int){1}, 1),
        cml_process_start(&process, (const char *[]){"true", NULL}, NULL),
    };
    for (int i = 0; i < COUNT_OF(statuses); i++)
        EXPECT_EQ(statuses[i], CML_NO_RUN);
    EXPECT(!io && !signals && !process);
    EXPECT_EQ(process_descriptor_count(), before);
}

GREEN_TEST(m1_adopt_consumes_its_argument_even_when_it_fails)
{
    cml_io *io = NULL;
    const int fd = dup(STDERR_FILENO);
    EXPECT_EQ(cml_io_adopt(NULL, fd), -EINVAL);
    EXPECT(!is_open(fd));
    EXPECT_EQ(cml_io_adopt(&io, fd), -EBADF);
    EXPECT_EQ(cml_io_adopt(&io, -1), -EBADF);
    EXPECT_EQ(dup(STDERR_FILENO), fd);
    limit_descriptors(1); /* the reactor needs two */
    EXPECT_EQ(cml_io_adopt(&io, fd), -EMFILE);
    allow_descriptors();
    EXPECT(!is_open(fd) && !io);
}
