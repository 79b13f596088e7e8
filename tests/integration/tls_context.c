/* Programs that take a side's SSL_CTX, and make settings of their own. */
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "tls_issuer.h"

static int verify_and_count(X509_STORE_CTX *check, void *calls)
{
    ++*(int *)calls;
    return X509_verify_cert(check);
}

static int count_call(SSL *ssl, void *calls)
{
    (void)ssl;
    ++*(int *)calls;
    return 1;
}

VERSIONS_TEST(resumption_skips_a_users_callback_only_on_request)
{
    for (int i = 0; i < 8; i++) {
        const bool is_server = i & 1;
        const bool is_verifier = i & 2;
        const bool is_kept = i & 4;
        cml_tls_options options[] = {CLIENT(.certificate = "client.pem"), MUTUAL_SERVER()};
        options[is_server].keep_resumption = is_kept;
        cml_tls *sides[2];
        sides[is_server] = exact_side_new(options[is_server]);
        sides[!is_server] = side_new(options[!is_server]);
        int calls = 0;
        if (is_verifier)
            SSL_CTX_set_cert_verify_callback(cml_tls_openssl(sides[is_server]), verify_and_count, &calls);
        else
            SSL_CTX_set_cert_cb(cml_tls_openssl(sides[is_server]), count_call, &calls);
        EXPECT(!resumes(sides[0], "localhost", sides[1]));
        EXPECT_EQ(resumes(sides[0], "localhost", sides[1]), is_kept);
        EXPECT(is_kept || calls == 2);
    }
}

static int accept_unseen(X509_STORE_CTX *check, void *arg)
{
    (void)check;
    (void)arg;
    return 1;
}

VERSIONS_TEST(d8_a_callback_that_replaces_the_verification_gives_no_name)
{
    cml_tls *client = side_new(CLIENT(.certificate = "untrusted.pem", .keep_resumption = true));
    cml_tls *server = side_new(SERVER("untrusted.pem", .trusted = "authority.crt", .keep_resumption = true));
    SSL_CTX_set_cert_verify_callback(cml_tls_openssl(client), accept_unseen, NULL);
    SSL_CTX_set_cert_verify_callback(cml_tls_openssl(server), accept_unseen, NULL);
    for (int i = 0; i < 2; i++) {
        const Infos infos = meet(client, "localhost", server);
        EXPECT_TEXT(infos.client->peer_name, "");
        EXPECT_TEXT(infos.server->peer_name, "");
        EXPECT(!infos.client->peer_certificate && !infos.server->peer_certificate);
    }
}

static int pass_hello(SSL *ssl, int *alert, void *arg) /* NOLINT(readability-non-const-parameter) */
{
    (void)ssl;
    (void)alert;
    (void)arg;
    return SSL_CLIENT_HELLO_SUCCESS;
}

VERSIONS_TEST(d8_a_reload_also_ends_the_sessions_in_openssls_own_cache)
{
    for (int replaces_hello = 0; replaces_hello < 2; replaces_hello++) {
        cml_tls *client = side_new(CLIENT(.certificate = "client.pem"));
        cml_tls *server = side_new(MUTUAL_SERVER(.keep_resumption = true));
        SSL_CTX *context = cml_tls_openssl(server);
        SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_SERVER);
        SSL_CTX_set_num_tickets(context, 1);
        EXPECT(SSL_CTX_set_session_id_context(context, (const unsigned char *)"mine", 4));
        if (replaces_hello)
            SSL_CTX_set_client_hello_cb(context, pass_hello, NULL);
        EXPECT(!resumes(client, "localhost", server));
        EXPECT_OK(reload(server, SERVER("good.pem", .trusted = "stranger.crt", .keep_resumption = true)));
        expect_refusal(ends_of(client, "localhost", server), CML_TLS_UNTRUSTED);
    }
}

VERSIONS_TEST(no_session_is_resumed_if_the_server_name_cannot_be_bound)
{
    cml_tls *client = side_new(CLIENT());
    cml_tls *server = side_new(SERVER("good.pem", .keep_resumption = true));
    SSL_CTX_set_client_hello_cb(cml_tls_openssl(server), pass_hello, NULL);
    EXPECT(!resumes(client, "localhost", server) && !resumes(client, "localhost", server));
}

/* Returns the client's session. The SSL objects talk through memory, without a stream. */
static SSL_SESSION *meet_directly(SSL_CTX *client_context, SSL_CTX *server_context, SSL_SESSION *offer)
{
    SSL *client = SSL_new(client_context);
    SSL *server = SSL_new(server_context);
    BIO *ends[2];
    EXPECT(client && server && BIO_new_bio_pair(&ends[0], 0, &ends[1], 0));
    SSL_set_bio(client, ends[0], ends[0]);
    SSL_set_bio(server, ends[1], ends[1]);
    EXPECT(SSL_set_session(client, offer) && SSL_set_tlsext_host_name(client, (char[]){"localhost"}));
    EXPECT_EQ(SSL_set_alpn_protos(client, (const unsigned char *)"\2h2", 3), 0);
    for (int flight = 0; flight < 4; flight++) {
        (void)SSL_connect(client);
        (void)SSL_accept(server);
    }
    EXPECT(SSL_write(server, "x", 1) == 1 && SSL_read(client, &(char){0}, 1) == 1 && !SSL_session_reused(server));
    SSL_SESSION *session = SSL_SESSION_dup(SSL_get_session(client));
    SSL_free(client);
    SSL_free(server);
    return session;
}

VERSIONS_TEST(the_context_also_serves_ssl_objects_that_the_user_makes)
{
    for (int is_mutual = 0; is_mutual < 2; is_mutual++) {
        SSL_CTX *client = cml_tls_openssl(side_new(CLIENT(.certificate = "client.pem")));
        SSL_CTX *server = cml_tls_openssl(side_new(is_mutual ? MUTUAL_SERVER() : SERVER("good.pem")));
        SSL_SESSION *session = meet_directly(client, server, NULL);
        SSL_SESSION_free(meet_directly(client, server, session));
        SSL_SESSION_free(session);
    }
}

static int switch_context(SSL *ssl, int *alert, void *context) /* NOLINT(readability-non-const-parameter) */
{
    (void)alert;
    return SSL_set_SSL_CTX(ssl, context) ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

VERSIONS_TEST(a_server_name_callback_can_switch_to_the_context_of_another_side)
{
    cml_tls *client = side_new(CLIENT());
    cml_tls *server = exact_side_new(SERVER("wrong_name.pem"));
    SSL_CTX_set_tlsext_servername_callback(cml_tls_openssl(server), switch_context);
    SSL_CTX_set_tlsext_servername_arg(cml_tls_openssl(server), cml_tls_openssl(side_new(SERVER("good.pem"))));
    EXPECT(!resumes(client, "localhost", server) && !resumes(client, "localhost", server));
}

static X509 *read_certificate(const char *path)
{
    FILE *file = fopen(path, "r");
    EXPECT(file != NULL);
    X509 *certificate = PEM_read_X509(file, NULL, NULL, NULL);
    fclose(file);
    return certificate;
}

GREEN_TEST(extra_chain_certificates_are_sent)
{
    const cml_tls_options options = MUTUAL_SERVER();
    cml_tls *client = side_new(CLIENT(.certificate = "client.pem"));
    cml_tls *server = side_new(options);
    EXPECT(SSL_CTX_add_extra_chain_cert(cml_tls_openssl(server), read_certificate("stranger.crt")));
    for (int i = 0; i < 2; i++) {
        const Ends ends = ends_of(client, "localhost", server);
        converse(ends);
        EXPECT_EQ(sk_X509_num(SSL_get_peer_cert_chain(cml_tls_stream_openssl(ends.client))), 2);
        EXPECT_OK(reload(server, options));
    }
}

GREEN_TEST(the_user_can_load_a_key_that_has_a_passphrase)
{
    cml_tls *client = side_new(CLIENT());
    SSL_CTX *context = cml_tls_openssl(client);
    SSL_CTX_set_default_passwd_cb_userdata(context, (char[]){"secret"});
    EXPECT(SSL_CTX_use_certificate_chain_file(context, "good.crt") &&
           SSL_CTX_use_PrivateKey_file(context, "locked.key", SSL_FILETYPE_PEM));
    EXPECT_TEXT(meet(client, "localhost", side_new(MUTUAL_SERVER())).server->peer_name, "good");
}

GREEN_TEST(a_chain_is_checked_up_to_its_root_if_the_root_is_trusted)
{
    const char *whole = compose("<authority.crt", "<intermediate.crt", "<authority.crl", "<intermediate.crl");
    cml_tls *server = side_new(SERVER("delegated.pem"));
    for (int is_option = 0; is_option < 2; is_option++) {
        cml_tls *client = side_new((cml_tls_options){.trusted = is_option ? whole : NULL});
        SSL_CTX *context = cml_tls_openssl(client);
        EXPECT(is_option || SSL_CTX_load_verify_file(context, whole));
        X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_CRL_CHECK | X509_V_FLAG_CRL_CHECK_ALL);
        const Ends ends = ends_of(client, "localhost", server);
        converse(ends);
        EXPECT_EQ(sk_X509_num(SSL_get0_verified_chain(cml_tls_stream_openssl(ends.client))), 3);
    }
}

GREEN_TEST(each_reload_decides_anew_whether_an_intermediate_may_end_a_chain)
{
    const char *files[] = {"intermediate.crt", compose("<authority.crt", "<intermediate.crt")};
    cml_tls *client = side_new((cml_tls_options){.trusted = files[0]});
    cml_tls *server = side_new(SERVER("delegated.pem"));
    for (int i = 0; i < 3; i++) {
        const Ends ends = ends_of(client, "localhost", server);
        converse(ends);
        EXPECT_EQ(sk_X509_num(SSL_get0_verified_chain(cml_tls_stream_openssl(ends.client))), 2 + i % 2);
        EXPECT_OK(reload(client, (cml_tls_options){.trusted = files[(i + 1) % 2]}));
    }
}

static int find_revoked(X509_STORE_CTX *check)
{
    X509_STORE_CTX_set_error(check, X509_V_ERR_CERT_REVOKED);
    return 0;
}

GREEN_TEST(a_reload_keeps_the_checks_of_the_store)
{
    cml_tls *client = side_new(CLIENT());
    cml_tls *server = side_new(SERVER("good.pem"));
    X509_STORE_set_check_revocation(SSL_CTX_get_cert_store(cml_tls_openssl(client)), find_revoked);
    for (int i = 0; i < 3; i++) {
        expect_handshake(ends_of(client, "localhost", server), CML_TLS_BAD_CERTIFICATE, CML_TLS_REFUSED);
        EXPECT_OK(reload(client, CLIENT()));
    }
}

static int expect_connection(int is_valid, X509_STORE_CTX *check)
{
    EXPECT(X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx()) != NULL);
    return is_valid;
}

GREEN_TEST(a_reload_does_not_call_the_stores_callback)
{
    const cml_tls_options options = CLIENT(.certificate = "untrusted.pem");
    cml_tls *client = side_new(options);
    X509_STORE_set_verify_cb(SSL_CTX_get_cert_store(cml_tls_openssl(client)), expect_connection);
    EXPECT_OK(reload(client, options));
    EXPECT(!resumes(client, "localhost", side_new(SERVER("good.pem"))));
}

/* SSL_CERT_FILE stands for the system's authorities. */
static int reload_with_own_authorities(void *unused)
{
    (void)unused;
    const cml_tls_options options = {.certificate = "client.pem"};
    cml_tls *client = side_new(options);
    X509_STORE *store = X509_STORE_new();
    EXPECT(X509_STORE_load_file(store, "authority.crt"));
    SSL_CTX_set_cert_store(cml_tls_openssl(client), store);
    for (int i = 0; i < 3; i++) {
        expect_handshake(ends_of(client, "localhost", side_new(SERVER("untrusted.pem"))), CML_TLS_UNTRUSTED,
                         CML_TLS_REFUSED);
        EXPECT(!resumes(client, "localhost", side_new(SERVER("good.pem"))));
        EXPECT_OK(reload(client, options));
    }
    return CML_OK;
}

SINGLE_TEST(a_reload_does_not_put_the_systems_authorities_in_place_of_the_users)
{
    EXPECT_OK(setenv("SSL_CERT_FILE", "stranger.crt", 1));
    EXPECT_OK(cml_run(reload_with_own_authorities, NULL, NULL));
}
