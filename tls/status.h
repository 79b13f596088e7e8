/* OpenSSL's errors as statuses.
 *
 * The error queue belongs to the OS thread, which many threads share, and which a thread may leave at any wait. So
 * each use of OpenSSL empties the queue first, reads it before any wait, and leaves it empty. */
#ifndef TLS_STATUS_H
#define TLS_STATUS_H

#include <cml/tls.h>
#include <openssl/ssl.h>

/* Returns whether the call that has just failed ran out of memory. */
bool cml_tls_lacked_memory(void);

/* Returns the reason why a call that loads files has just failed. */
int cml_tls_setup_failure(void);

/* Returns the reason why a call on a connection has just failed for good. */
int cml_tls_connection_failure(const SSL *ssl);

/* Makes the statuses of TLS known to cml_strerror. Further calls are harmless. Returns a status. */
int cml_tls_define_statuses(void);

#endif
