/* The state of one TLS stream, and the way to it from OpenSSL's callbacks. */
#ifndef TLS_CONNECTION_H
#define TLS_CONNECTION_H

#include "config.h"
#include "wire.h"

/* The stream makes one call at a time, so only `info` needs protection. */
typedef struct {
    Wire wire; /* first, since the BIO points to the wire */
    SSL *ssl;
    Config *config;
    /* NULL until the handshake is done and all of it sent, and constant from then on. The release in shake_hands pairs
     * with the acquire in info_of. */
    cml_tls_info *_Atomic info;
    time_t began_at;         /* when the handshake began */
    time_t session_deadline; /* of the session that a cache has supplied for the handshake, or 0 */
    int failure;             /* once set, OpenSSL allows no more calls */
    uint16_t port;           /* a client's: the server's port, or 0 */
    bool is_customized : 1;  /* the user had taken the SSL_CTX when the connection was opened */
    bool may_resume : 1;     /* the connection may resume a session, and leave its own session for others */
    bool is_name_bound : 1;  /* a server's: OpenSSL will refuse a session that was made for another server name */
    bool owes_ticket : 1;    /* a server's: a TLS 1.3 ticket is to go out with the first output */
    char host[];             /* a client's: the folded host name or the address that it verifies; empty on a server */
} Connection;

/* Returns the connection that owns the SSL object, or NULL if the user has made the object from the side's SSL_CTX. The
 * object's application data is left to the user. */
static inline Connection *connection_of(const SSL *ssl)
{
    return (Connection *)cml_tls_wire_of(SSL_get_rbio(ssl));
}

/* Returns whether OpenSSL has examined the peer's chain, in this handshake or in the one that made the cached session.
 * A callback of the user's can take the place of that examination, and the verdict is then X509_V_OK all the same. */
static inline bool has_examined_chain(const Connection *connection)
{
    return SSL_session_reused(connection->ssl) ? connection->session_deadline != 0
                                               : SSL_get0_verified_chain(connection->ssl) != NULL;
}

/* Returns NULL until the handshake is complete. Any thread may call this. */
static inline cml_tls_info *info_of(Connection *connection)
{
    return atomic_load_explicit(&connection->info, memory_order_acquire);
}

/* Makes a connection of the side. The host is as for cml_tls_open. Returns a status. */
int cml_tls_connection_new(Connection **out, const cml_tls *tls, cml_io *io, const char *host);

void cml_tls_connection_free(Connection *connection);

#endif
