/* A file system such as NFS may report a failed write only when the file is closed. */
#include <stdlib.h>
#include <unistd.h>

#include "support/net.h"

/* Returns a file for which close(2) fails, as its number is no longer open. */
static cml_io *file_that_fails_to_close(void)
{
    char path[] = "/tmp/cml-test-XXXXXX";
    cml_io *file = adopted(mkstemp(path));
    EXPECT_EQ(unlink(path), 0);
    EXPECT_EQ(close(cml_io_fd(file)), 0);
    return file;
}

GREEN_TEST(d4_closing_a_file_returns_the_error_of_the_system_call)
{
    cml_io *file = file_that_fails_to_close();
    EXPECT_EQ(cml_close(file), -EBADF);
    EXPECT_EQ(cml_close(file), CML_CLOSED);
}

GREEN_TEST(d4_closing_the_stream_of_a_file_returns_the_error_of_the_system_call)
{
    cml_stream *stream = NULL;
    CML_DEFER_RELEASE(stream);
    EXPECT_OK(cml_stream_open(&stream, file_that_fails_to_close()));
    EXPECT_EQ(cml_close(stream), -EBADF);
}
