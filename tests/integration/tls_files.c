/* Loading and reloading certificates, keys and authorities. */
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tls_issuer.h"

#define BOM "\xEF\xBB\xBF"

static long serial_of(const cml_tls_info *info)
{
    return ASN1_INTEGER_get(X509_get0_serialNumber(info->peer_certificate));
}

static const char *numbered(long serial)
{
    return issue(.serial = serial, .alternatives = "DNS:localhost");
}

static const char *shortened(const char *path, off_t bytes)
{
    struct stat status;
    EXPECT(stat(path, &status) == 0 && truncate(path, status.st_size - bytes) == 0);
    return path;
}

static const char *with_line_ends(const char *path, const char *end)
{
    char text[8192];
    size_t length = 0;
    FILE *file = fopen(path, "r");
    for (int byte; (byte = getc(file)) != EOF && length < sizeof text - 8;)
        length += (size_t)sprintf(text + length, "%s", byte == '\n' ? end : (char[]){(char)byte, '\0'});
    fclose(file);
    return compose(text);
}

/* The client trusts only the root, so a lost intermediate would show. */
GREEN_TEST(files_load_however_they_were_saved)
{
#define CHAIN "<delegated.crt", "<intermediate.crt"
    const char *identities[] = {
        compose(CHAIN, "<delegated.key"),
        compose("<delegated.key", CHAIN),
        compose("<delegated.crt", "<delegated.key", "<intermediate.crt"),
        compose(BOM, CHAIN, "<delegated.key"),
        compose(BOM, "<delegated.key", BOM, "<delegated.crt", BOM, "<intermediate.crt"),
        compose("<delegated.crt", "\n", BOM, "<intermediate.crt", "\n", BOM, "<delegated.key"),
        compose("Bag Attributes\n    localKeyID: 01\n", "<delegated.crt", "\n# Zo\xC3\xAB\n", "<intermediate.crt", "\n",
                "<delegated.key", "the end"),
        with_line_ends(compose(BOM, CHAIN, "<delegated.key"), "\r\n"),
        with_line_ends(compose(CHAIN, "<delegated.key"), " \n    "),
        shortened(compose(CHAIN, "<delegated.key"), 1),
        shortened(with_line_ends(compose("<delegated.key", CHAIN), "\r\n"), 2),
    };
    cml_tls *client = side_new(CLIENT());
    for (int i = 0; i < COUNT_OF(identities); i++)
        EXPECT(!resumes(client, "localhost", side_new(SERVER(identities[i]))));
    const char *authorities[] = {
        compose(BOM, "<authority.crt"),
        compose("# ours\n", "<stranger.crt", "\n", BOM, "<authority.crt", "the end"),
        shortened(with_line_ends(compose("<stranger.pem", "<authority.crt"), "\r\n"), 2),
    };
    cml_tls *server = side_new(SERVER("good.pem"));
    for (int i = 0; i < COUNT_OF(authorities); i++)
        EXPECT(!resumes(side_new((cml_tls_options){.trusted = authorities[i]}), "localhost", server));
}

GREEN_TEST(missing_intermediates_come_from_the_trusted_file_but_no_root_is_sent)
{
    const cml_tls_options options = {.certificate = "delegated.pem",
                                     .trusted = compose("<authority.crt", "<intermediate.crt")};
    cml_tls *client = side_new(options);
    cml_tls *server = side_new(MUTUAL_SERVER());
    for (int i = 0; i < 2; i++) {
        const Ends ends = ends_of(client, "localhost", server);
        EXPECT_TEXT(converse(ends).server->peer_name, "delegated");
        EXPECT_EQ(sk_X509_num(SSL_get_peer_cert_chain(cml_tls_stream_openssl(ends.server))), 1);
        EXPECT_OK(reload(client, options));
    }
}

VERSIONS_TEST(a_reload_changes_new_streams_and_leaves_open_ones)
{
    const char *paths[] = {numbered(1), numbered(3)};
    const cml_tls_options client_options = CLIENT(.certificate = paths[0], .protocols = "old,new");
    cml_tls_options server_options = SERVER(paths[1], .trusted = "authority.crt", .protocols = "old");
    cml_tls *client = side_new(client_options);
    cml_tls *server = side_new(server_options);
    const Ends open = ends_of(client, "localhost", server);
    converse(open);
    const Ends half_open = ends_of(client, "localhost", server);
    EXPECT_OK(rename(numbered(2), paths[0]));
    EXPECT_OK(rename(numbered(4), paths[1]));
    server_options.protocols = "new";
    EXPECT_OK(reload(client, client_options));
    EXPECT_OK(reload(server, server_options));
    const Infos infos[] = {meet(client, "localhost", server), converse(open), converse(half_open)};
    for (int i = 0; i < COUNT_OF(infos); i++) {
        EXPECT_EQ(serial_of(infos[i].server), i == 0 ? 2 : 1);
        EXPECT_EQ(serial_of(infos[i].client), i == 0 ? 4 : 3);
        EXPECT_TEXT(infos[i].client->protocol, i == 0 ? "new" : "old");
    }
}

GREEN_TEST(a_failed_reload_names_the_file_and_changes_nothing)
{
    const char *other = numbered(2);
    const char *empty = compose("");
    const char *cut_chain = shortened(compose("<delegated.pem", "<intermediate.crt"), 100);
    const char *cut_trust = shortened(compose("<authority.crt", "<stranger.crt"), 100);
    const char *weak = issue(.name = "weak.test", .rsa_bits = 512);
    const struct {
        cml_tls_identity first, second;
        const char *trusted, *culprit;
        int status;
    } cases[] = {
        {{"absent.pem", NULL}, {other, NULL}, "authority.crt", "absent.pem", -ENOENT},
        {{"good.crt", "absent.key"}, {other, NULL}, "authority.crt", "absent.key", -ENOENT},
        {{"good.crt", "client.key"}, {other, NULL}, "authority.crt", "client.key", CML_TLS_WRONG_KEY},
        {{"good.crt", weak}, {other, NULL}, "authority.crt", weak, CML_TLS_WRONG_KEY},
        {{"good.crt", "locked.key"}, {other, NULL}, "authority.crt", "locked.key", CML_TLS_BAD_FILE},
        {{".", NULL}, {other, NULL}, "authority.crt", ".", CML_TLS_BAD_FILE},
        {{empty, NULL}, {other, NULL}, "authority.crt", empty, CML_TLS_BAD_FILE},
        {{cut_chain, NULL}, {other, NULL}, "authority.crt", cut_chain, CML_TLS_BAD_FILE},
        {{other, NULL}, {weak, NULL}, "authority.crt", weak, CML_TLS_BAD_FILE},
        {{other, NULL}, {other, NULL}, "absent.crt", "absent.crt", -ENOENT},
        {{other, NULL}, {other, NULL}, empty, empty, CML_TLS_BAD_FILE},
        {{other, NULL}, {other, NULL}, cut_trust, cut_trust, CML_TLS_BAD_FILE},
    };
    const char *culprit = "unset";
    cml_tls *client = side_new(CLIENT(.certificate = "client.pem"));
    cml_tls *server = side_new(SERVER(numbered(1), .trusted = "authority.crt", .failed_file = &culprit));
    EXPECT(culprit == NULL && !resumes(client, "localhost", server));
    for (int i = 0; i < COUNT_OF(cases); i++) {
        EXPECT_EQ(
            reload(server, SERVER(cases[i].first.certificate, .key = cases[i].first.key, .trusted = cases[i].trusted,
                                  .identities = &cases[i].second, .identity_count = 1, .failed_file = &culprit)),
            cases[i].status);
        EXPECT_TEXT(culprit, cases[i].culprit);
    }
    EXPECT(resumes(client, "localhost", server));
    EXPECT_EQ(serial_of(meet(client, "LOCALHOST", server).client), 1);
    EXPECT_EQ(serial_of(meet(side_new(CLIENT(.certificate = "client.pem")), "localhost", server).client), 1);
}

GREEN_TEST(m1_a_reload_cannot_change_what_a_side_verifies)
{
    cml_tls *server = side_new(MUTUAL_SERVER());
    EXPECT_EQ(reload(server, SERVER("good.pem")), -EINVAL);
    EXPECT_EQ(reload(server, MUTUAL_SERVER(.insecure = true)), -EINVAL);
    EXPECT_EQ(reload(server, CLIENT(.certificate = "good.pem")), -EINVAL);
    EXPECT_EQ(cml_tls_reload(side_new(CLIENT()), NULL), -EINVAL);
    EXPECT_EQ(reload(NULL, CLIENT()), -EINVAL);
}

VERSIONS_TEST(settings_and_revocations_survive_a_reload)
{
    cml_tls *server = side_new(MUTUAL_SERVER());
    SSL_CTX *context = cml_tls_openssl(server);
    X509_STORE *store = X509_STORE_new();
    SSL_CTX_set_cert_store(context, store);
    EXPECT(X509_STORE_load_file(store, "authority.crt"));
    EXPECT(X509_STORE_set_flags(store, X509_V_FLAG_CRL_CHECK) && X509_STORE_load_file(store, revoke_serial(1)));
    EXPECT(SSL_CTX_set_ciphersuites(context, "TLS_CHACHA20_POLY1305_SHA256") &&
           SSL_CTX_set_cipher_list(context, "CHACHA20"));
    cml_tls *clients[] = {side_new(CLIENT(.certificate = numbered(1))), side_new(CLIENT(.certificate = numbered(2)))};
    for (int i = 0; i < 3; i++) {
        expect_refusal(ends_of(clients[0], "localhost", server), CML_TLS_BAD_CERTIFICATE);
        const Ends ends = ends_of(clients[1], "localhost", server);
        converse(ends);
        EXPECT_CONTAINS(SSL_get_cipher_name(cml_tls_stream_openssl(ends.server)), "CHACHA20");
        EXPECT_OK(reload(server, MUTUAL_SERVER()));
    }
    EXPECT(cml_tls_openssl(server) == context);
    /* A list in the file takes the place of its issuer's earlier list. */
    EXPECT_OK(reload(server, SERVER("good.pem", .trusted = compose("<authority.crt", contents_of(revoke_serial(2))))));
    expect_refusal(ends_of(clients[1], "localhost", server), CML_TLS_BAD_CERTIFICATE);
    EXPECT_EQ(serial_of(meet(clients[0], "localhost", server).server), 1);
}

typedef struct {
    cml_tls *client, *server;
    cml_tls_options versions[2];
    atomic_int meetings;
} Load;

enum { MEETINGS = 60 };

/* Each version of the server has its own certificate and its own protocol, so a mixture would show. */
static int meet_a_whole_version(void *arg)
{
    const Load *load = arg;
    const Infos infos = meet(load->client, "localhost", load->server);
    EXPECT_TEXT(infos.client->protocol, serial_of(infos.client) == 1 ? "one" : "two");
    EXPECT_TEXT(infos.server->peer_name, "client");
    return CML_OK;
}

static int keep_meeting(void *arg)
{
    Load *load = arg;
    while (load->meetings++ < MEETINGS)
        CML_TRY(cml_contained(meet_a_whole_version, load));
    return CML_OK;
}

static int keep_reloading(void *arg)
{
    Load *load = arg;
    for (int i = 0; load->meetings < MEETINGS; i++) {
        CML_TRY(reload(load->server, load->versions[i % 2]));
        if (i % 2)
            CML_TRY(reload(load->client, CLIENT(.certificate = "client.pem", .protocols = "one,two")));
        for (const int until = load->meetings + 12; load->meetings < until && load->meetings < MEETINGS;)
            CML_TRY(cml_sleep(A_MOMENT)); /* so that some sessions are resumed */
    }
    return CML_OK;
}

VERSIONS_TEST(reloads_under_load_are_atomic)
{
    Load load = {.versions = {SERVER(numbered(1), .trusted = "authority.crt", .protocols = "one"),
                              SERVER(numbered(2), .trusted = "authority.crt", .protocols = "two")}};
    load.client = side_new(CLIENT(.certificate = "client.pem", .protocols = "one,two"));
    load.server = side_new(load.versions[0]);
    Peer peers[6];
    for (int i = 0; i < COUNT_OF(peers); i++)
        peer_start(&peers[i], i < 2 ? keep_reloading : keep_meeting, &load);
    for (int i = 0; i < COUNT_OF(peers); i++)
        EXPECT_OK(peer_join(&peers[i]));
}
