/* Regular files, terminals and the standard descriptors: D1 and D2. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

static cml_io *opened(const char *path, int flags)
{
    cml_io *file = NULL;
    EXPECT_OK(cml_file_open(&file, path, flags, 0600));
    return cml_own(file);
}

static cml_io *file_holding(const char *bytes, size_t size)
{
    char path[] = "/tmp/cml-test-XXXXXX";
    cml_io *writer = adopted(mkstemp(path));
    cml_io *reader = opened(path, O_RDONLY);
    EXPECT_EQ(unlink(path), 0);
    EXPECT_OK(cml_write_all(writer, bytes, size, NULL));
    return reader;
}

GREEN_TEST(d1_a_file_is_written_and_read_back)
{
    EXPECT_EQ(read_pattern(file_holding(pattern_new(300000), 300000)), 300000);
}

GREEN_TEST(d1_a_file_is_always_ready_and_a_lost_read_leaves_its_offset)
{
    cml_io *file = file_holding(pattern_new(60), 60);
    char byte = 0;
    cml_event read = cml_on_read(file, &byte, 1);
    for (size_t i = 0; i < 60; i++) {
        lose(read);
        if (i % 3 == 0)
            EXPECT_CHOICE(cml_try_choose(read), 0, 1);
        else
            EXPECT_EQ(win_against_always(i % 3 == 1 ? read : cml_branch(sync_event, &read)), 1);
        EXPECT_EQ(byte, pattern_at(i));
    }
    expect_end(file);
}

static int count_turns(void *turns)
{
    while (cml_yield() == CML_OK)
        ++*(atomic_int *)turns;
    return CML_OK;
}

/* A device has no page cache, so its reads go to the pool. */
ONE_WORKER_TEST(d1_others_run_while_a_file_is_read)
{
    static atomic_int turns;
    cml_io *file = opened("/dev/null", O_RDONLY);
    EXPECT_OK(cml_spawn(count_turns, &turns));
    EXPECT_OK(cml_yield());
    const int before = turns;
    for (int i = 0; i < 20; i++)
        expect_end(file);
    EXPECT(turns > before);
}

GREEN_TEST(a_files_errors_are_statuses)
{
    EXPECT_EQ(cml_file_open(&(cml_io *){NULL}, "/nonexistent/file", O_RDONLY, 0), -ENOENT);
    EXPECT_EQ(cml_read(opened("/", O_RDONLY), &(char){0}, 1), -EISDIR);
    EXPECT_EQ(cml_write(opened("/dev/full", O_WRONLY), "x", 1), -ENOSPC);
    EXPECT_EQ(cml_write(file_holding("", 0), "x", 1), -EBADF);
    expect_end(adopted(open("/dev/null", O_RDONLY)));
}

GREEN_TEST(a_stream_reads_the_lines_of_a_file)
{
    cml_stream *stream = stream_on(file_holding("one\ntwo\nrest", 12));
    char line[8];
    lose(cml_on_read_line(stream, line, sizeof line));
    EXPECT_CHOICE(cml_try_choose(cml_on_read_line(stream, line, sizeof line)), 0, 4);
    expect_line(stream, "two\n");
    expect_line(stream, "rest");
    expect_line(stream, "");
}

static void open_terminal(int fds[2])
{
    fds[1] = posix_openpt(O_RDWR | O_NOCTTY);
    EXPECT_EQ(unlockpt(fds[1]), 0);
    fds[0] = open(ptsname(fds[1]), O_RDWR | O_NOCTTY);
}

/* fds[0] stands for the shell's own descriptor. */
static void expect_input_leaves_flags(const int fds[2])
{
    const int flags = fcntl(fds[0], F_GETFL);
    EXPECT_EQ(dup2(fds[0], STDIN_FILENO), STDIN_FILENO);
    cml_io *input = adopted(STDIN_FILENO);
    EXPECT_EQ(cml_io_fd(input), STDIN_FILENO);
    EXPECT_BLOCKS(cml_on_read(input, &(char){0}, 1));
    EXPECT_EQ(write(fds[1], "typed\n", 6), 6);
    expect_text(input, "typed\n");
    EXPECT_EQ(fcntl(fds[0], F_GETFL), flags);
    EXPECT_EQ(cml_io_detach(input), STDIN_FILENO);
    EXPECT_EQ(fcntl(STDIN_FILENO, F_GETFL), flags);
    EXPECT_EQ(fcntl(STDIN_FILENO, F_GETFD), 0);
}

static void expect_output_leaves_flags(const int fds[2])
{
    const int flags = fcntl(fds[0], F_GETFL);
    EXPECT_EQ(dup2(fds[0], STDOUT_FILENO), STDOUT_FILENO);
    cml_io *output = adopted(STDOUT_FILENO);
    EXPECT(fill_link((Link){.writer = output}) > 0);
    EXPECT_EQ(fcntl(fds[0], F_GETFL), flags);
    EXPECT_EQ(cml_io_detach(output), STDOUT_FILENO);
}

GREEN_TEST(d2_standard_descriptors_keep_their_flags_and_block_no_worker)
{
    const int own_output = dup(STDOUT_FILENO);
    int fds[2];
    EXPECT_EQ(pipe(fds), 0);
    expect_input_leaves_flags(fds);
    expect_output_leaves_flags((int[]){fds[1], fds[0]});
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    expect_input_leaves_flags(fds);
    expect_output_leaves_flags(fds);
    open_terminal(fds);
    expect_input_leaves_flags(fds);
    expect_output_leaves_flags(fds);
    EXPECT_EQ(dup2(own_output, STDOUT_FILENO), STDOUT_FILENO);
}

GREEN_TEST(d2_standard_input_that_becomes_blocking_blocks_no_worker)
{
    int fds[2];
    EXPECT_EQ(pipe2(fds, O_NONBLOCK), 0);
    cml_io *input = adopted(dup2(fds[0], STDIN_FILENO));
    EXPECT_EQ(fcntl(fds[0], F_SETFL, 0), 0);
    EXPECT_BLOCKS(cml_on_read(input, &(char){0}, 1));
}

GREEN_TEST(the_master_of_a_terminal_stays_the_same_terminal)
{
    int fds[2];
    open_terminal(fds);
    cml_io *terminal = adopted(fds[0]);
    cml_io *master = adopted(fds[1]);
    EXPECT_BLOCKS(cml_on_read(master, &(char){0}, 1));
    write_text(terminal, "shown");
    expect_text(master, "shown");
    write_text(master, "one\ntwo\n");
    cml_stream *lines = stream_on(terminal);
    expect_line(lines, "one\n");
    expect_line(lines, "two\n");
}

GREEN_TEST(any_descriptor_that_can_be_polled_can_be_adopted)
{
    cml_io *counter = adopted(eventfd(0, 0));
    uint64_t value = 0;
    const cml_event read = cml_on_read(counter, &value, sizeof value);
    Peer reader;
    start_waiting(&reader, &read);
    EXPECT_EQ(cml_write(counter, &(uint64_t){42}, sizeof value), sizeof value);
    EXPECT_EQ(peer_join(&reader), sizeof value);
    EXPECT_EQ(value, 42);
}

GREEN_TEST(d2_every_new_descriptor_is_close_on_exec)
{
    enum { MOST = 64 };
    bool was_open[MOST];
    for (int fd = 0; fd < MOST; fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    const int before = process_descriptor_count();
    link_new(LINK_TCP);
    link_new(LINK_UNIX);
    const Link link = link_new(LINK_PIPE);
    opened("/dev/null", O_RDONLY);
    cml_io *udp = NULL;
    cml_signals *signals = NULL;
    cml_process *process = NULL;
    EXPECT_OK(cml_udp_bind(&udp, LOOPBACK, 0));
    EXPECT_OK(cml_signals_open(&signals, &(int){1}, 1));
    EXPECT_OK(cml_process_start(&process, (const char *[]){"true", NULL},
                                &(cml_process_options){.output.kind = CML_STDIO_PIPE}));
    EXPECT(cml_own(udp) && cml_own(signals) && cml_own(process));
    const cml_event readable = cml_on_readable(cml_io_fd(link.reader));
    Peer waiter;
    start_waiting(&waiter, &readable);
    EXPECT(process_descriptor_count() >= before + 14);
    for (int fd = 0; fd < MOST; fd++)
        EXPECT(was_open[fd] || fcntl(fd, F_GETFD) != 0);
    write_text(link.writer, "x");
    EXPECT_OK(peer_join(&waiter));
}
