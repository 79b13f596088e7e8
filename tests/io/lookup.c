/* Looking up names, with a resolver of the test's own that can be slow: D3. */
#include <netinet/in.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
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
static atomic_int lists_held, queries;

typedef struct {
    struct addrinfo info;
    union {
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address;
} Entry;

/* A name spells the families of its loopback addresses, such as "x664". One that starts with 's' is slow, and one
 * that starts with 't' fails for the time being. */
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **list)
{
    (void)hints;
    queries++;
    is_asked = true;
    if (*host == 't')
        return EAI_AGAIN;
    while (*host == 's' && !may_answer)
        usleep(1000);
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
    return CML_OK;
}

TEST(r1_a_run_ends_without_its_abandoned_lookups_which_leak_nothing)
{
    const int os_threads = process_thread_count();
    EXPECT_OK(test_run(abandon_and_end, NULL));
    may_answer = true;
    while (process_thread_count() > os_threads + UNDER_TSAN)
        usleep(100);
    EXPECT_EQ(lists_held, 0);
}

static int abandon_and_get_stuck(void *unused)
{
    abandon_and_end(unused);
    return wait_for_ever(unused);
}

TEST(r3_an_abandoned_lookup_hides_no_deadlock)
{
    EXPECT_EQ(test_run(abandon_and_get_stuck, NULL), CML_DEADLOCK);
    EXPECT_EQ(test_run(wait_for_ever, NULL), CML_DEADLOCK);
}

static int look_up(void *host)
{
    cml_address address;
    EXPECT_EQ(cml_lookup(host, 80, &address, 1), 1);
    return CML_OK;
}

static void *answer_late_from_outside(void *unused)
{
    usleep(20000);
    may_answer = true;
    return unused;
}

static int look_up_within_a_limit(void *unused)
{
    (void)unused;
    EXPECT_OK(cml_within(CML_SECONDS(1), look_up, "s4"));
    return CML_OK;
}

TEST(r3_an_awaited_lookup_is_no_deadlock_and_stops_virtual_time)
{
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, answer_late_from_outside, NULL), 0);
    const cml_options options = {.workers = test_workers(), .isolated = true, .virtual_time = true};
    EXPECT_OK(cml_run(look_up_within_a_limit, NULL, &options));
    EXPECT_EQ(pthread_join(thread, NULL), 0);
}

SINGLE_TEST(a_forked_child_does_not_wait_for_its_parents_leftover_lookup)
{
    EXPECT_OK(test_run(abandon_and_end, NULL));
    if (UNDER_SANITIZER)
        return; /* the sanitizers cannot start threads in the child of a process that has several */
    const pid_t child = fork();
    if (child == 0) {
        may_answer = true;
        _exit(test_run(look_up, "s4") != CML_OK || test_run(wait_for_ever, NULL) != CML_DEADLOCK);
    }
    int status = -1;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
}

GREEN_TEST(d3_a_temporary_failure_has_a_status_of_its_own)
{
    EXPECT_EQ(connect_by_name("t"), CML_NO_ANSWER);
    EXPECT_EQ(connect_by_name("x"), -EHOSTUNREACH);
}

enum { MOST_QUERIES = 64, NAMES = 100, ASKERS = 3 * NAMES };

/* Makes a slow name of its own for each number below 128. */
static void spell_name(char name[static 9], int number)
{
    name[0] = 's';
    for (int bit = 0; bit < 7; bit++)
        name[1 + bit] = number >> bit & 1 ? '6' : '4';
    name[8] = '\0';
}

typedef struct {
    int name;
    uint16_t port;
} Question;

static int ask(void *arg)
{
    const Question *question = arg;
    char name[9];
    spell_name(name, question->name);
    cml_address addresses[CML_MOST_ADDRESSES];
    const int count = cml_lookup(name, question->port, addresses, CML_MOST_ADDRESSES);
    CML_TRY(count);
    EXPECT_EQ(count, 7);
    for (int i = 0; i < count; i++)
        EXPECT_EQ(cml_address_port(&addresses[i]), question->port);
    char text[CML_ADDRESS_TEXT_SIZE];
    EXPECT_CONTAINS(cml_address_text(&addresses[0], text), name[1] == '4' ? "127.0.0.1" : "[::1]");
    return CML_OK;
}

/* On the one worker, every asker is waiting by the time that this returns. */
static cml_group *spawn_askers(int names)
{
    cml_group *group = cml_own(cml_group_new(CML_TOGETHER));
    for (int i = 0; i < ASKERS; i++) {
        const cml_spawn_options options = {.group = group, .copy = sizeof(Question)};
        EXPECT_OK(cml_spawn_with(&options, ask, &(Question){i % names, (uint16_t)(1 + i)}));
        EXPECT_OK(cml_yield());
    }
    return group;
}

static int ask_for_one_name(void *unused)
{
    (void)unused;
    cml_group *group = spawn_askers(1);
    may_answer = true;
    return cml_group_wait(group);
}

SINGLE_TEST(d3_lookups_of_one_name_share_a_query_and_keep_their_ports)
{
    EXPECT_OK(cml_run(ask_for_one_name, NULL, &(cml_options){.workers = 1}));
    EXPECT_EQ(queries, 1);
}

static int ask_for_many_names(void *unused)
{
    (void)unused;
    cml_group *abandoned = spawn_askers(NAMES);
    cml_group *group = spawn_askers(NAMES);
    cml_group_cancel(abandoned);
    EXPECT_OK(cml_group_wait(abandoned));
    while (queries < MOST_QUERIES)
        let_others_run();
    let_others_run();
    EXPECT_EQ(queries, MOST_QUERIES);
    may_answer = true;
    return cml_group_wait(group);
}

SINGLE_TEST(d3_lookups_beyond_the_cap_queue_and_are_all_answered)
{
    EXPECT_OK(cml_run(ask_for_many_names, NULL, &(cml_options){.workers = 1}));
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
