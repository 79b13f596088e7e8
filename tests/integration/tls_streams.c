/* The promises of a stream, and the checks of certificates, with cml::tls at both ends. */
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <sys/socket.h>

#include "tls_pairs.h"

enum { BULK = 1000000 };

/* Frees the side. */
static cml_stream *stream_of_side(cml_tls *tls, cml_io *io, const char *host)
{
    cml_stream *stream = NULL;
    EXPECT_OK(cml_tls_open(&stream, tls, io, host));
    cml_tls_free(tls);
    return cml_own(stream);
}

static cml_stream *tls_on(cml_io *io, cml_tls_options options, const char *host)
{
    cml_tls *tls = NULL;
    EXPECT_OK(make_side(&tls, options));
    return stream_of_side(tls, io, host);
}

static Ends ends_on(Link link)
{
    return (Ends){tls_on(link.writer, CLIENT(), "localhost"), tls_on(link.reader, SERVER("good.pem"), NULL)};
}

static Ends established(void)
{
    const Ends ends = ends_on(link_new(LINK_UNIX));
    expect_handshake(ends, CML_OK, CML_OK);
    return ends;
}

static int send_pattern(void *stream)
{
    CML_TRY(cml_stream_write_all(stream, pattern_new(BULK), BULK, NULL));
    return cml_stream_shutdown(stream);
}

/* Half of the reads lose their choice. */
static int receive_pattern(void *stream)
{
    char bytes[1000];
    for (size_t total = 0; total < BULK; total += sizeof bytes) {
        EXPECT_EQ(win_against_always(cml_on_read_exactly(stream, bytes, sizeof bytes)), sizeof bytes);
        for (size_t i = 0; i < sizeof bytes; i++)
            EXPECT_EQ(bytes[i], pattern_at(total + i));
    }
    return (int)read_byte(stream);
}

/* The sockets take less than a record, and the four threads also race for the handshake. */
GREEN_TEST(both_ends_read_and_write_at_once)
{
    const Link link = link_new(LINK_UNIX);
    EXPECT_OK(setsockopt(cml_io_fd(link.reader), SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)));
    EXPECT_OK(setsockopt(cml_io_fd(link.writer), SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)));
    const Ends ends = ends_on(link);
    Peer peers[4];
    for (int i = 0; i < COUNT_OF(peers); i++)
        peer_start(&peers[i], i % 2 ? receive_pattern : send_pattern, i < 2 ? ends.client : ends.server);
    for (int i = 0; i < COUNT_OF(peers); i++)
        EXPECT_EQ(peer_join(&peers[i]), 0);
}

GREEN_TEST(a_handshake_that_loses_goes_on_later)
{
    const Ends ends = ends_on(link_new(LINK_TCP));
    EXPECT_BLOCKS(cml_on_stream_flush(ends.client));
    EXPECT_BLOCKS(cml_on_stream_flush(ends.server));
    expect_handshake(ends, CML_OK, CML_OK);
    send_text(ends.client, "hello\n");
    expect_line(ends.server, "hello\n");
}

/* Takes what has been sent to the stream off its socket, before TLS sees it. */
static size_t intercept(cml_stream *stream, char *bytes, size_t size)
{
    const ssize_t count = cml_read(cml_stream_io(stream), bytes, size);
    EXPECT(count > 0);
    return (size_t)count;
}

GREEN_TEST(e8_a_read_that_loses_keeps_its_part_of_a_record_or_line)
{
    const Ends ends = established();
    send_text(ends.client, "one ");
    send_text(ends.client, "line\nmore\n");
    char records[256];
    char line[16] = "untouched";
    const size_t count = intercept(ends.server, records, sizeof records);
    for (size_t i = 0; i < count; i++) {
        EXPECT_BLOCKS(cml_on_read_line(ends.server, line, sizeof line));
        EXPECT_EQ(cml_write(cml_stream_io(ends.client), &records[i], 1), 1);
    }
    lose(cml_on_read_line(ends.server, line, sizeof line));
    EXPECT_CONTAINS(line, "untouched");
    expect_line(ends.server, "one line\n");
    expect_line(ends.server, "more\n");
}

GREEN_TEST(e8_a_write_that_loses_sends_nothing_and_a_stuck_writer_lets_the_reader_read)
{
    const Ends ends = established();
    const char *pattern = pattern_new(BULK);
    size_t taken = 0;
    for (ssize_t count = 0; count != CML_TIMEOUT;) {
        EXPECT(count >= 0 && (taken += (size_t)count) < BULK);
        count = cml_sync_for(cml_on_stream_write(ends.client, pattern + taken, BULK - taken), A_MOMENT);
    }
    EXPECT_BLOCKS(cml_on_stream_write(ends.client, "lost", 4));
    send_text(ends.server, "meanwhile\n");
    expect_line(ends.client, "meanwhile\n");
    Peer reader;
    peer_start(&reader, receive_pattern, ends.server);
    EXPECT_OK(cml_stream_write_all(ends.client, pattern + taken, BULK - taken, NULL));
    EXPECT_OK(cml_stream_shutdown(ends.client));
    EXPECT_EQ(peer_join(&reader), 0);
}

GREEN_TEST(a_shutdown_ends_one_direction_only)
{
    const Ends ends = established();
    send_text(ends.server, "early\n");
    EXPECT_OK(cml_stream_shutdown(ends.client));
    EXPECT_OK(cml_stream_shutdown(ends.client));
    EXPECT_EQ(read_byte(ends.server), 0);
    EXPECT_EQ(read_byte(ends.server), 0);
    send_text(ends.server, "late\n");
    EXPECT_EQ(cml_stream_write(ends.client, "x", 1), 1);
    EXPECT_EQ(cml_stream_flush(ends.client), -EPIPE);
    expect_line(ends.client, "early\n");
    expect_line(ends.client, "late\n");
}

GREEN_TEST(a_cut_is_never_taken_for_the_end)
{
    const Ends ends = established();
    send_text(ends.client, "whole\npart");
    EXPECT_OK(cml_close(ends.client));
    expect_line(ends.server, "whole\n");
    char line[16];
    EXPECT_EQ(cml_read_line(ends.server, line, sizeof line), CML_TLS_TRUNCATED);
    EXPECT_EQ(cml_stream_read(ends.server, line, sizeof line), 4);
    EXPECT_EQ(read_byte(ends.server), CML_TLS_TRUNCATED);
    EXPECT_EQ(read_byte(ends.client), CML_CLOSED);
}

GREEN_TEST(a_failed_write_leaves_the_input_readable)
{
    const Ends ends = established();
    send_text(ends.server, "goodbye\n");
    EXPECT_OK(cml_stream_shutdown(ends.server));
    EXPECT_OK(cml_close(ends.server));
    EXPECT_EQ(cml_stream_write(ends.client, "x", 1), 1);
    EXPECT_EQ(cml_stream_flush(ends.client), -EPIPE);
    expect_line(ends.client, "goodbye\n");
    EXPECT_EQ(read_byte(ends.client), 0);
}

GREEN_TEST(a_damaged_record_fails_both_ends)
{
    const Ends ends = established();
    send_text(ends.client, "text");
    char record[256];
    const size_t count = intercept(ends.server, record, sizeof record);
    record[count - 1] ^= 1;
    EXPECT_OK(cml_write_all(cml_stream_io(ends.client), record, count, NULL));
    EXPECT_EQ(read_byte(ends.server), CML_TLS_PROTOCOL);
    EXPECT_EQ(cml_stream_shutdown(ends.server), CML_TLS_PROTOCOL);
    EXPECT_EQ(read_byte(ends.client), CML_TLS_REFUSED);
}

GREEN_TEST(the_error_queue_is_neither_trusted_nor_left_dirty)
{
    const Ends ends = established();
    char byte = 0;
    ERR_raise(ERR_LIB_SSL, SSL_R_CERTIFICATE_VERIFY_FAILED);
    EXPECT_EQ(cml_try_choose(cml_on_stream_read(ends.server, &byte, 1)).result, CML_AGAIN);
    write_text(cml_stream_io(ends.client), "GET / HTTP/1.0\r\n\r\n");
    ERR_raise(ERR_LIB_SSL, SSL_R_CERTIFICATE_VERIFY_FAILED);
    EXPECT_EQ(read_byte(ends.server), CML_TLS_PROTOCOL);
    EXPECT_EQ(ERR_peek_error(), 0);
}

static Ends ends_with(cml_tls_options client, const char *host, cml_tls_options server)
{
    const Link link = link_new(LINK_UNIX);
    return (Ends){tls_on(link.writer, client, host), tls_on(link.reader, server, NULL)};
}

GREEN_TEST(a_client_says_why_it_refuses_a_certificate_unless_it_is_insecure)
{
    static const struct {
        const char *certificate, *host;
        int status;
    } cases[] = {
        {"good.pem", "localhost", CML_OK},
        {"good.pem", "LOCALHOST.", CML_OK},
        {"good.pem", "127.0.0.1", CML_OK},
        {"good.pem", "::1", CML_TLS_WRONG_NAME},
        {"good.pem", "sub.localhost", CML_TLS_WRONG_NAME},
        {"wrong_name.pem", "localhost", CML_TLS_WRONG_NAME},
        {"localhost.pem", "localhost", CML_TLS_WRONG_NAME}, /* it has only a common name */
        {"wildcard.pem", "a.example.test", CML_OK},
        {"expired.pem", "localhost", CML_TLS_EXPIRED},
        {"early.pem", "localhost", CML_TLS_NOT_YET_VALID},
        {"self_signed.pem", "localhost", CML_TLS_SELF_SIGNED},
        {"untrusted.pem", "localhost", CML_TLS_UNTRUSTED},
        {"client.pem", "localhost", CML_TLS_BAD_CERTIFICATE},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const cml_tls_options server = SERVER(cases[i].certificate);
        const int at_server = cases[i].status == CML_OK ? CML_OK : CML_TLS_REFUSED;
        expect_handshake(ends_with(CLIENT(), cases[i].host, server), cases[i].status, at_server);
        expect_handshake(ends_with(CLIENT(.insecure = true), cases[i].host, server), CML_OK, CML_OK);
    }
}

GREEN_TEST(an_intermediate_authority_can_be_trusted_by_itself)
{
    const cml_tls_options client = {.trusted = "intermediate.crt"};
    expect_handshake(ends_with(client, "localhost", SERVER("delegated.pem")), CML_OK, CML_OK);
    expect_handshake(ends_with(client, "localhost", SERVER("good.pem")), CML_TLS_UNTRUSTED, CML_TLS_REFUSED);
}

GREEN_TEST(the_users_host_flags_are_kept)
{
    static const struct {
        unsigned flags;
        const char *certificate, *host;
        int status;
    } cases[] = {
        {X509_CHECK_FLAG_NO_WILDCARDS, "wildcard.pem", "a.example.test", CML_TLS_WRONG_NAME},
        {X509_CHECK_FLAG_NO_WILDCARDS, "localhost.pem", "localhost", CML_TLS_WRONG_NAME},
        {X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT, "localhost.pem", "localhost", CML_OK},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        cml_tls *tls = NULL;
        EXPECT_OK(make_side(&tls, CLIENT()));
        X509_VERIFY_PARAM_set_hostflags(SSL_CTX_get0_param(cml_tls_openssl(tls)), cases[i].flags);
        const Link link = link_new(LINK_UNIX);
        const Ends ends = {stream_of_side(tls, link.writer, cases[i].host),
                           tls_on(link.reader, SERVER(cases[i].certificate), NULL)};
        expect_handshake(ends, cases[i].status, cases[i].status == CML_OK ? CML_OK : CML_TLS_REFUSED);
    }
}

SINGLE_TEST(every_cipher_is_aead)
{
    cml_tls *tls = NULL;
    EXPECT_OK(make_side(&tls, CLIENT()));
    const STACK_OF(SSL_CIPHER) *ciphers = SSL_CTX_get_ciphers(cml_tls_openssl(tls));
    EXPECT(sk_SSL_CIPHER_num(ciphers) > 3);
    for (int i = 0; i < sk_SSL_CIPHER_num(ciphers); i++)
        EXPECT(SSL_CIPHER_is_aead(sk_SSL_CIPHER_value(ciphers, i)));
    cml_tls_free(tls);
}

GREEN_TEST(d4_a_close_shakes_hands_and_delivers_but_sends_no_mark_of_the_end)
{
    const Ends ends = ends_on(link_new(LINK_TCP));
    EXPECT_OK(cml_stream_write_all(ends.client, "hello\n", 6, NULL));
    EXPECT_OK(cml_close(ends.client));
    expect_line(ends.server, "hello\n");
    EXPECT_EQ(read_byte(ends.server), CML_TLS_TRUNCATED);
}

static int send_pattern_and_close(void *stream)
{
    CML_TRY(send_pattern(stream));
    return cml_close((cml_stream *)stream);
}

GREEN_TEST(d4_unread_tickets_do_not_destroy_the_output)
{
    cml_tls *tls = NULL;
    EXPECT_OK(make_side(&tls, SERVER("good.pem")));
    SSL_CTX_set_num_tickets(cml_tls_openssl(tls), 2);
    const Link link = link_new(LINK_TCP);
    cml_stream *server = stream_of_side(tls, link.reader, NULL);
    Peer client;
    peer_start(&client, send_pattern_and_close, tls_on(link.writer, CLIENT(), "localhost"));
    EXPECT_EQ(receive_pattern(server), 0);
    EXPECT_OK(peer_join(&client));
}

static SSL *latest_connection;

static void note_connection(const SSL *ssl, int where, int value)
{
    (void)where;
    (void)value;
    latest_connection = (SSL *)(uintptr_t)ssl;
}

GREEN_TEST(k4_key_updates_are_worked_off_a_few_at_a_time)
{
    enum { UPDATES = 3000 };
    cml_tls *tls = NULL;
    EXPECT_OK(make_side(&tls, CLIENT()));
    SSL_CTX_set_info_callback(cml_tls_openssl(tls), note_connection);
    const Link link = link_new(LINK_TCP);
    const Ends ends = {stream_of_side(tls, link.writer, "localhost"), tls_on(link.reader, SERVER("good.pem"), NULL)};
    expect_handshake(ends, CML_OK, CML_OK);
    for (int i = 0; i < UPDATES; i++)
        EXPECT(SSL_key_update(latest_connection, SSL_KEY_UPDATE_NOT_REQUESTED) && SSL_do_handshake(latest_connection));
    send_text(ends.client, "at last\n");
    EXPECT_EQ(cml_try_choose(cml_on_stream_read(ends.server, &(char){0}, 1)).result, CML_AGAIN);
    expect_line(ends.server, "at last\n");
}

static int weigh_idle_connections(void *unused)
{
    (void)unused;
    enum { PAIRS = 8 };
    cml_tls *sides[2] = {NULL, NULL};
    EXPECT_OK(make_side(&sides[0], CLIENT()));
    EXPECT_OK(make_side(&sides[1], SERVER("good.pem")));
    int64_t before = 0;
    for (int i = 0; i <= PAIRS; i++) {
        const Ends ends = ends_of(sides[0], "localhost", sides[1]);
        converse(ends); /* the client reads a ticket last */
        if (i % 2)
            EXPECT_BLOCKS(cml_on_stream_read(ends.server, &(char){0}, 1));
        before = i == 0 ? process_heap_bytes() : before; /* the first pair fills OpenSSL's caches */
    }
    EXPECT(process_heap_bytes() - before < KIB(22) * 2 * PAIRS);
    cml_tls_free(sides[0]);
    cml_tls_free(sides[1]);
    return CML_OK;
}

/* A run with one worker starts no spares, whose memory would count too. */
SINGLE_TEST(an_idle_connection_keeps_no_buffers)
{
    EXPECT_OK(cml_run(weigh_idle_connections, NULL, &(cml_options){.workers = 1}));
}

/* In TLS 1.3 the client has finished before the server judges it. */
GREEN_TEST(a_server_that_trusts_somebody_demands_a_certificate)
{
    const cml_tls_options server = SERVER("good.pem", .trusted = "authority.crt");
    expect_handshake(ends_with(CLIENT(.certificate = "client.pem"), "localhost", server), CML_OK, CML_OK);
    expect_handshake(ends_with(CLIENT(.certificate = "expired.pem"), "localhost", server), CML_OK, CML_TLS_EXPIRED);
    const Ends anonymous = ends_with(CLIENT(), "localhost", server);
    expect_handshake(anonymous, CML_OK, CML_TLS_NO_CERTIFICATE);
    EXPECT_EQ(read_byte(anonymous.client), CML_TLS_REFUSED);
}

static int connect_to(void *listener)
{
    cml_tls *tls = NULL;
    cml_stream *stream = NULL;
    EXPECT_OK(cml_tls_new(&tls, NULL));
    const int status = cml_tls_connect(&stream, tls, LOOPBACK, port_of(listener));
    cml_tls_free(tls);
    EXPECT(stream == NULL);
    return status;
}

GREEN_TEST(a_connect_that_is_canceled_in_its_handshake_closes_the_socket)
{
    cml_io *listener = listener_new();
    Peer client;
    peer_start(&client, connect_to, listener);
    cml_io *socket = accepted_from(listener);
    char hello[4096];
    EXPECT(cml_read(socket, hello, sizeof hello) > 0);
    cml_group_cancel(client.group);
    EXPECT_EQ(peer_join(&client), CML_CANCELED);
    expect_end(socket);
}

SINGLE_TEST(bad_files_are_refused_by_name)
{
    cml_tls *tls = NULL;
    EXPECT_EQ(make_side(&tls, SERVER("absent.pem")), -ENOENT);
    EXPECT_EQ(make_side(&tls, (cml_tls_options){.trusted = "absent.crt"}), -ENOENT);
    EXPECT_EQ(make_side(&tls, (cml_tls_options){.trusted = "good.key"}), CML_TLS_BAD_FILE);
    EXPECT_EQ(make_side(&tls, SERVER("good.crt")), CML_TLS_BAD_FILE);
    EXPECT_EQ(make_side(&tls, SERVER("good.crt", .key = "locked.key")), CML_TLS_BAD_FILE);
    EXPECT_EQ(make_side(&tls, SERVER("good.crt", .key = "client.key")), CML_TLS_WRONG_KEY);
    EXPECT_EQ(make_side(&tls, SERVER(NULL)), -EINVAL);
    EXPECT(tls == NULL && ERR_peek_error() == 0);
    EXPECT_OK(make_side(&tls, SERVER("good.crt", .key = "good.key")));
    EXPECT(SSL_CTX_get_min_proto_version(cml_tls_openssl(tls)) >= TLS1_2_VERSION);
    cml_tls_free(tls);
}

SINGLE_TEST(statuses_have_messages_before_any_side_is_made)
{
    ck_assert_str_eq(cml_strerror(CML_TLS_EXPIRED), "Certificate has expired");
    for (int status = CML_TLS_EXPIRED; status >= CML_TLS_WRONG_KEY; status--) {
        ck_assert_str_ne(cml_strerror(status), "Unknown status");
        ck_assert_str_eq(cml_tls_strerror(status), cml_strerror(status));
    }
}

GREEN_TEST(a_side_is_a_counted_object)
{
    cml_tls *tls = NULL;
    cml_stream *stream = NULL;
    EXPECT_OK(make_side(&tls, CLIENT()));
    EXPECT(cml_own(cml_named(cml_retain(tls), "the client")) == tls);
    cml_tls_free(tls);
    EXPECT_EQ(cml_close(tls), -EINVAL);
    EXPECT_OK(cml_tls_open(&stream, tls, link_new(LINK_UNIX).writer, "localhost"));
    cml_release(stream);
}

GREEN_TEST(m1_a_client_must_name_one_host)
{
    cml_tls *tls = NULL;
    cml_stream *stream = NULL;
    cml_io *socket = link_new(LINK_UNIX).writer;
    char too_long[300] = "";
    memset(too_long, 'a', sizeof too_long - 1);
    EXPECT_OK(make_side(&tls, CLIENT()));
    const char *hosts[] = {NULL, "", ".", ".localhost", "local\nhost", too_long};
    for (int i = 0; i < COUNT_OF(hosts); i++)
        EXPECT_EQ(cml_tls_open(&stream, tls, socket, hosts[i]), -EINVAL);
    EXPECT_EQ(cml_tls_open(&stream, tls, NULL, "localhost"), -EINVAL);
    EXPECT_EQ(cml_tls_open(&stream, NULL, socket, "localhost"), -EINVAL);
    EXPECT_EQ(cml_tls_open(NULL, tls, socket, "localhost"), -EINVAL);
    EXPECT(stream == NULL);
    cml_tls_free(tls);
}
