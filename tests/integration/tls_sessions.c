/* Session resumption. The program is linked with --wrap=time, so that a test can advance the library's calendar. */
#include <time.h>

#include "tls_issuer.h"

enum { HOUR = 60 * 60 };

static _Atomic time_t time_skipped;

time_t __real_time(time_t *out);
time_t __wrap_time(time_t *out);

time_t __wrap_time(time_t *out) /* NOLINT(readability-non-const-parameter) */
{
    EXPECT(out == NULL);
    return __real_time(NULL) + time_skipped;
}

VERSIONS_TEST(sessions_are_resumed_by_default_with_all_names_known)
{
    for (int is_mutual = 0; is_mutual < 2; is_mutual++) {
        cml_tls *client = side_new(CLIENT(.certificate = "client.pem"));
        cml_tls *server = side_new(is_mutual ? MUTUAL_SERVER() : SERVER("good.pem"));
        EXPECT(!resumes(client, "localhost", server));
        for (int i = 0; i < 3; i++) {
            EXPECT(resumes(client, "LOCALHOST.", server));
            const Infos infos = meet(client, "localhost", server);
            EXPECT(infos.client->resumed && infos.client->peer_certificate);
            EXPECT_EQ(infos.server->peer_certificate != NULL, is_mutual);
            EXPECT_TEXT(infos.client->peer_name, "localhost");
            EXPECT_TEXT(infos.server->peer_name, is_mutual ? "client" : "");
            EXPECT_TEXT(infos.server->server_name, "localhost");
        }
    }
}

VERSIONS_TEST(either_side_can_turn_resumption_off)
{
    for (int i = 0; i < 4; i++) {
        cml_tls *client = side_new(CLIENT(.certificate = "client.pem", .no_resumption = i % 2));
        cml_tls *server =
            side_new(SERVER("good.pem", .trusted = i < 2 ? NULL : "authority.crt", .no_resumption = !(i % 2)));
        EXPECT(!resumes(client, "localhost", server) && !resumes(client, "localhost", server));
    }
}

VERSIONS_TEST(connections_that_overlap_share_a_session)
{
    cml_tls *client = side_new(CLIENT(.certificate = "client.pem"));
    cml_tls *server = side_new(MUTUAL_SERVER());
    EXPECT(!resumes(client, "localhost", server));
    Ends ends[3];
    for (int i = 0; i < COUNT_OF(ends); i++)
        expect_handshake(ends[i] = ends_of(client, "localhost", server), CML_OK, CML_OK);
    for (int i = 0; i < COUNT_OF(ends); i++)
        EXPECT(converse(ends[i]).client->resumed);
}

VERSIONS_TEST(a_client_offers_a_session_only_to_the_host_that_it_verified)
{
    cml_tls *client = side_new(CLIENT());
    cml_tls *server = side_new(SERVER("good.pem"));
    EXPECT(!resumes(client, "127.0.0.1", server) && !resumes(client, "localhost", server));
    expect_handshake(ends_of(client, "127.0.0.2", server), CML_TLS_WRONG_NAME, CML_TLS_REFUSED);
    expect_handshake(ends_of(client, "other.test", server), CML_TLS_WRONG_NAME, CML_TLS_REFUSED);
    EXPECT(resumes(client, "127.0.0.1", server) && resumes(client, "localhost", server));
}

static SSL_SESSION *session_from(const cml_tls *client, const char *host, const cml_tls *server)
{
    const Ends ends = ends_of(client, host, server);
    converse(ends);
    return SSL_SESSION_dup(SSL_get_session(cml_tls_stream_openssl(ends.client)));
}

/* Offers the session, as a client that ignores the rules would. */
static bool is_accepted(const SSL_SESSION *session, const cml_tls *client, const char *host, const cml_tls *server)
{
    const Ends ends = ends_of(client, host, server);
    SSL_SESSION *copy = SSL_SESSION_dup(session);
    EXPECT(SSL_set_session(cml_tls_stream_openssl(ends.client), copy));
    SSL_SESSION_free(copy);
    return converse(ends).server->resumed;
}

VERSIONS_TEST(a_server_resumes_a_session_only_for_its_own_server_name)
{
    cml_tls *client = side_new(CLIENT(.certificate = "client.pem", .insecure = true));
    for (int is_mutual = 0; is_mutual < 2; is_mutual++) {
        const cml_tls_options options = is_mutual ? MUTUAL_SERVER() : SERVER("good.pem");
        cml_tls *server = side_new(options);
        SSL_SESSION *session = session_from(client, "a.test", server);
        EXPECT(!is_accepted(session, client, "b.test", server));
        EXPECT(!is_accepted(session, client, "127.0.0.1", server));
        EXPECT(!is_accepted(session, client, "a.test", side_new(options)));
        EXPECT(is_accepted(session, client, "a.test", server));
        SSL_SESSION_free(session);
    }
}

VERSIONS_TEST(a_reload_of_either_side_ends_its_sessions)
{
    for (int is_mutual = 0; is_mutual < 2; is_mutual++) {
        const cml_tls_options options[] = {CLIENT(.certificate = "client.pem"),
                                           is_mutual ? MUTUAL_SERVER() : SERVER("good.pem")};
        cml_tls *sides[] = {side_new(options[0]), side_new(options[1])};
        EXPECT(!resumes(sides[0], "localhost", sides[1]));
        for (int i = 0; i < 2; i++) {
            const Ends opened_before = ends_of(sides[0], "localhost", sides[1]);
            EXPECT_OK(reload(sides[i], options[i]));
            EXPECT(!converse(opened_before).client->resumed);
            EXPECT(!resumes(sides[0], "localhost", sides[1]));
            EXPECT(resumes(sides[0], "localhost", sides[1]));
        }
    }
}

VERSIONS_TEST(a_session_does_not_outlive_the_trust_in_its_peer)
{
    cml_tls *client = side_new(CLIENT(.certificate = "client.pem"));
    cml_tls *server = side_new(MUTUAL_SERVER());
    EXPECT(!resumes(client, "localhost", server));
    EXPECT_OK(reload(server, SERVER("good.pem", .trusted = "stranger.crt")));
    expect_refusal(ends_of(client, "localhost", server), CML_TLS_UNTRUSTED);
    EXPECT_OK(reload(server, MUTUAL_SERVER()));
    EXPECT(!resumes(client, "localhost", server));
    EXPECT_OK(reload(client, (cml_tls_options){.certificate = "client.pem", .trusted = "stranger.crt"}));
    expect_handshake(ends_of(client, "localhost", server), CML_TLS_UNTRUSTED, CML_TLS_REFUSED);
}

/* Resumes just before the seconds have passed, and expects that renewal not to have extended the session. */
static void expect_session_life(const cml_tls *client, const cml_tls *server, time_t seconds)
{
    EXPECT(!resumes(client, "localhost", server));
    time_skipped += seconds - 100;
    EXPECT(resumes(client, "localhost", server));
    time_skipped += 101;
    EXPECT(!resumes(client, "localhost", server));
}

VERSIONS_TEST(a_session_ends_with_a_certificate_or_after_two_hours)
{
    const char *brief = issue(.alternatives = "DNS:localhost", .seconds = HOUR);
    expect_session_life(side_new(CLIENT()), side_new(SERVER(brief)), HOUR);
    expect_session_life(side_new(CLIENT(.certificate = brief)), side_new(MUTUAL_SERVER()), HOUR);
    expect_session_life(side_new(CLIENT()), side_new(SERVER("good.pem")), (time_t)2 * HOUR);
}

VERSIONS_TEST(a_ticket_survives_one_change_of_keys_but_not_two)
{
    cml_tls *client = side_new(CLIENT());
    cml_tls *server = side_new(SERVER("good.pem"));
    SSL_SESSION *session = session_from(client, "localhost", server);
    for (int changes = 1; changes <= 2; changes++) {
        time_skipped += (time_t)12 * HOUR;
        EXPECT(!resumes(client, "localhost", server));
        EXPECT_EQ(is_accepted(session, client, "localhost", server), changes == 1);
    }
    SSL_SESSION_free(session);
}

GREEN_TEST(a_late_ticket_does_not_extend_a_session)
{
    cml_tls *client = side_new(CLIENT());
    cml_tls *server = side_new(SERVER("good.pem"));
    const Ends ends = ends_of(client, "localhost", server);
    expect_handshake(ends, CML_OK, CML_OK);
    time_skipped += (time_t)3 * HOUR;
    converse(ends);
    EXPECT(!resumes(client, "localhost", server));
}

VERSIONS_TEST(d8_a_session_from_another_host_gives_no_name)
{
    cml_tls *client = side_new(CLIENT());
    cml_tls *server = side_new(SERVER("good.pem"));
    SSL_SESSION *session = session_from(client, "localhost", server);
    const Ends ends = ends_of(client, "other.test", server);
    SSL *ssl = cml_tls_stream_openssl(ends.client);
    EXPECT(SSL_set_session(ssl, session) && SSL_set_tlsext_host_name(ssl, (char[]){"localhost"}));
    SSL_SESSION_free(session);
    EXPECT_TEXT(converse(ends).client->peer_name, "");
}

VERSIONS_TEST(a_stream_with_settings_of_its_own_neither_leaves_nor_takes_a_session)
{
    cml_tls *client = side_new(CLIENT());
    cml_tls *stranger = side_new(SERVER("untrusted.pem"));
    const Ends careless = ends_of(client, "localhost", stranger);
    SSL_set_verify(cml_tls_stream_openssl(careless.client), SSL_VERIFY_NONE, NULL);
    converse(careless);
    expect_handshake(ends_of(client, "localhost", stranger), CML_TLS_UNTRUSTED, CML_TLS_REFUSED);

    cml_tls *server = side_new(SERVER("good.pem"));
    EXPECT(!resumes(client, "localhost", server));
    const Ends strict = ends_of(client, "localhost", server);
    SSL_set_verify(cml_tls_stream_openssl(strict.server), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    expect_refusal(strict, CML_TLS_NO_CERTIFICATE);
}

GREEN_TEST(a_ticket_goes_out_with_the_servers_first_output)
{
    cml_tls *client = side_new(CLIENT());
    cml_tls *server = side_new(SERVER("good.pem"));
    const Ends ends = ends_of(client, "localhost", server);
    expect_handshake(ends, CML_OK, CML_OK);
    send_text(ends.client, "upload\n");
    EXPECT_OK(cml_stream_shutdown(ends.client));
    expect_line(ends.server, "upload\n");
    EXPECT_EQ(read_byte(ends.server), 0);
    EXPECT_BLOCKS(cml_on_read(cml_stream_io(ends.client), &(char){0}, 1));
    EXPECT_OK(cml_stream_shutdown(ends.server));
    EXPECT_EQ(read_byte(ends.client), 0);
    EXPECT(resumes(client, "localhost", server));
}

/* Large certificates fill the caches quickly. Each host name costs the client and the server one session. */
static int overfill_caches(void *unused)
{
    (void)unused;
    enum { HOSTS = 160, PADDING = 60000 };
    const char *large = issue(.alternatives = "DNS:*.many.test", .padding = PADDING);
    cml_tls *client = side_new(CLIENT(.certificate = large));
    cml_tls *server = side_new(SERVER(large, .trusted = "authority.crt"));
    int64_t halfway = 0;
    char host[32];
    for (int i = 0; i < HOSTS; i++) {
        snprintf(host, sizeof host, "%d.many.test", i);
        EXPECT(!resumes(client, host, server));
        halfway = i == HOSTS / 2 ? process_heap_bytes() : halfway;
    }
    EXPECT(process_heap_bytes() - halfway < MIB(1) && process_heap_bytes() < MIB(34));
    EXPECT(resumes(client, host, server) && !resumes(client, "0.many.test", server));
    return CML_OK;
}

SINGLE_TEST(sessions_take_bounded_memory_and_the_oldest_go_first)
{
    EXPECT_OK(cml_run(overfill_caches, NULL, &(cml_options){.workers = 1}));
}
