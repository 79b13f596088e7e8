/* Writes that must arrive in one piece: cml_write_all among rivals, and datagrams. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

enum { MESSAGE = 300000, PIECES = 3000, SENDERS = 4, EACH = 3 };

typedef struct {
    cml_io *io;
    char *text;
    struct iovec pieces[PIECES];
} Message;

static Message messages[SENDERS];

static Message *message_of(cml_io *io, int index)
{
    static char texts[SENDERS][MESSAGE];
    Message *message = &messages[index];
    message->io = io;
    message->text = memset(texts[index], 'a' + index, MESSAGE);
    for (size_t i = 0; i < PIECES; i++)
        message->pieces[i] = (struct iovec){message->text, MESSAGE / PIECES};
    return message;
}

static int send_whole(void *arg)
{
    const Message *message = arg;
    return cml_write_all(message->io, message->text, MESSAGE, NULL);
}

static int send_in_pieces(void *arg)
{
    const Message *message = arg;
    return cml_writev_all(message->io, message->pieces, PIECES, NULL);
}

/* The four senders cover both calls, in a branch and outside. */
static int send_several(void *message)
{
    const ptrdiff_t index = (Message *)message - messages;
    cml_fn *send = index % 2 == 0 ? send_whole : send_in_pieces;
    for (int i = 0; i < EACH; i++)
        CML_TRY(index < 2 ? send(message) : cml_choose(cml_branch(send, message), cml_never()).result);
    return CML_OK;
}

/* Returns the message's letter. */
static char expect_whole_message(cml_io *io)
{
    static char text[MESSAGE];
    for (size_t length = 0; length < MESSAGE;) {
        const ssize_t count = cml_read(io, text + length, MESSAGE - length);
        EXPECT(count > 0);
        length += (size_t)count;
    }
    EXPECT_EQ(memcmp(text, text + 1, MESSAGE - 1), 0);
    return text[0];
}

static void start_senders(Peer senders[static SENDERS], cml_io *io)
{
    for (int i = 0; i < SENDERS; i++)
        peer_start(&senders[i], send_several, message_of(io, i));
}

LINK_TEST(d1_whole_writes_never_interleave)
{
    Peer senders[SENDERS];
    start_senders(senders, link.writer);
    for (int i = 0; i < SENDERS * EACH; i++)
        expect_whole_message(link.reader);
    for (int i = 0; i < SENDERS; i++)
        EXPECT_OK(peer_join(&senders[i]));
}

GREEN_TEST(d1_whole_writes_to_a_file_never_interleave)
{
    char path[] = "/tmp/cml-test-XXXXXX";
    cml_io *writer = adopted(mkstemp(path));
    cml_io *reader = adopted(open(path, O_RDONLY));
    EXPECT_EQ(unlink(path), 0);
    Peer senders[SENDERS];
    start_senders(senders, writer);
    for (int i = 0; i < SENDERS; i++)
        EXPECT_OK(peer_join(&senders[i]));
    for (int i = 0; i < SENDERS * EACH; i++)
        expect_whole_message(reader);
}

ONE_WORKER_TEST(e8_a_whole_write_that_gives_up_its_turn_has_sent_nothing)
{
    const Link link = link_new(LINK_PIPE);
    Peer holder;
    peer_start_blocked(&holder, send_whole, message_of(link.writer, 0));
    Message *rival = message_of(link.writer, 1);
    EXPECT_EQ(cml_within(A_MOMENT, send_whole, rival), CML_TIMEOUT);
    EXPECT_CHOICE(cml_choose(cml_branch(send_whole, rival), cml_after(A_MOMENT)), 1, CML_OK);
    EXPECT_EQ(expect_whole_message(link.reader), 'a');
    EXPECT_OK(peer_join(&holder));
    EXPECT_BLOCKS(cml_on_read(link.reader, &(char){0}, 1));
}

GREEN_TEST(k4_an_interrupted_whole_write_lets_the_next_go_on)
{
    const Link link = link_new(LINK_PIPE);
    const size_t filled = fill_link(link);
    EXPECT_EQ(cml_within(A_MOMENT, send_whole, message_of(link.writer, 0)), CML_TIMEOUT);
    EXPECT_BLOCKS(cml_branch(send_whole, &messages[0]));
    discard_bytes(link.reader, filled);
    write_text(link.writer, "next");
    expect_text(link.reader, "next");
}

GREEN_TEST(d1_close_wakes_those_who_wait_for_their_turn)
{
    const Link link = link_new(LINK_PIPE);
    Peer senders[SENDERS];
    start_senders(senders, link.writer);
    let_others_run();
    EXPECT_OK(cml_close(link.writer));
    for (int i = 0; i < SENDERS; i++)
        EXPECT_EQ(peer_join(&senders[i]), CML_CLOSED);
}

static int send_until_closed(void *message)
{
    for (;;)
        CML_TRY(send_whole(message));
}

ONE_WORKER_TEST(r6_a_writer_in_a_loop_starves_no_other)
{
    const Link link = link_new(LINK_PIPE);
    Peer senders[2];
    peer_start_blocked(&senders[0], send_until_closed, message_of(link.writer, 0));
    peer_start_blocked(&senders[1], send_whole, message_of(link.writer, 1));
    EXPECT_EQ(expect_whole_message(link.reader), 'a');
    EXPECT_EQ(expect_whole_message(link.reader), 'b');
    EXPECT_OK(peer_join(&senders[1]));
    EXPECT_OK(cml_close(link.writer));
    EXPECT_EQ(peer_join(&senders[0]), CML_CLOSED);
}

static int write_word(void *io)
{
    return cml_write_all(io, "word", 4, NULL);
}

static int write_despite_cancellation(void *io)
{
    while (write_word(io) != CML_CLOSED) {
    }
    return CML_OK;
}

static int outlive_a_failed_writer(void *unused)
{
    (void)unused;
    const Link link = link_new(LINK_PIPE);
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    cml_group_cancel(group);
    EXPECT_OK(cml_group_spawn(group, write_despite_cancellation, link.writer));
    EXPECT_EQ(cml_group_wait(group), CML_FAILED);
    EXPECT_OK(write_word(link.writer));
    return CML_OK;
}

SINGLE_TEST(k3_a_writer_that_fails_for_ignoring_its_cancellation_holds_up_no_other)
{
    stderr_capture_begin();
    const int status = test_run(outlive_a_failed_writer, NULL);
    EXPECT_CONTAINS(stderr_capture_end(), "ignored its cancellation");
    EXPECT_EQ(status, CML_FAILED);
}

static int write_after_losing(void *io)
{
    EXPECT_EQ(cml_sync(cml_never()), CML_CANCELED);
    EXPECT_EQ(cml_shielded(write_word, io), -EDEADLK);
    return CML_OK;
}

GREEN_TEST(e6_a_loser_cannot_write_into_its_winners_message)
{
    const Link link = link_new(LINK_PIPE);
    EXPECT_CHOICE(cml_choose(cml_branch(write_after_losing, link.writer), cml_branch(write_word, link.writer)), 1,
                  CML_OK);
    expect_text(link.reader, "word");
}

GREEN_TEST(a_datagram_of_many_pieces_goes_whole_or_not_at_all)
{
    static struct iovec pieces[PIECES];
    static char room[2 * PIECES];
    char *pattern = pattern_new(PIECES);
    for (size_t i = 0; i < PIECES; i++)
        pieces[i] = (struct iovec){pattern + i, 1};
    int fds[2];
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds), 0);
    Link links[] = {{adopted(fds[0]), adopted(fds[1])}, {NULL, NULL}};
    EXPECT_OK(cml_udp_bind(&links[1].reader, LOOPBACK, 0));
    EXPECT_OK(cml_udp_connect(&links[1].writer, LOOPBACK, port_of(cml_own(links[1].reader))));
    EXPECT_EQ(cml_writev(cml_own(links[1].writer), message_of(NULL, 0)->pieces, PIECES), -EMSGSIZE);
    for (int i = 0; i < COUNT_OF(links); i++) {
        EXPECT_EQ(cml_writev(links[i].writer, pieces, PIECES), PIECES);
        EXPECT_EQ(cml_read(links[i].reader, room, sizeof room), PIECES);
        EXPECT_EQ(memcmp(room, pattern, PIECES), 0);
    }
}

GREEN_TEST(an_adopted_packet_pipe_keeps_its_boundaries)
{
    int fds[2];
    char room[8];
    EXPECT_EQ(pipe2(fds, O_DIRECT), 0);
    const Link link = {adopted(fds[0]), adopted(fds[1])};
    write_text(link.writer, "a");
    write_text(link.writer, "bc");
    EXPECT_EQ(cml_read(link.reader, room, sizeof room), 1);
    EXPECT_EQ(cml_read(link.reader, room, sizeof room), 2);
}
