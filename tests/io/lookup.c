/* Looking up names, with a resolver of the test's own that can be slow: D3. */
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Only the types are libc's. */
#define getaddrinfo libc_getaddrinfo
#define freeaddrinfo libc_freeaddrinfo
#include <netdb.h>
#undef getaddrinfo
#undef freeaddrinfo

#include "support/net.h"
#include "support/process.h"

int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **list);
void freeaddrinfo(struct addrinfo *list);

static atomic_bool is_asked, may_answer;
static atomic_int lists_held;

typedef struct {
    struct addrinfo info;
    union {
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address;
} Entry;

/* A name spells the families of its loopback addresses, such as "x664". One that starts with 's' is slow. */
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **list)
{
    (void)hints;
    is_asked = true;
    while (*host == 's' && !may_answer)
        usleep(100);
    const size_t count = strlen(++host);
    if (count == 0)
        return EAI_NONAME;
    Entry *entries = calloc(count, sizeof *entries);
    const uint16_t port = htons((uint16_t)strtol(service, NULL, 10));
    for (size_t i = 0; i < count; i++) {
        Entry *entry = &entries[i];
        if (host[i] == '4')
            entry->address.v4 = (struct sockaddr_in){AF_INET, port, {htonl(INADDR_LOOPBACK)}, {0}};
        else
            entry->address.v6 = (struct sockaddr_in6){AF_INET6, port, 0, IN6ADDR_LOOPBACK_INIT, 0};
        entry->info = (struct addrinfo){
            .ai_family = entry->address.v4.sin_family,
            .ai_addr = (struct sockaddr *)&entry->address,
            .ai_addrlen = host[i] == '4' ? sizeof entry->address.v4 : sizeof entry->address.v6,
            .ai_next = i + 1 < count ? &entries[i + 1].info : NULL,
        };
    }
    lists_held++;
    *list = &entries->info;
    return 0;
}

void freeaddrinfo(struct addrinfo *list)
{
    lists_held--;
    free(list);
}

static void expect_families(const char *host, size_t capacity, const char *families)
{
    cml_address addresses[2 * CML_MOST_ADDRESSES];
    EXPECT_EQ(cml_lookup(host, 80, addresses, capacity), strlen(families));
    for (size_t i = 0; families[i] != '\0'; i++) {
        char text[CML_ADDRESS_TEXT_SIZE];
        EXPECT_CONTAINS(cml_address_text(&addresses[i], text), families[i] == '4' ? "127.0.0.1:80" : "[::1]:80");
    }
}

GREEN_TEST(the_families_take_turns)
{
    expect_families("x66644", 8, "64646");
    expect_families("x44446", 8, "46444");
    expect_families("x66644", 2, "64");
    expect_families("x44444444444444444444", 2 * CML_MOST_ADDRESSES, "4444444444444444");
    EXPECT_EQ(lists_held, 0);
}

GREEN_TEST(an_address_in_text_needs_no_resolver)
{
    expect_families(LOOPBACK, 8, "4");
    expect_families("::1", 8, "6");
    EXPECT(!is_asked);
}

static cml_io *connection;
static uint16_t port;

static int connect_by_name(void *host)
{
    return cml_tcp_connect(&connection, host, port);
}

static int answer_once_asked(void *unused)
{
    (void)unused;
    sleep_until(&is_asked);
    return set_flag(&may_answer);
}

GREEN_TEST(d3_a_lookup_holds_no_worker)
{
    port = port_of(listener_new());
    EXPECT_OK(cml_spawn(answer_once_asked, NULL));
    EXPECT_OK(connect_by_name("s4"));
    cml_release(connection);
}

GREEN_TEST(d3_a_lookup_is_guard_work_and_no_commit_point)
{
    EXPECT_CHOICE(cml_choose(cml_always(), cml_branch(connect_by_name, "x")), 1, -EHOSTUNREACH);
    port = port_of(staller_new());
    EXPECT_CHOICE(cml_choose(cml_branch(connect_by_name, "x4"), cml_after(CML_MS(5))), 1, CML_OK);
}

static int abandon_lookups(void *unused)
{
    (void)unused;
    EXPECT(cml_own_with("released", trace) != NULL);
    EXPECT_EQ(cml_within(A_MOMENT, connect_by_name, "s4"), CML_TIMEOUT);
    EXPECT_BLOCKS(cml_on_connect(&(cml_connect_request){.out = &connection, .host = "s4"}));
    cml_address address = {0};
    const cml_lookup_request request = {"s4", 80, &address, 1};
    EXPECT_CHOICE(cml_choose(cml_on_lookup(&request), cml_after(A_MOMENT)), 1, CML_OK);
    EXPECT(address.size == 0 && connection == NULL);
    return CML_OK;
}

static int abandon_and_end(void *unused)
{
    EXPECT_OK(cml_contained(abandon_lookups, unused));
    EXPECT_TRACE("released");
    return set_flag(&may_answer);
}

TEST(a_slow_lookup_is_left_at_once_and_leaks_nothing)
{
    EXPECT_OK(test_run(abandon_and_end, NULL));
    EXPECT_EQ(lists_held, 0);
}

GREEN_TEST(the_connect_event_goes_on_when_its_lookup_ends)
{
    cml_io *listener = listener_new();
    EXPECT_OK(cml_spawn(answer_once_asked, NULL));
    const cml_connect_request request = {.out = &connection, .host = "s4", .port = port_of(listener)};
    EXPECT_OK(cml_sync(cml_on_connect(&request)));
    write_text(cml_own(connection), "named");
    expect_text(accepted_from(listener), "named");
}

static int connect_shielded(void *host)
{
    EXPECT_EQ(cml_sleep(CML_FOREVER), CML_CANCELED);
    EXPECT_OK(cml_shielded(connect_by_name, host));
    cml_release(connection);
    return CML_OK;
}

GREEN_TEST(k2_a_shielded_connect_by_name_works_while_the_run_ends)
{
    port = port_of(listener_new());
    EXPECT_OK(cml_spawn(connect_shielded, "x4"));
}
