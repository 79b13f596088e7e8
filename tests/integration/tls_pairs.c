#include "tls_pairs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int highest_version; /* 0: OpenSSL's highest */

void for_each_version(void (*body)(void))
{
    for (highest_version = TLS1_2_VERSION; highest_version <= TLS1_3_VERSION; highest_version++)
        body();
    highest_version = 0;
}

void enter_certificates(void)
{
    const char *folder = getenv("CERTIFICATES");
    EXPECT(folder && chdir(folder) == 0);
}

int make_side(cml_tls **out, cml_tls_options options)
{
    enter_certificates();
    return cml_tls_new(out, &options);
}

/* Only TLS 1.2 needs the SSL_CTX, so the runs under TLS 1.3 test sides that were never handed out. */
cml_tls *exact_side_new(cml_tls_options options)
{
    cml_tls *tls = NULL;
    EXPECT_OK(make_side(&tls, options));
    if (highest_version == TLS1_2_VERSION)
        EXPECT(SSL_CTX_set_max_proto_version(cml_tls_openssl(tls), highest_version));
    return cml_own(tls);
}

cml_tls *side_new(cml_tls_options options)
{
    options.keep_resumption |= highest_version == TLS1_2_VERSION;
    return exact_side_new(options);
}

int reload(cml_tls *tls, cml_tls_options options)
{
    options.keep_resumption |= highest_version == TLS1_2_VERSION;
    return cml_tls_reload(tls, &options);
}

Ends ends_of(const cml_tls *client, const char *host, const cml_tls *server)
{
    const Link link = link_new(LINK_UNIX);
    Ends ends = {NULL, NULL};
    EXPECT_OK(cml_tls_open(&ends.client, client, link.writer, host));
    EXPECT_OK(cml_tls_open(&ends.server, server, link.reader, NULL));
    return (Ends){cml_own(ends.client), cml_own(ends.server)};
}

static int flush(void *stream)
{
    return cml_stream_flush(stream);
}

void expect_handshake(Ends ends, int at_client, int at_server)
{
    Peer server;
    peer_start(&server, flush, ends.server);
    EXPECT_EQ(cml_stream_flush(ends.client), at_client);
    EXPECT_EQ(peer_join(&server), at_server);
}

void expect_refusal(Ends ends, int at_server)
{
    Peer server;
    peer_start(&server, flush, ends.server);
    EXPECT_EQ(read_byte(ends.client), CML_TLS_REFUSED);
    EXPECT_EQ(peer_join(&server), at_server);
}

Infos converse(Ends ends)
{
    expect_handshake(ends, CML_OK, CML_OK);
    send_text(ends.client, "ping\n");
    expect_line(ends.server, "ping\n");
    send_text(ends.server, "pong\n");
    expect_line(ends.client, "pong\n");
    Infos infos = {NULL, NULL};
    EXPECT_OK(cml_tls_handshake(ends.client, &infos.client));
    EXPECT_OK(cml_tls_handshake(ends.server, &infos.server));
    EXPECT_EQ(infos.client->resumed, infos.server->resumed);
    return infos;
}

Infos meet(const cml_tls *client, const char *host, const cml_tls *server)
{
    return converse(ends_of(client, host, server));
}

typedef struct {
    const cml_tls *client, *server;
    const char *host;
} Meeting;

static int meet_once(void *arg)
{
    const Meeting *meeting = arg;
    return meet(meeting->client, meeting->host, meeting->server).client->resumed;
}

bool resumes(const cml_tls *client, const char *host, const cml_tls *server)
{
    const int result = cml_contained(meet_once, &(Meeting){client, server, host});
    EXPECT(result >= 0);
    return result;
}

void send_text(cml_stream *stream, const char *text)
{
    EXPECT_OK(cml_stream_write_all(stream, text, strlen(text), NULL));
    EXPECT_OK(cml_stream_flush(stream));
}

ssize_t read_byte(cml_stream *stream)
{
    char byte = 0;
    return cml_stream_read(stream, &byte, 1);
}
