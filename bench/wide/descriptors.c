/* Calls on descriptors that need not wait, each beside the bare system calls that it makes. */
#include "shape.h"

#include <fcntl.h>
#include <unistd.h>

static double pipe_pair(const struct trial *trial)
{
    cml_io *reader = NULL;
    cml_io *writer = NULL;
    must(cml_pipe(&reader, &writer));
    double start = wall_ns();
    for (int64_t round = 0; round < trial->rounds; round++) {
        char byte = 0;
        check(cml_write(writer, &byte, 1), 1);
        check(cml_read(reader, &byte, 1), 1);
    }
    cml_release(reader);
    cml_release(writer);
    return ns_per(start, trial->rounds);
}

static double bare_pipe_pair(const struct trial *trial)
{
    int ends[2];
    check(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
    double start = wall_ns();
    for (int64_t round = 0; round < trial->rounds; round++) {
        char byte = 0;
        check(write(ends[1], &byte, 1), 1);
        check(read(ends[0], &byte, 1), 1);
    }
    close(ends[0]);
    close(ends[1]);
    return ns_per(start, trial->rounds);
}

static void make_pipe_once(void)
{
    cml_io *reader = NULL;
    cml_io *writer = NULL;
    must(cml_pipe(&reader, &writer));
    cml_release(reader);
    cml_release(writer);
}

static void make_bare_pipe_once(void)
{
    int ends[2];
    check(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
    close(ends[0]);
    close(ends[1]);
}

TIMED_LOOP(make_pipe, make_pipe_once())
TIMED_LOOP(make_bare_pipe, make_bare_pipe_once())

const struct shape descriptor_shapes[] = {
    {"io/write-read", "pair", pipe_pair, .settings = IN_A_RUN},
    {"io/write-read-bare", "pair", bare_pipe_pair, .settings = IN_A_RUN},
    {"io/make-pipe", "pipe", make_pipe, .settings = IN_A_RUN},
    {"io/make-pipe-bare", "pipe", make_bare_pipe, .settings = IN_A_RUN},
    {0},
};
