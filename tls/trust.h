/* The authorities that a side trusts. */
#ifndef TLS_TRUST_H
#define TLS_TRUST_H

#include <openssl/x509_vfy.h>

/* Adds the certificates and revocation lists of a file to the store, or the system's if the path is NULL. Returns a
 * status. */
int cml_tls_trust_load(X509_STORE *store, const char *path);

/* Copies to a newly loaded store whatever makes its predecessor stricter, so that a reload cannot turn a check off: the
 * verification parameters, the callbacks, and the revocation lists of issuers for which the new store has none. Returns
 * a status. */
int cml_tls_trust_inherit(X509_STORE *store, X509_STORE *predecessor);

#endif
