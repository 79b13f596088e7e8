/* Buffered streams. */
#include <stdlib.h>
#include <string.h>

#include "support/net.h"
#include "support/process.h"

enum { BULK = 300000 };

LINK_TEST(lines_come_one_at_a_time_and_the_last_needs_no_newline)
{
    cml_stream *stream = stream_on(link.reader);
    write_text(link.writer, "one\n\ntwo\r\nrest");
    EXPECT_OK(cml_close(link.writer));
    const char *lines[] = {"one\n", "\n", "two\r\n", "rest", "", ""};
    for (int i = 0; i < COUNT_OF(lines); i++)
        expect_line(stream, lines[i]);
}

/* Each way in which a wait can fail to commit, with a little more input before each. */
static void feed_while_it_fails(cml_io *writer, cml_event event)
{
    write_text(writer, "a");
    EXPECT_BLOCKS(event);
    write_text(writer, "b");
    EXPECT_CHOICE(cml_choose(event, cml_after(A_MOMENT)), 1, CML_OK);
    write_text(writer, "c");
    EXPECT_CHOICE(cml_choose(cml_branch(sync_event, &event), cml_after(A_MOMENT)), 1, CML_OK);
    write_text(writer, "d");
    EXPECT_EQ(cml_within(A_MOMENT, sync_event, &event), CML_TIMEOUT);
    Peer peer;
    start_waiting(&peer, &event);
    write_text(writer, "e");
    settle();
    cml_group_cancel(peer.group);
    EXPECT_EQ(peer_join(&peer), CML_CANCELED);
    write_text(writer, "\n");
    lose(event);
}

GREEN_TEST(e8_a_part_of_a_line_or_of_a_record_commits_nothing_and_is_kept)
{
    for (LinkKind kind = LINK_TCP; kind < LINK_PROBED; kind++) {
        const Link link = link_new(kind);
        cml_stream *stream = stream_on(link.reader);
        char bytes[16] = "untouched";
        feed_while_it_fails(link.writer, cml_on_read_line(stream, bytes, sizeof bytes));
        expect_line(stream, "abcde\n");
        feed_while_it_fails(link.writer, cml_on_read_exactly(stream, bytes, 6));
        EXPECT_CONTAINS(bytes, "untouched");
        EXPECT_EQ(cml_read_exactly(stream, bytes, 6), 6);
        EXPECT_CONTAINS(bytes, "abcde\nhed");
    }
}

GREEN_TEST(a_stream_that_is_served_after_the_commit_keeps_its_part_too)
{
    const Link link = link_new(LINK_PROBED);
    cml_stream *stream = stream_on(link.reader);
    char line[16];
    cml_event event = cml_on_read_line(stream, line, sizeof line);
    EXPECT_BLOCKS(event);
    write_text(link.writer, "par");
    EXPECT_EQ(cml_within(CML_MS(3), sync_event, &event), CML_TIMEOUT);
    write_text(link.writer, "t\n");
    expect_line(stream, "part\n");
}

GREEN_TEST(lines_that_lose_to_always_all_arrive)
{
    const Link link = link_new(LINK_TCP);
    cml_stream *stream = stream_on(link.reader);
    for (int i = 0; i < 100; i++)
        write_text(link.writer, (char[]){(char)('A' + i % 26), '\n', '\0'});
    for (int i = 0; i < 100; i++) {
        char line[4];
        EXPECT_EQ(win_against_always(cml_on_read_line(stream, line, sizeof line)), 2);
        EXPECT_EQ(line[0], 'A' + i % 26);
    }
}

LINK_TEST(a_line_over_the_limit_is_refused_and_stays)
{
    cml_stream *stream = stream_on(link.reader);
    char line[5];
    write_text(link.writer, "fit\nmore\nendless");
    EXPECT_EQ(cml_read_line(stream, line, sizeof line), 4);
    EXPECT_EQ(cml_read_line(stream, line, sizeof line), -EMSGSIZE);
    expect_line(stream, "more\n");
    EXPECT_EQ(cml_read_line(stream, line, sizeof line), -EMSGSIZE);
    EXPECT_EQ(cml_stream_read(stream, line, 3), 3);
    EXPECT_OK(cml_close(link.writer));
    EXPECT_EQ(cml_read_line(stream, line, sizeof line), 4);
    EXPECT_CONTAINS(line, "less");
}

LINK_TEST(read_exactly_tells_a_clean_end_from_a_cut_one)
{
    cml_stream *stream = stream_on(link.reader);
    char bytes[4];
    EXPECT_EQ(cml_read_exactly(stream, NULL, 0), 0);
    write_text(link.writer, "fullcut");
    EXPECT_OK(cml_close(link.writer));
    EXPECT_EQ(cml_read_exactly(stream, bytes, 4), 4);
    EXPECT_EQ(cml_read_exactly(stream, bytes, 4), -ENODATA);
    EXPECT_EQ(cml_stream_read(stream, bytes, 4), 3);
    EXPECT_EQ(cml_read_exactly(stream, bytes, 4), 0);
    EXPECT_EQ(cml_stream_read(stream, bytes, 4), 0);
}

static int write_in_uneven_pieces(void *stream)
{
    const char *bytes = pattern_new(BULK);
    for (size_t offset = 0, size = 1; offset < BULK; offset += size) {
        size = (size * 7 + 3) % 40000;
        size = size < BULK - offset ? size : BULK - offset;
        CML_TRY(cml_stream_write_all(stream, bytes + offset, size, NULL));
    }
    CML_TRY(cml_stream_flush(stream));
    return cml_close((cml_stream *)stream);
}

LINK_TEST(every_kind_of_read_in_turn_gives_the_bytes_in_order)
{
    cml_stream *stream = stream_on(link.reader);
    char *bytes = cml_own_with(malloc(BULK), free);
    Peer writer;
    peer_start(&writer, write_in_uneven_pieces, stream_on(link.writer));
    size_t total = 0;
    for (size_t turn = 0; total < BULK; turn++) {
        const size_t wanted = turn * 3001 % 50000 + 1;
        const size_t size = wanted < BULK - total ? wanted : BULK - total;
        const ssize_t count = turn % 3 == 0   ? cml_read_line(stream, bytes, BULK)
                              : turn % 3 == 1 ? cml_read_exactly(stream, bytes, size)
                                              : cml_stream_read(stream, bytes, size);
        EXPECT(count > 0);
        for (ssize_t i = 0; i < count; i++)
            EXPECT_EQ(bytes[i], pattern_at(total++));
    }
    EXPECT_OK(peer_join(&writer));
}

GREEN_TEST(two_reads_of_one_stream_can_share_a_choice)
{
    const Link link = link_new(LINK_TCP);
    cml_stream *stream = stream_on(link.reader);
    char bytes[16];
    for (int round = 0; round < 30; round++) {
        write_text(link.writer, "ab");
        EXPECT_CHOICE(cml_choose(cml_on_read_line(stream, bytes, sizeof bytes), cml_on_read_exactly(stream, bytes, 2)),
                      1, 2);
    }
}

GREEN_TEST(output_waits_for_a_flush_and_a_lost_write_takes_nothing)
{
    const Link link = link_new(LINK_TCP);
    cml_stream *stream = stream_on(link.writer);
    lose(cml_on_stream_write(stream, "lost", 4));
    EXPECT_EQ(cml_stream_write(stream, "held", 4), 4);
    EXPECT_BLOCKS(cml_on_read(link.reader, &(char){0}, 1));
    EXPECT_OK(cml_stream_shutdown(stream));
    expect_text(link.reader, "held");
    expect_end(link.reader);
    write_text(link.reader, "back\n");
    expect_line(stream, "back\n");
}

GREEN_TEST(a_flush_that_ran_out_of_time_goes_on_from_there)
{
    const Link link = link_new(LINK_PIPE);
    cml_stream *stream = stream_on(link.writer);
    const char *bytes = pattern_new(BULK * 10);
    size_t total = 0;
    for (ssize_t count = 0; count >= 0; count = cml_sync_for(cml_on_stream_write(stream, bytes + total, 1000), 0))
        total += (size_t)count;
    EXPECT_BLOCKS(cml_on_stream_flush(stream));
    Peer reader;
    peer_start(&reader, read_pattern, link.reader);
    EXPECT_EQ(cml_stream_shutdown(stream), -ENOTSOCK);
    EXPECT_OK(cml_close(stream));
    EXPECT_EQ(peer_join(&reader), total);
}

GREEN_TEST(closing_a_stream_wakes_its_reader)
{
    const Link link = link_new(LINK_UNIX);
    cml_stream *stream = stream_on(link.reader);
    char line[8];
    const cml_event event = cml_on_read_line(stream, line, sizeof line);
    Peer reader;
    write_text(link.writer, "part");
    start_waiting(&reader, &event);
    EXPECT_OK(cml_close(stream));
    EXPECT_EQ(peer_join(&reader), CML_CLOSED);
    EXPECT_EQ(cml_stream_write(stream, "x", 1), CML_CLOSED);
    EXPECT_EQ(cml_close(link.reader), CML_CLOSED);
}
