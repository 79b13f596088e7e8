/* cml_stream_printf. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

enum { BUFFER = 16 * 1024, LARGE = 2500000 };

static const char *letters(size_t count)
{
    char *text = cml_own_with(calloc(count + 1, 1), free);
    for (size_t i = 0; i < count; i++)
        text[i] = (char)('a' + i % 23);
    return text;
}

static const int lengths[] = {0, 1, BUFFER - 9, BUFFER - 3, BUFFER - 2, BUFFER - 1, BUFFER, 5, 10 * BUFFER, 7};

static int print_lines(void *stream)
{
    const char *text = letters(10 * BUFFER);
    for (int i = 0; i < COUNT_OF(lengths); i++)
        CML_TRY(cml_stream_printf(stream, "%d%.*s\n", i, lengths[i], text));
    return cml_stream_flush(stream);
}

static void expect_lines(cml_stream *stream)
{
    const char *text = letters(10 * BUFFER);
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        cml_line line = {0};
        EXPECT_EQ(cml_read_until(stream, &line), lengths[i] + 2);
        EXPECT_EQ(line.text[0], '0' + i);
        EXPECT_EQ(memcmp(line.text + 1, text, (size_t)lengths[i]), 0);
    }
}

LINK_TEST(texts_of_any_length_arrive_whole_and_in_order)
{
    Peer printer;
    peer_start(&printer, print_lines, stream_on(link.writer));
    expect_lines(stream_on(link.reader));
    EXPECT_OK(peer_join(&printer));
}

GREEN_TEST(texts_of_any_length_reach_a_file)
{
    FILE *file = tmpfile();
    cml_stream *stream = stream_on(adopted(dup(fileno(file))));
    EXPECT_OK(print_lines(stream));
    const off_t size = lseek(fileno(file), 0, SEEK_CUR);
    EXPECT_OK(cml_stream_printf(stream, "%*d", LARGE, 1));
    EXPECT_EQ(lseek(fileno(file), 0, SEEK_CUR), size + LARGE);
    EXPECT_EQ(lseek(fileno(file), 0, SEEK_SET), 0);
    expect_lines(stream);
    EXPECT_EQ(fclose(file), 0);
}

static int print_half_a_buffer(void *stream)
{
    return cml_stream_printf(stream, "%*d", BUFFER / 2, 1);
}

static int win_at_once(void *unused)
{
    (void)unused;
    return CML_OK;
}

GREEN_TEST(e8_a_text_that_is_not_committed_leaves_no_byte)
{
    const Link link = link_new(LINK_PIPE);
    cml_stream *stream = stream_on(link.writer);
    const cml_event printing = cml_branch(print_half_a_buffer, stream);
    EXPECT_EQ(call_interrupted(CML_CANCELED, print_half_a_buffer, stream), CML_CANCELED);
    EXPECT_CHOICE(cml_choose(printing, cml_branch(win_at_once, NULL)), 1, CML_OK);

    const size_t filling = fill_link(link);
    EXPECT_OK(cml_stream_printf(stream, "%*d", BUFFER - 100, 2));
    EXPECT_EQ(cml_within(A_MOMENT, print_half_a_buffer, stream), CML_TIMEOUT);
    EXPECT_CHOICE(cml_choose(printing, cml_after(A_MOMENT)), 1, CML_OK);
    discard_bytes(link.reader, filling);
    EXPECT_OK(cml_close(stream));
    discard_bytes(link.reader, BUFFER - 101);
    expect_text(link.reader, "2");
    expect_end(link.reader);
}

static int print_large(void *stream)
{
    return cml_stream_printf(stream, "%*d", LARGE, 3);
}

static int flush(void *stream)
{
    return cml_stream_flush(stream);
}

GREEN_TEST(k1_a_large_text_that_is_interrupted_after_its_commit_is_kept_whole)
{
    const Link link = link_new(LINK_PIPE);
    cml_stream *stream = stream_on(link.writer);
    Peer writer;
    peer_start(&writer, print_large, stream);
    expect_text(link.reader, " ");
    cml_group_cancel(writer.group);
    EXPECT_OK(peer_join(&writer));
    peer_start(&writer, flush, stream);
    discard_bytes(link.reader, LARGE - 2);
    expect_text(link.reader, "3");
    EXPECT_OK(peer_join(&writer));
}

static int print_errno(void *stream)
{
    errno = EDOM;
    return cml_stream_printf(stream, "%200m\n");
}

GREEN_TEST(a_text_shows_the_callers_errno_even_after_a_wait)
{
    const Link link = link_new(LINK_PIPE);
    cml_stream *stream = stream_on(link.writer);
    const size_t filling = fill_link(link);
    EXPECT_OK(cml_stream_printf(stream, "%*d", BUFFER - 100, 0));
    Peer writer;
    peer_start_blocked(&writer, print_errno, stream);
    discard_bytes(link.reader, filling + BUFFER - 100);
    EXPECT_OK(peer_join(&writer));
    EXPECT_OK(cml_stream_flush(stream));
    cml_line line = {0};
    EXPECT_EQ(cml_read_until(stream_on(link.reader), &line), 201);
    EXPECT_CONTAINS(line.text, strerror(EDOM));
}

GREEN_TEST(m1_a_text_that_cannot_be_written_returns_a_status)
{
    const Link link = link_new(LINK_PIPE);
    cml_stream *stream = stream_on(link.writer);
    int (*volatile unchecked)(cml_stream *, const char *, ...) = cml_stream_printf;
    EXPECT_EQ(cml_stream_printf(NULL, "text"), -EINVAL);
    EXPECT_EQ(unchecked(stream, NULL), -EINVAL);
    EXPECT_EQ(cml_stream_printf(stream, "lost%ls", L"\x20ac"), -EILSEQ);
    EXPECT_OK(cml_stream_printf(stream, "kept"));
    EXPECT_OK(cml_stream_flush(stream));
    expect_text(link.reader, "kept");
    EXPECT_OK(cml_close(link.reader));
    EXPECT_EQ(print_large(stream), -EPIPE);
    EXPECT_OK(cml_stream_abort(stream));
    EXPECT_EQ(cml_stream_printf(stream, "late"), CML_CLOSED);
}
