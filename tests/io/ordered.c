/* cml_choose_first, and timers that are due, against descriptors whose news the reactor has yet to hear. */
#include <poll.h>
#include <unistd.h>

#include "support/net.h"

/* Holds the worker, so that the reactor is not polled meanwhile. */
static void await_input(const cml_io *io)
{
    EXPECT_EQ(poll(&(struct pollfd){.fd = cml_io_fd(io), .events = POLLIN}, 1, -1), 1);
}

LINK_TEST(e1_a_choice_in_order_sees_input_that_came_before_it)
{
    const cml_event read = cml_on_read(link.reader, &(char){0}, 1);
    EXPECT_BLOCKS(read);
    EXPECT_CHOICE(cml_choose_first(read, cml_always()), 1, CML_OK);
    EXPECT_EQ(write(cml_io_fd(link.writer), "x", 1), 1);
    await_input(link.reader);
    EXPECT_CHOICE(cml_choose_first(cml_never(), read, cml_always()), 1, 1);
    EXPECT_BLOCKS(read);
    EXPECT_OK(cml_close(link.writer));
    await_input(link.reader);
    EXPECT_CHOICE(cml_choose_first(cml_never(), cml_on_readable(cml_io_fd(link.reader)), cml_always()), 1, CML_OK);
    EXPECT_CHOICE(cml_choose_first(read, cml_after(0)), 0, 0);
}

GREEN_TEST(e1_a_choice_in_order_sees_a_connection_that_came_before_it)
{
    cml_io *listener = listener_new();
    cml_io *connection = NULL;
    const cml_event accept = cml_on_accept(listener, &connection);
    EXPECT_BLOCKS(accept);
    connected_to(listener);
    await_input(listener);
    EXPECT_CHOICE(cml_choose_first(cml_never(), accept, cml_always()), 1, CML_OK);
    cml_release(connection);
}
