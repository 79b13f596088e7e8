#include "resumption.h"

#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <string.h>
#include <time.h>

#include "names.h"

enum { SECONDS_A_DAY = 24 * 60 * 60 };

/* The bytes of a client's key. With the port, several servers on one host do not evict each other's sessions. */
typedef struct {
    uint16_t port;
    char host[HOST_NAME_SIZE];
} Destination;

static SessionKey client_key(const Connection *connection, Destination *destination)
{
    const size_t length = strlen(connection->host);
    destination->port = connection->port;
    memcpy(destination->host, connection->host, length);
    return (SessionKey){destination, offsetof(Destination, host) + length};
}

/* A resumed session keeps its deadline, so that renewals cannot put off the next verification for ever. */
static time_t session_deadline(const Connection *connection)
{
    const SSL *ssl = connection->ssl;
    if (SSL_session_reused(ssl))
        return connection->session_deadline;
    const time_t now = time(NULL);
    time_t life = SSL_CTX_get_timeout(SSL_get_SSL_CTX(ssl)) - (now - connection->began_at);
    const STACK_OF(X509) *chain = SSL_get0_verified_chain(ssl);
    for (int i = 0; i < sk_X509_num(chain); i++) {
        int days = 0;
        int seconds = 0;
        (void)ASN1_TIME_diff(&days, &seconds, NULL, X509_get0_notAfter(sk_X509_value(chain, i)));
        life = MIN_OF(life, (time_t)days * SECONDS_A_DAY + seconds);
    }
    return now + life;
}

/* OpenSSL also announces the TLS 1.3 sessions that it has sealed into tickets. */
static bool is_sealed(const SSL *ssl)
{
    return SSL_is_server(ssl) && SSL_version(ssl) >= TLS1_3_VERSION && !(SSL_get_options(ssl) & SSL_OP_NO_TICKET);
}

/* Returns 0, since the cache takes a reference of its own. */
static int keep_session(SSL *ssl, SSL_SESSION *session)
{
    Connection *connection = connection_of(ssl);
    if (!connection || !connection->may_resume || is_sealed(ssl))
        return 0;
    if (SSL_SESSION_get0_peer(session) && !has_examined_chain(connection))
        return 0;
    unsigned length = 0;
    const unsigned char *id = SSL_SESSION_get_id(session, &length);
    Destination destination;
    const SessionKey key = SSL_is_server(ssl) ? (SessionKey){id, length} : client_key(connection, &destination);
    cml_tls_cache_store(&connection->config->sessions, key, ssl, session_deadline(connection));
    return 0;
}

/* OpenSSL resumes a session only under the ID context in which it was made, whichever cache or ticket holds it. So that
 * context is derived from the config and the server name. If the user replaces this callback, the random context of
 * cml_tls_resumption_begin stays, and no session is resumed. */
static int bind_server_name(SSL *ssl, int *alert, void *arg)
{
    (void)arg;
    Connection *connection = connection_of(ssl);
    if (!connection || !connection->may_resume)
        return SSL_CLIENT_HELLO_SUCCESS;
    const unsigned char *extension = (const unsigned char *)"";
    size_t length = 0;
    (void)SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_server_name, &extension, &length);
    unsigned char digest[SHA256_DIGEST_LENGTH] = {0};
    const bool is_hashed = SHA256(extension, length, digest) != NULL;
    for (size_t i = 0; i < sizeof digest; i++)
        digest[i] ^= connection->config->session_salt[i];
    if (!is_hashed || !SSL_set_session_id_context(ssl, digest, sizeof digest)) {
        *alert = SSL_AD_INTERNAL_ERROR;
        return SSL_CLIENT_HELLO_ERROR;
    }
    connection->is_name_bound = true;
    return SSL_CLIENT_HELLO_SUCCESS;
}

static bool accepts_sessions(const Connection *server)
{
    return server && server->may_resume && server->is_name_bound;
}

static SSL_SESSION *find_session(SSL *ssl, const unsigned char *id, int length, int *needs_reference)
{
    Connection *connection = connection_of(ssl);
    *needs_reference = 0;
    if (!accepts_sessions(connection))
        return NULL;
    return cml_tls_cache_find(&connection->config->sessions, (SessionKey){id, (size_t)length},
                              &connection->session_deadline);
}

static int apply_ticket_key(SSL *ssl, unsigned char *name, unsigned char *iv, EVP_CIPHER_CTX *cipher, EVP_MAC_CTX *mac,
                            int is_sealing)
{
    Connection *connection = connection_of(ssl);
    return connection ? cml_tls_ticket_keys_apply(&connection->config->ticket_keys, name, iv, cipher, mac, is_sealing)
                      : 0;
}

/* A ticket holds a client certificate only if a callback of the user's asked for one during the handshake. Nothing then
 * tells when the certificate's chain expires. */
static SSL_TICKET_RETURN judge_ticket(SSL *ssl, SSL_SESSION *session, const unsigned char *key_name, size_t length,
                                      SSL_TICKET_STATUS status, void *arg)
{
    (void)key_name;
    (void)length;
    (void)arg;
    const bool is_opened = status == SSL_TICKET_SUCCESS || status == SSL_TICKET_SUCCESS_RENEW;
    if (!is_opened || !accepts_sessions(connection_of(ssl)) || SSL_SESSION_get0_peer(session))
        return SSL_TICKET_RETURN_IGNORE_RENEW;
    return SSL_version(ssl) >= TLS1_3_VERSION ? SSL_TICKET_RETURN_USE_RENEW : SSL_TICKET_RETURN_USE;
}

void cml_tls_resumption_set_up(SSL_CTX *context, bool is_server)
{
    SSL_CTX_set_session_cache_mode(context, (is_server ? SSL_SESS_CACHE_SERVER : SSL_SESS_CACHE_CLIENT) |
                                                SSL_SESS_CACHE_NO_INTERNAL | SSL_SESS_CACHE_NO_AUTO_CLEAR);
    SSL_CTX_sess_set_new_cb(context, keep_session);
    if (!is_server)
        return;
    SSL_CTX_set_num_tickets(context, 0); /* see cml_tls_resumption_queue_ticket */
    SSL_CTX_set_client_hello_cb(context, bind_server_name, NULL);
    SSL_CTX_sess_set_get_cb(context, find_session);
    SSL_CTX_set_tlsext_ticket_key_evp_cb(context, apply_ticket_key);
    SSL_CTX_set_session_ticket_cb(context, NULL, judge_ticket, NULL);
}

/* Gives the connection an ID context that no other shares. After a failure, the handshake fails for want of randomness
 * too. */
static void isolate(SSL *server)
{
    unsigned char context[SSL_MAX_SID_CTX_LENGTH];
    if (RAND_bytes(context, sizeof context) == 1)
        (void)SSL_set_session_id_context(server, context, sizeof context);
}

static void offer_session(Connection *client)
{
    Destination destination;
    SSL_SESSION *session =
        cml_tls_cache_find(&client->config->sessions, client_key(client, &destination), &client->session_deadline);
    if (session)
        (void)SSL_set_session(client->ssl, session);
    SSL_SESSION_free(session);
    ERR_clear_error(); /* after a failure the handshake is simply a full one */
}

void cml_tls_resumption_begin(Connection *connection)
{
    SSL *ssl = connection->ssl;
    const bool is_server = SSL_is_server(ssl);
    connection->began_at = time(NULL);
    if (is_server)
        isolate(ssl);
    /* Under this option a server seals no sessions: a TLS 1.3 ticket is then only the ID of a cached session. */
    const bool seals_none = is_server && (!connection->may_resume || SSL_get_verify_mode(ssl) & SSL_VERIFY_PEER);
    if (seals_none || !connection->config->resumes)
        SSL_set_options(ssl, SSL_OP_NO_TICKET);
    connection->owes_ticket = is_server && SSL_get_num_tickets(ssl) == 0;
    if (connection->may_resume && !is_server)
        offer_session(connection);
}

void cml_tls_resumption_give_up(Connection *connection)
{
    Destination destination;
    if (connection->may_resume && !SSL_is_server(connection->ssl))
        cml_tls_cache_forget(&connection->config->sessions, client_key(connection, &destination));
}

bool cml_tls_resumption_queue_ticket(Connection *connection)
{
    const bool is_due = connection->owes_ticket && accepts_sessions(connection);
    connection->owes_ticket = false;
    /* The request fails under TLS 1.2, whose ticket is part of the handshake. */
    return is_due && SSL_new_session_ticket(connection->ssl);
}
