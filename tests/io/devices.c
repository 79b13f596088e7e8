/* FIFOs, terminals, files under limits, and closed standard streams. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include "support/net.h"
#include "support/process.h"

static cml_io *opened(const char *path, int flags)
{
    cml_io *file = NULL;
    EXPECT_OK(cml_file_open(&file, path, flags, 0));
    return cml_own(file);
}

GREEN_TEST(a_fifo_ends_only_after_a_writer_has_come_and_gone)
{
    char folder[] = "/tmp/cml-test-XXXXXX";
    char path[64];
    EXPECT(mkdtemp(folder) != NULL);
    snprintf(path, sizeof path, "%s/fifo", folder);
    EXPECT_EQ(mkfifo(path, 0600), 0);
    cml_io *reader = opened(path, O_RDONLY);
    const int inherited = open(path, O_RDONLY | O_NONBLOCK);
    EXPECT_BLOCKS(cml_on_read(reader, &(char){0}, 1));
    cml_io *writer = opened(path, O_WRONLY);
    EXPECT_EQ(unlink(path) + rmdir(folder), 0);
    EXPECT_BLOCKS(cml_on_read(reader, &(char){0}, 1));
    write_text(writer, "late");
    EXPECT_OK(cml_close(writer));
    expect_text(reader, "late");
    expect_end(reader);
    /* As for `program < fifo`, whose writer has gone before the program starts. */
    EXPECT_EQ(fcntl(inherited, F_SETFL, 0), 0);
    expect_end(adopted(inherited));
}

static int write_for_ever(void *io)
{
    static const char text[4000];
    for (;;)
        CML_TRY(cml_write_all(io, text, sizeof text, NULL));
}

GREEN_TEST(k4_a_write_to_a_terminals_master_keeps_its_limit)
{
    const int master = posix_openpt(O_RDWR | O_NOCTTY);
    EXPECT_EQ(unlockpt(master), 0);
    const int terminal = open(ptsname(master), O_RDWR | O_NOCTTY);
    struct termios raw;
    EXPECT_EQ(tcgetattr(terminal, &raw), 0);
    cfmakeraw(&raw);
    EXPECT_EQ(tcsetattr(terminal, TCSANOW, &raw), 0);
    EXPECT_EQ(cml_within(CML_MS(50), write_for_ever, adopted(master)), CML_TIMEOUT);
    EXPECT_EQ(fcntl(master, F_GETFL) & O_NONBLOCK, 0);
}

static int read_for_ever(void *io)
{
    for (char text[64];;)
        CML_TRY(cml_read(io, text, sizeof text));
}

static int open_for_ever(void *path)
{
    for (cml_io *file = NULL;; cml_release(file))
        CML_TRY(cml_file_open(&file, path, O_RDONLY, 0));
}

GREEN_TEST(k4_a_limit_ends_loops_of_file_calls)
{
    EXPECT_EQ(cml_within(A_MOMENT, read_for_ever, opened("/dev/zero", O_RDONLY)), CML_TIMEOUT);
    EXPECT_EQ(cml_within(A_MOMENT, read_for_ever, opened("/proc/self/exe", O_RDONLY)), CML_TIMEOUT);
    EXPECT_EQ(cml_within(A_MOMENT, write_for_ever, opened("/dev/null", O_WRONLY)), CML_TIMEOUT);
    EXPECT_EQ(cml_within(A_MOMENT, open_for_ever, (char[]){"/dev/null"}), CML_TIMEOUT);
}

GREEN_TEST(d1_a_file_that_is_partly_cached_is_read_in_full)
{
    enum { SIZE = 1 << 18, CHUNK = 4096 };
    static char text[SIZE];
    char path[] = "/var/tmp/cml-test-XXXXXX"; /* /tmp is often in memory */
    const int fd = mkstemp(path);
    const char *pattern = pattern_new(SIZE);
    EXPECT_EQ(unlink(path), 0);
    for (off_t offset = 0; offset < SIZE; offset += CHUNK)
        EXPECT_EQ(pwrite(fd, pattern + offset, CHUNK, offset), CHUNK);
    EXPECT_EQ(fsync(fd) + posix_fadvise(fd, SIZE / 2, 0, POSIX_FADV_DONTNEED), 0);
    EXPECT_EQ(cml_read(adopted(fd), text, SIZE), SIZE);
    EXPECT_EQ(memcmp(text, pattern, SIZE), 0);
}

GREEN_TEST(d2_a_broken_pipe_raises_no_sigpipe_on_an_older_kernel)
{
    fail_system_call(SYS_pwritev2, EOPNOTSUPP);
    const Link link = link_new(LINK_PIPE);
    write_text(link.writer, "x");
    EXPECT_OK(cml_close(link.reader));
    EXPECT_EQ(cml_write(link.writer, "x", 1), -EPIPE);
}

static int count_open_standard_streams(void *unused)
{
    (void)unused;
    for (LinkKind kind = LINK_TCP; kind <= LINK_PIPE; kind++)
        link_new(kind);
    opened("/dev/null", O_RDONLY);
    cml_signals *signals = NULL;
    EXPECT_OK(cml_signals_open(&signals, (int[]){SIGUSR1}, 1));
    cml_process *child = NULL;
    const cml_process_options options = {.input.kind = CML_STDIO_PIPE, .output.kind = CML_STDIO_NULL};
    EXPECT_OK(cml_process_start(&child, (const char *[]){"cat", NULL}, &options));
    int count = 0;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    cml_release(child);
    cml_release(signals);
    return count;
}

TEST(d2_closed_standard_streams_stay_closed)
{
    int saved[STDERR_FILENO + 1];
    for (int fd = 0; fd < COUNT_OF(saved); fd++) {
        saved[fd] = fcntl(fd, F_DUPFD, COUNT_OF(saved));
        close(fd);
    }
    const int count = test_run(count_open_standard_streams, NULL);
    for (int fd = 0; fd < COUNT_OF(saved); fd++)
        dup2(saved[fd], fd);
    EXPECT_EQ(count, 0);
}
