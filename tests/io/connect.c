/* Connecting, and Happy Eyeballs over lists of loopback addresses. */
#include "support/net.h"
#include "support/process.h"

static cml_io *connection;

static int race(const cml_address *addresses, int count, cml_time stagger)
{
    const cml_connect_request request = {
        .out = &connection, .addresses = addresses, .count = (size_t)count, .stagger = stagger};
    return (int)cml_sync(cml_on_connect(&request));
}

static void expect_connection_to(cml_io *listener)
{
    write_text(cml_own(connection), "won");
    expect_text(accepted_from(listener), "won");
    write_text(connection, "again");
    EXPECT_BLOCKS(cml_on_read(connection, &(char){0}, 1));
}

GREEN_TEST(the_first_address_has_a_head_start)
{
    cml_io *first = listener_new();
    cml_io *second = listener_new();
    const cml_address addresses[] = {address_of(first), address_of(second)};
    EXPECT_OK(race(addresses, 2, AN_HOUR));
    expect_connection_to(first);
    EXPECT_BLOCKS(cml_on_accept(second, &(cml_io *){NULL}));
}

GREEN_TEST(a_failure_starts_the_next_address_at_once)
{
    cml_io *listener = listener_new();
    const cml_address addresses[] = {address_of(refuser_new()), {{0}, 0}, address_of(listener)};
    EXPECT_OK(race(addresses, 3, CML_FOREVER));
    expect_connection_to(listener);
}

GREEN_TEST(a_stalled_address_is_overtaken_and_closed)
{
    cml_io *listener = listener_new();
    const cml_address addresses[] = {address_of(staller_new()), address_of(staller_new()), address_of(listener)};
    const int before = process_descriptor_count();
    const cml_time began = cml_now();
    EXPECT_OK(race(addresses, 3, CML_MS(5)));
    EXPECT(cml_now() - began >= CML_MS(10));
    EXPECT_EQ(process_descriptor_count(), before + 1);
    expect_connection_to(listener);
}

ONE_WORKER_TEST(the_usual_head_start_is_a_quarter_of_a_second)
{
    cml_io *listener = listener_new();
    const cml_address addresses[] = {address_of(staller_new()), address_of(listener)};
    const cml_time began = cml_now();
    EXPECT_OK(cml_connect(&connection, addresses, 2));
    EXPECT(cml_now() - began >= CML_MS(250));
    expect_connection_to(listener);
}

static int make_room(void *staller)
{
    let_others_run();
    accepted_from(staller);
    return CML_OK;
}

/* The kernel sends its second SYN after a second. */
ONE_WORKER_TEST(an_address_that_was_overtaken_can_still_win)
{
    cml_io *slow = staller_new();
    const cml_address addresses[] = {address_of(slow), address_of(staller_new()), address_of(refuser_new())};
    EXPECT_OK(cml_spawn(make_room, slow));
    EXPECT_OK(race(addresses, 3, CML_US(100)));
    expect_connection_to(slow);
}

GREEN_TEST(a_long_list_is_tried_to_its_end)
{
    cml_io *listener = listener_new();
    cml_address addresses[40];
    addresses[0] = address_of(staller_new());
    for (int i = 1; i < COUNT_OF(addresses); i++)
        addresses[i] = i < COUNT_OF(addresses) - 1 ? addresses[0] : address_of(listener);
    limit_descriptors(CML_MOST_ADDRESSES + 1);
    EXPECT_OK(race(addresses, COUNT_OF(addresses), CML_US(50)));
    allow_descriptors();
    expect_connection_to(listener);
}

GREEN_TEST(where_all_fail_the_networks_error_is_given)
{
    const cml_address addresses[] = {{{0}, 0}, address_of(refuser_new()), {{0}, 0}};
    const int before = process_descriptor_count();
    EXPECT_EQ(cml_connect(&connection, addresses, 3), -ECONNREFUSED);
    EXPECT_EQ(cml_connect(&connection, addresses, 1), -EAFNOSUPPORT);
    EXPECT_EQ(cml_tcp_connect(&connection, LOOPBACK, cml_address_port(&addresses[1])), -ECONNREFUSED);
    limit_descriptors(0);
    EXPECT_EQ(cml_connect(&connection, &addresses[1], 1), -EMFILE);
    allow_descriptors();
    EXPECT(connection == NULL);
    EXPECT_EQ(process_descriptor_count(), before);
}

static int connect_to_port(void *listener)
{
    return cml_tcp_connect(&connection, LOOPBACK, port_of(listener));
}

GREEN_TEST(e8_a_connect_that_is_lost_or_interrupted_is_closed_again)
{
    cml_io *staller = staller_new();
    const int before = process_descriptor_count();
    EXPECT_CHOICE(cml_choose(cml_branch(connect_to_port, staller), cml_after(A_MOMENT)), 1, CML_OK);
    EXPECT_EQ(cml_within(A_MOMENT, connect_to_port, staller), CML_TIMEOUT);
    EXPECT_EQ(call_interrupted(CML_CANCELED, connect_to_port, staller), CML_CANCELED);
    Peer peer;
    peer_start_blocked(&peer, connect_to_port, staller);
    cml_group_cancel(peer.group);
    EXPECT_EQ(peer_join(&peer), CML_CANCELED);
    EXPECT(connection == NULL);
    EXPECT_EQ(process_descriptor_count(), before);
}

GREEN_TEST(of_two_connects_in_a_choice_one_is_left)
{
    cml_io *listener = listener_new();
    cml_io *staller = staller_new();
    const int before = process_descriptor_count();
    EXPECT_CHOICE(cml_choose(cml_branch(connect_to_port, staller), cml_branch(connect_to_port, listener)), 1, CML_OK);
    EXPECT_EQ(process_descriptor_count(), before + 1);
    expect_connection_to(listener);
}
