/* Both ends of a TLS connection in one process. Relative paths are in CERTIFICATES, the folder that certificates.sh has
 * filled. Streams, and the sides of side_new, belong to the current custodian. */
#ifndef TESTS_TLS_PAIRS_H
#define TESTS_TLS_PAIRS_H

#include <cml/tls.h>
#include <openssl/ssl.h>

#include "support/net.h"
#include "support/process.h"

#define SERVER(...) ((cml_tls_options){.server = true, .certificate = __VA_ARGS__})
#define CLIENT(...) ((cml_tls_options){.trusted = "authority.crt", __VA_ARGS__})
#define MUTUAL_SERVER(...) SERVER("good.pem", .trusted = "authority.crt", __VA_ARGS__)

#define EXPECT_TEXT(actual, expected) ck_assert_str_eq(actual, expected)

typedef struct {
    cml_stream *client, *server;
} Ends;

typedef struct {
    const cml_tls_info *client, *server;
} Infos;

/* Runs the body under TLS 1.2 and then under TLS 1.3. side_new applies the version. */
#define VERSIONS_TEST(name)             \
    static void name##_steps(void);     \
    GREEN_TEST(name)                    \
    {                                   \
        for_each_version(name##_steps); \
    }                                   \
    static void name##_steps(void)

void for_each_version(void (*body)(void));

void enter_certificates(void);
int make_side(cml_tls **out, cml_tls_options options);
cml_tls *exact_side_new(cml_tls_options options);

/* These add keep_resumption wherever setting the version would otherwise end resumption. */
cml_tls *side_new(cml_tls_options options);
int reload(cml_tls *tls, cml_tls_options options);

/* Opens both streams on a new Unix socket, without a handshake. */
Ends ends_of(const cml_tls *client, const char *host, const cml_tls *server);

void expect_handshake(Ends ends, int at_client, int at_server);

/* Expects the handshake to fail at the server with the status, whatever the client sees. */
void expect_refusal(Ends ends, int at_server);

/* Shakes hands, and sends a line each way, which also delivers the session ticket. */
Infos converse(Ends ends);

/* The same as converse(ends_of(...)). */
Infos meet(const cml_tls *client, const char *host, const cml_tls *server);

/* Meets, closes the connection, and returns whether it was resumed. */
bool resumes(const cml_tls *client, const char *host, const cml_tls *server);

void send_text(cml_stream *stream, const char *text);
ssize_t read_byte(cml_stream *stream);

#endif
