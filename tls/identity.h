/* An identity: a certificate with its intermediates and its private key. */
#ifndef TLS_IDENTITY_H
#define TLS_IDENTITY_H

#include <cml/tls.h>
#include <openssl/ssl.h>

typedef struct {
    X509 *certificate;
    STACK_OF(X509) * intermediates; /* from the certificate's file, or NULL */
    STACK_OF(X509) * found_chain;   /* from cml_tls_identity_complete, or NULL */
    EVP_PKEY *key;
} Identity;

/* Reads the files into a zeroed identity, and checks that the context's connections could use it. Sets *path to each
 * file as it is read, so that after a failure *path names the file at fault. The caller clears the identity even after
 * a failure. */
int cml_tls_identity_load(Identity *identity, cml_tls_identity files, SSL_CTX *context, const char **path);

/* If the identity has no intermediates, finds them in the store, provided that they lead to a root there. OpenSSL
 * would repeat that search and its signature checks in every handshake, and would also send the root, which the peer
 * has no use for. Returns a status. */
int cml_tls_identity_complete(Identity *identity, X509_STORE *store);

/* Gives the identity to a connection. A customized side does without the found chain, which would override the user's
 * own ways to supply a chain. Returns false if the connection already has a key of the same type, or if memory has run
 * out. */
bool cml_tls_identity_use(const Identity *identity, SSL *ssl, bool is_customized);

void cml_tls_identity_clear(Identity *identity);

#endif
