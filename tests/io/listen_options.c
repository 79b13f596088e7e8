/* cml_tcp_listen_with. */

#include "support/net.h"

static cml_io *listener_with(uint16_t port, const cml_listen_options *options)
{
    cml_io *listener = NULL;
    EXPECT_OK(cml_tcp_listen_with(&listener, LOOPBACK, port, options));
    return cml_own(listener);
}

GREEN_TEST(only_listeners_that_all_ask_for_it_share_a_port)
{
    const cml_listen_options sharing = {.reuse_port = true};
    cml_io *first = listener_with(0, &sharing);
    cml_io *second = listener_with(port_of(first), &sharing);
    cml_io *refused = NULL;
    EXPECT_EQ(cml_tcp_listen(&refused, LOOPBACK, port_of(first)), -EADDRINUSE);
    EXPECT_EQ(cml_tcp_listen_with(&refused, LOOPBACK, port_of(listener_with(0, NULL)), &sharing), -EADDRINUSE);

    bool has_accepted[2] = {false, false};
    while (!has_accepted[0] || !has_accepted[1]) {
        cml_io *socket = NULL;
        connected_to(first);
        const cml_choice choice = cml_choose(cml_on_accept(first, &socket), cml_on_accept(second, &socket));
        EXPECT_OK(choice.result);
        has_accepted[choice.index] = true;
        cml_release(socket);
    }
    EXPECT_OK(cml_close(first));
    connected_to(second);
    accepted_from(second);
}

/* Linux admits one connection more than the backlog. */
GREEN_TEST(a_connect_waits_while_the_backlog_is_full)
{
    cml_io *listener = listener_with(0, &(cml_listen_options){.backlog = 2});
    for (int i = 0; i < 3; i++)
        connected_to(listener);
    cml_io *socket = NULL;
    const cml_connect_request request = {.out = &socket, .host = LOOPBACK, .port = port_of(listener)};
    EXPECT_EQ(cml_sync_for(cml_on_connect(&request), 20 * A_MOMENT), CML_TIMEOUT);
    accepted_from(listener);
    connected_to(listener);
}

GREEN_TEST(m1_bad_listen_options_are_refused)
{
    struct {
        cml_listen_options known;
        int unknown;
    } newer = {.unknown = 1};
    cml_io *listener = NULL;
    EXPECT_EQ(cml_tcp_listen_with(&listener, LOOPBACK, 0, &(cml_listen_options){.backlog = -1}), -EINVAL);
    EXPECT_EQ(cml_tcp_listen_raw(&listener, LOOPBACK, 0, &newer.known, sizeof newer), -EINVAL);
    EXPECT(!listener);
}
