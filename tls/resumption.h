/* Session resumption: which sessions are kept, where, and for whom.
 *
 * A client caches its latest session for each host and port. A server seals a session into a ticket that the client
 * keeps, unless the session has a client certificate: then the server caches it, because the server must know when the
 * chain expires, and because OpenSSL decodes a ticket's certificate at about the cost of a signature. Caches and ticket
 * keys belong to a config, so a reload ends all sessions. Early data (0-RTT) can be replayed, and is never used. */
#ifndef TLS_RESUMPTION_H
#define TLS_RESUMPTION_H

#include "connection.h"

/* Sets the context's callbacks. */
void cml_tls_resumption_set_up(SSL_CTX *context, bool is_server);

/* Must be called just before the handshake's first step. */
void cml_tls_resumption_begin(Connection *connection);

/* Must be called when a handshake has failed, so that the next connection does not fail over the same session. */
void cml_tls_resumption_give_up(Connection *connection);

/* Must be called before each output. Returns true if OpenSSL now has a ticket to send. A TLS 1.3 server sends its
 * ticket only then, because a client that never reads would reset the connection as it closed, and lose its own output.
 */
bool cml_tls_resumption_queue_ticket(Connection *connection);

#endif
