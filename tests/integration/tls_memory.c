/* Fails each of the library's own allocations in turn. OpenSSL's allocations are not affected. */
#include <search.h>
#include <stdlib.h>

#include "tls_issuer.h"

static atomic_long allocations_left; /* until one fails; 0 or less: none fails */

#define WRAP(Result, name, parameters, arguments)                                            \
    Result __real_##name parameters;                                                         \
    Result __wrap_##name parameters;                                                         \
    Result __wrap_##name parameters                                                          \
    {                                                                                        \
        return atomic_fetch_sub(&allocations_left, 1) == 1 ? NULL : __real_##name arguments; \
    }

WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *memory, size_t size), (memory, size))
WRAP(char *, strdup, (const char *text), (text))
WRAP(void *, tsearch, (const void *key, void **tree, int (*compare)(const void *, const void *)), (key, tree, compare))

static const cml_tls_identity wildcard = {"wildcard.pem", NULL};

#define RICH_SERVER(list) MUTUAL_SERVER(.identities = &wildcard, .identity_count = 1, .protocols = (list))

/* Returns whether an allocation has failed. */
static bool stop_failing(void)
{
    return atomic_exchange(&allocations_left, 0) <= 0;
}

static int reload_without_memory(void *unused)
{
    (void)unused;
    cml_tls *client = side_new(CLIENT(.certificate = "client.pem", .protocols = "old,new"));
    cml_tls *server = side_new(RICH_SERVER("old"));
    long failures = 0;
    for (int status = -ENOMEM; status != CML_OK; failures++) {
        EXPECT_TEXT(meet(client, "a.example.test", server).client->protocol, "old");
        allocations_left = failures + 1;
        status = reload(server, RICH_SERVER("new"));
        EXPECT_EQ(status, stop_failing() ? -ENOMEM : CML_OK);
    }
    EXPECT(failures > 6);
    EXPECT_TEXT(meet(client, "a.example.test", server).client->protocol, "new");
    return CML_OK;
}

SINGLE_TEST(m1_a_reload_without_memory_changes_nothing)
{
    EXPECT_OK(cml_run(reload_without_memory, NULL, &(cml_options){.workers = 1}));
}

/* One thread drives both ends, so that nothing but the streams allocates. A call that lacked memory is repeated. */
static int exchange_by_turns(Ends ends)
{
    bool has_written = false;
    for (int turn = 0; turn < 100; turn++) {
        if (!has_written)
            has_written = cml_stream_write(ends.server, "x", 1) == 1;
        const ssize_t flushed = cml_sync_for(cml_on_stream_flush(ends.server), A_MOMENT);
        const ssize_t count = cml_sync_for(cml_on_stream_read(ends.client, &(char){0}, 1), A_MOMENT);
        if (count == 1)
            return CML_OK;
        EXPECT(flushed == CML_OK || flushed == CML_TIMEOUT || flushed == -ENOMEM);
        EXPECT(count == CML_TIMEOUT || count == -ENOMEM);
    }
    return -ENOMEM;
}

static int shake_hands_without_memory(void *unused)
{
    (void)unused;
    cml_tls *client = side_new(CLIENT(.certificate = "client.pem"));
    cml_tls *server = side_new(MUTUAL_SERVER());
    long failures = 0;
    for (bool has_failed = true; has_failed; failures++) {
        const Ends ends = ends_of(client, "localhost", server);
        allocations_left = failures + 1;
        const int status = exchange_by_turns(ends);
        has_failed = stop_failing();
        EXPECT(status == CML_OK || has_failed);
        const cml_tls_info *info = NULL;
        EXPECT_EQ(cml_tls_handshake(ends.server, &info), CML_OK);
        EXPECT_TEXT(info->peer_name, "client");
    }
    EXPECT(failures > 6);
    return CML_OK;
}

SINGLE_TEST(m1_a_handshake_that_lacked_memory_never_loses_the_peers_name)
{
    EXPECT_OK(cml_run(shake_hands_without_memory, NULL, &(cml_options){.workers = 1}));
}
