/* What a handshake establishes: the peer's name, the server's certificate by SNI, and the protocol by ALPN. */
#include <openssl/x509v3.h>
#include <string.h>

#include "tls_issuer.h"

VERSIONS_TEST(each_side_learns_the_verified_name_of_the_other)
{
    const Infos infos = meet(side_new(CLIENT(.certificate = "client.pem")), "LocalHost.", side_new(MUTUAL_SERVER()));
    EXPECT_TEXT(infos.server->peer_name, "client");
    EXPECT_TEXT(infos.client->peer_name, "localhost");
    EXPECT_TEXT(infos.server->server_name, "localhost");
    EXPECT_TEXT(infos.client->server_name, "localhost");
    EXPECT_TEXT(infos.server->protocol, "");
    EXPECT(X509_check_host(infos.client->peer_certificate, "localhost", 0, 0, NULL) == 1);
    EXPECT(X509_check_host(infos.server->peer_certificate, "client", 0, 0, NULL) == 1);
}

VERSIONS_TEST(an_address_is_a_name_but_no_server_name)
{
    const Infos infos = meet(side_new(CLIENT()), "127.0.0.1", side_new(SERVER("good.pem")));
    EXPECT_TEXT(infos.client->peer_name, "127.0.0.1");
    EXPECT_TEXT(infos.server->server_name, "");
}

static void expect_anonymous(const cml_tls_info *info)
{
    EXPECT_TEXT(info->peer_name, "");
    EXPECT(info->peer_certificate == NULL);
}

static int accept_anything(int is_valid, X509_STORE_CTX *check)
{
    (void)is_valid;
    (void)check;
    return 1;
}

VERSIONS_TEST(a_certificate_that_was_not_verified_gives_no_name)
{
    cml_tls *client = side_new(CLIENT(.insecure = true, .certificate = "client.pem"));
    cml_tls *server = side_new(SERVER("good.pem"));
    for (int i = 0; i < 2; i++) {
        const Infos infos = meet(client, "localhost", server);
        EXPECT_EQ(infos.client->resumed, i == 1);
        expect_anonymous(infos.client);
        expect_anonymous(infos.server);
    }
    cml_tls *lenient_server = side_new(MUTUAL_SERVER());
    SSL_CTX_set_verify(cml_tls_openssl(lenient_server), SSL_VERIFY_PEER, accept_anything);
    expect_anonymous(meet(side_new(CLIENT(.certificate = "untrusted.pem")), "localhost", lenient_server).server);
    expect_anonymous(meet(side_new(CLIENT()), "localhost", lenient_server).server);
    EXPECT_TEXT(meet(client, "localhost", lenient_server).server->peer_name, "client");
}

GREEN_TEST(a_name_is_whole_plain_text_or_else_empty)
{
    char long_name[1000] = "";
    memset(long_name, 'n', sizeof long_name - 1);
    const struct {
        Holder holder;
        const char *name;
    } cases[] = {
        {{.name = "Zo\xC3\xAB M\xC3\xBCller", .alternatives = "DNS:other.test"}, "Zo\xC3\xAB M\xC3\xBCller"},
        {{.name = long_name}, long_name},
        {{.name = "Users", .last_name = "ann"}, "ann"},
        {{.alternatives = "IP:10.0.0.1,URI:spiffe://test/job,DNS:job.test"}, "spiffe://test/job"},
        {{.alternatives = "email:ann@example.test"}, "ann@example.test"},
        {{.name = NULL}, ""},
        {{.name = "admin\0.guest", .name_length = 12, .alternatives = "DNS:other.test"}, ""},
        {{.name = "ann\r\n+OK"}, ""},
        {{.name = "ann\x1B[2J"}, ""},
        {{.name = "ann\x7F"}, ""},
        {{.name = "ann\xC2\x85"}, ""},                      /* next line */
        {{.name = "ann\xE2\x80\xA8"}, ""},                  /* line separator */
        {{.name = "ann\xE2\x80\x8F"}, ""},                  /* right-to-left mark */
        {{.alternatives = "DER:30:05:82:03:61:00:62"}, ""}, /* DNS:a, a NUL, and b */
    };
    cml_tls *server = side_new(MUTUAL_SERVER());
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Infos infos = meet(side_new(CLIENT(.certificate = issue_to(cases[i].holder))), "localhost", server);
        EXPECT_TEXT(infos.server->peer_name, cases[i].name);
        EXPECT(infos.server->peer_certificate != NULL);
    }
}

static int shake_hands(void *stream)
{
    return cml_tls_handshake(stream, NULL);
}

GREEN_TEST(the_handshake_call_waits_until_it_can_answer_and_reports_failure)
{
    cml_tls *server = side_new(SERVER("good.pem"));
    const Ends ends = ends_of(side_new(CLIENT()), "localhost", server);
    EXPECT_EQ(cml_within(A_MOMENT, shake_hands, ends.server), CML_TIMEOUT);
    Peer client;
    peer_start(&client, shake_hands, ends.client);
    const cml_tls_info *info = NULL;
    EXPECT_OK(cml_tls_handshake(ends.server, &info));
    EXPECT_OK(peer_join(&client));
    EXPECT_OK(cml_close(ends.server));
    EXPECT_OK(call_interrupted(CML_CANCELED, shake_hands, ends.server));
    EXPECT_TEXT(info->server_name, "localhost");

    const Ends refused = ends_of(side_new(CLIENT()), "elsewhere.test", server);
    expect_handshake(refused, CML_TLS_WRONG_NAME, CML_TLS_REFUSED);
    info = NULL;
    EXPECT_EQ(cml_tls_handshake(refused.client, &info), CML_TLS_WRONG_NAME);
    EXPECT(info == NULL);
}

GREEN_TEST(m1_only_a_tls_stream_has_a_handshake_and_an_ssl_object)
{
    cml_stream *plain = stream_on(link_new(LINK_UNIX).reader);
    EXPECT_EQ(cml_tls_handshake(plain, NULL), -EINVAL);
    EXPECT_EQ(cml_tls_handshake(NULL, NULL), -EINVAL);
    EXPECT(cml_tls_stream_openssl(plain) == NULL && cml_tls_stream_openssl(NULL) == NULL);
}

VERSIONS_TEST(both_ssl_objects_export_the_same_keying_material)
{
    const Ends ends = ends_of(side_new(CLIENT()), "localhost", side_new(SERVER("good.pem")));
    converse(ends);
    unsigned char keys[2][32] = {{0}, {1}};
    for (int i = 0; i < 2; i++)
        EXPECT_EQ(SSL_export_keying_material(cml_tls_stream_openssl(i ? ends.client : ends.server), keys[i],
                                             sizeof keys[i], "test", 4, NULL, 0, 0),
                  1);
    EXPECT_EQ(memcmp(keys[0], keys[1], sizeof keys[0]), 0);
}

GREEN_TEST(a_host_that_the_user_has_exempted_from_the_check_is_not_reported)
{
    const Ends ends = ends_of(side_new(CLIENT()), "elsewhere.test", side_new(SERVER("good.pem")));
    EXPECT(SSL_set1_host(cml_tls_stream_openssl(ends.client), NULL));
    EXPECT_TEXT(converse(ends).client->peer_name, "");
}

static long serial_seen_by(cml_stream *client)
{
    return ASN1_INTEGER_get(X509_get0_serialNumber(SSL_get0_peer_certificate(cml_tls_stream_openssl(client))));
}

VERSIONS_TEST(the_server_name_chooses_the_certificate)
{
    const cml_tls_identity identities[] = {
        {issue(.serial = 2, .alternatives = "DNS:*.Example.test"), NULL},
        {issue(.serial = 3, .name = "unused.test", .alternatives = "DNS:other.test,DNS:WWW.example.test"), NULL},
        {issue(.serial = 4, .alternatives = "DNS:other.test,DNS:first.example.test"), NULL},
        {issue(.serial = 5, .name = "common.test"), NULL},
    };
    const cml_tls_options options = SERVER(issue(.serial = 1, .alternatives = "DNS:first.example.test"),
                                           .identities = identities, .identity_count = COUNT_OF(identities));
    static const struct {
        const char *sent, *reported;
        long serial;
    } cases[] = {
        {"a.example.test", "a.example.test", 2},
        {"A.EXAMPLE.Test.", "a.example.test", 2},
        {"www.example.test", "www.example.test", 3},
        {"other.test", "other.test", 3},
        {"first.example.test", "first.example.test", 1},
        {"common.test", "common.test", 5},
        {"unused.test", "unused.test", 1},
        {"example.test", "example.test", 1},
        {"a.b.example.test", "a.b.example.test", 1},
        {"test", "test", 1},
        {NULL, "", 1},
        {".", "", 1},
        {".example.test", "", 1},
        {"*.example.test", "", 1},
        {"a..test", "", 1},
        {"../a.example.test", "", 1},
        {"a\r\n.example.test", "", 1},
    };
    cml_tls *server = side_new(options);
    cml_tls *client = side_new(CLIENT(.insecure = true));
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < COUNT_OF(cases); i++) {
            const Ends ends = ends_of(client, "localhost", server);
            char name[32];
            snprintf(name, sizeof name, "%s", cases[i].sent ? cases[i].sent : "");
            EXPECT(SSL_set_tlsext_host_name(cml_tls_stream_openssl(ends.client), cases[i].sent ? name : NULL));
            EXPECT_TEXT(converse(ends).server->server_name, cases[i].reported);
            EXPECT_EQ(serial_seen_by(ends.client), cases[i].serial);
        }
        EXPECT_OK(reload(server, options));
    }
}

static int choose_among_key_types(void *unused)
{
    (void)unused;
    const cml_tls_identity identities[] = {
        {issue(.serial = 2, .alternatives = "DNS:both.test"), NULL},
        {issue(.serial = 3, .alternatives = "DNS:both.test,DNS:rsa.test", .rsa_bits = 2048), NULL},
    };
    cml_tls *server = side_new(SERVER("good.pem", .identities = identities, .identity_count = 2));
    static const struct {
        const char *host, *algorithms;
        long serial;
    } cases[] = {
        {"both.test", "ECDSA+SHA256", 2},
        {"both.test", "RSA-PSS+SHA256", 3},
        {"rsa.test", "ECDSA+SHA256:RSA-PSS+SHA256", 3}, /* the default's key must not be left in place */
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        cml_tls *client = side_new(CLIENT());
        char algorithms[32];
        snprintf(algorithms, sizeof algorithms, "%s", cases[i].algorithms);
        EXPECT(SSL_CTX_set1_sigalgs_list(cml_tls_openssl(client), algorithms));
        const Ends ends = ends_of(client, cases[i].host, server);
        converse(ends);
        EXPECT_EQ(serial_seen_by(ends.client), cases[i].serial);
    }
    return CML_OK;
}

SINGLE_TEST(a_name_may_have_a_certificate_for_each_type_of_key)
{
    EXPECT_OK(cml_run(choose_among_key_types, NULL, NULL));
}

VERSIONS_TEST(the_servers_preference_chooses_the_protocol)
{
    static const struct {
        const char *client, *server, *chosen;
    } cases[] = {{"http/1.1,h2", "h2,http/1.1", "h2"}, {"h,h22,x", "h2,x", "x"}, {NULL, "h2", ""}, {"h2", NULL, ""}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        cml_tls *client = side_new(CLIENT(.protocols = cases[i].client));
        cml_tls *server = side_new(SERVER("good.pem", .protocols = cases[i].server));
        for (int round = 0; round < 2; round++) {
            const Infos infos = meet(client, "localhost", server);
            EXPECT_EQ(infos.client->resumed, round == 1);
            EXPECT_TEXT(infos.client->protocol, cases[i].chosen);
            EXPECT_TEXT(infos.server->protocol, cases[i].chosen);
        }
    }
    expect_refusal(
        ends_of(side_new(CLIENT(.protocols = "imap")), "localhost", side_new(SERVER("good.pem", .protocols = "h2"))),
        CML_TLS_PROTOCOL);
}

SINGLE_TEST(m1_bad_protocols_and_identities_are_refused)
{
    cml_tls *tls = NULL;
    char too_long[257] = "";
    memset(too_long, 'p', sizeof too_long - 1);
    const char *lists[] = {"", ",", "h2,", ",h2", "a,,b", "h2, http/1.1", "h2\n", too_long};
    for (int i = 0; i < COUNT_OF(lists); i++)
        EXPECT_EQ(make_side(&tls, CLIENT(.protocols = lists[i])), -EINVAL);
    const cml_tls_identity identities[] = {{"good.pem", NULL}, {NULL, "good.key"}, {issue(.serial = 1), NULL}};
    EXPECT_EQ(make_side(&tls, CLIENT(.certificate = "good.pem", .identities = identities, .identity_count = 1)),
              -EINVAL);
    EXPECT_EQ(make_side(&tls, SERVER("good.pem", .identities = identities)), -EINVAL);
    EXPECT_EQ(make_side(&tls, SERVER("good.pem", .identity_count = 1)), -EINVAL);
    EXPECT_EQ(make_side(&tls, SERVER("good.pem", .identities = identities, .identity_count = 2)), -EINVAL);
    EXPECT_EQ(make_side(&tls, SERVER("good.pem", .identities = &identities[2], .identity_count = 1)), CML_TLS_BAD_FILE);
    EXPECT(tls == NULL);
}

/* A program that was built against version 0.1 may have anything in the padding at the end of its options. */
SINGLE_TEST(the_options_of_an_older_program_are_understood)
{
    struct {
        bool server;
        const char *certificate, *key, *trusted;
        bool insecure;
    } older;
    memset(&older, 0xFF, sizeof older);
    older.server = true;
    older.certificate = "good.pem";
    older.key = older.trusted = NULL;
    older.insecure = false;
    enter_certificates();
    cml_tls *tls = NULL;
    EXPECT_OK(cml_tls_new_raw(&tls, (const void *)&older, sizeof older));
    cml_release(tls);
}
