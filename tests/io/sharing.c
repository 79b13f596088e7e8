/* Descriptors of which another process has a copy, by design or for a moment. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

static int next_descriptor(void)
{
    open_descriptors();
    const int fd = dup(STDERR_FILENO);
    EXPECT_OK(close(fd));
    return fd;
}

GREEN_TEST(d1_a_closed_listeners_port_is_free_though_a_starting_child_has_a_copy)
{
    const int fd = next_descriptor();
    cml_io *listener = listener_new();
    const uint16_t port = port_of(listener);
    const int copy = dup(fd);
    EXPECT_OK(cml_close(listener));
    EXPECT_OK(cml_tcp_listen(&listener, LOOPBACK, port));
    cml_release(listener);
    EXPECT_OK(close(copy));
}

static int start_children(void *unused)
{
    (void)unused;
    for (cml_process *child = NULL;; cml_release(child))
        CML_TRY(cml_process_start(&child, (const char *[]){"true", NULL}, NULL));
}

GREEN_TEST(d1_an_address_can_be_bound_again_while_children_start)
{
    EXPECT_OK(cml_spawn(start_children, NULL));
    char name[32];
    snprintf(name, sizeof name, "@cml-test-%d", getpid());
    for (const cml_time end = cml_now() + CML_MS(100); cml_now() < end;) {
        cml_io *listener = NULL;
        EXPECT_OK(cml_unix_listen(&listener, name));
        EXPECT_OK(cml_yield());
        cml_release(listener);
    }
}

GREEN_TEST(d2_closing_a_listener_leaves_a_forked_childs_copy_listening)
{
    cml_io *listener = listener_new();
    const cml_address address = address_of(listener);
    int leash[2];
    EXPECT_OK(pipe(leash));
    const pid_t child = fork();
    if (child == 0)
        _exit(close(leash[1]) != 0 || read(leash[0], &(char){0}, 1) != 0);
    EXPECT_OK(cml_close(listener));
    cml_io *client = NULL;
    EXPECT_OK(cml_connect(&client, &address, 1));
    cml_release(client);
    EXPECT_OK(close(leash[1]));
    EXPECT_EQ(waitpid(child, NULL, 0), child);
}

GREEN_TEST(d1_a_packet_of_many_pieces_goes_whole_on_an_accepted_connection)
{
    enum { PIECES = 5000 }; /* above PIPE_BUF, since a smaller write is gathered on any descriptor */
    static struct iovec pieces[PIECES];
    static char bytes[PIECES + 1];
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    EXPECT_OK(bind(fd, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)));
    EXPECT_OK(listen(fd, 1));
    cml_io *listener = adopted(fd);
    const cml_address address = address_of(listener);
    const int client = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    EXPECT_OK(connect(client, (const struct sockaddr *)address.storage, address.size));
    for (int i = 0; i < PIECES; i++)
        pieces[i] = (struct iovec){&bytes[i], 1};
    EXPECT_OK(cml_writev_all(accepted_from(listener), pieces, PIECES, NULL));
    EXPECT_EQ(cml_read(adopted(client), bytes, sizeof bytes), PIECES);
}

/* A rival acts on a pipe after the library's poll and before its call, since the rival's job is ahead in the pool. */
typedef struct {
    Link link;
    atomic_bool has_started, may_act;
    bool writes;
} Rivalry;

static char page[4096];

static int take_input_or_room(void *arg)
{
    Rivalry *rivalry = arg;
    rivalry->has_started = true;
    spin_until(&rivalry->may_act);
    if (!rivalry->writes)
        return (int)read(cml_io_fd(rivalry->link.reader), page, sizeof page);
    for (struct pollfd room = {.fd = cml_io_fd(rivalry->link.writer), .events = POLLOUT}; poll(&room, 1, 0) > 0;)
        EXPECT_EQ(write(room.fd, page, sizeof page), sizeof page);
    return CML_OK;
}

static int be_rival(void *rivalry)
{
    return cml_blocking(take_input_or_room, rivalry);
}

static int transfer_a_page(void *arg)
{
    const Rivalry *rivalry = arg;
    return (int)(rivalry->writes ? cml_write(rivalry->link.writer, page, sizeof page)
                                 : cml_read(rivalry->link.reader, page, sizeof page));
}

static int transfer_briefly(void *rivalry)
{
    return cml_within(CML_MS(50), transfer_a_page, rivalry);
}

static int lose_to_a_rival(void *writes)
{
    Rivalry rivalry = {.link = link_new(LINK_PROBED), .writes = *(bool *)writes};
    write_text(rivalry.link.writer, "x");
    /* The offset is -1, in two halves, and the flag is RWF_NOWAIT. Pipes take that flag from Linux 6.4 on. */
    const struct iovec piece = {page, 1};
    if (rivalry.writes && syscall(SYS_pwritev2, cml_io_fd(rivalry.link.writer), &piece, 1L, -1L, -1L, 8L) != 1)
        return CML_OK;
    Peer rival;
    Peer caller;
    peer_start(&rival, be_rival, &rivalry);
    sleep_until(&rivalry.has_started);
    peer_start_blocked(&caller, transfer_briefly, &rivalry);
    rivalry.may_act = true;
    EXPECT(peer_join(&rival) >= 0);
    EXPECT_EQ(peer_join(&caller), CML_TIMEOUT);
    return CML_OK;
}

TEST(k4_a_pipe_that_cannot_be_opened_again_keeps_its_limit_against_a_rival)
{
    const cml_options options = {.workers = test_workers(), .blocking_threads = 1};
    EXPECT_OK(cml_run(lose_to_a_rival, &(bool){false}, &options));
    EXPECT_OK(cml_run(lose_to_a_rival, &(bool){true}, &options));
}

/* The stream's last output waits for as long as the user has stopped the terminal. */
static int write_to_a_stopped_terminal(void *master)
{
    const int fd = open("/dev/tty", O_WRONLY);
    const int before = open_descriptors();
    cml_stream *stream = stream_on(adopted(fd));
    EXPECT_EQ(open_descriptors(), before + 1); /* the description that does not block */
    EXPECT_OK(tcflow(fd, TCOOFF));
    EXPECT_OK(cml_stream_write_all(stream, "last", 4, NULL));
    EXPECT_OK(cml_close(stream));
    EXPECT_OK(cml_sleep(CML_SECONDS(20)));
    EXPECT_OK(tcflow(fd, TCOON));
    EXPECT_OK(cml_sleep(CML_SECONDS(1)));
    expect_text(adopted(dup(*(int *)master)), "last");
    return CML_OK;
}

TEST(d4_the_controlling_terminal_never_blocks_a_call_and_is_never_given_up)
{
    const pid_t child = fork(); /* the leader of a process group cannot start a session */
    if (child == 0) {
        int master = posix_openpt(O_RDWR | O_NOCTTY);
        EXPECT(setsid() > 0 && unlockpt(master) == 0 && open(ptsname(master), O_RDWR) >= 0);
        _exit(cml_run(write_to_a_stopped_terminal, &master,
                      &(cml_options){.workers = test_workers(), .virtual_time = true}) != CML_OK);
    }
    int status = -1;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
}
