/* An identity: a certificate with its intermediates and its private key. */
#ifndef TLS_IDENTITY_H
#define TLS_IDENTITY_H

#include <cml/tls.h>
#include <openssl/ssl.h>

typedef struct {
    X509 *certificate;
    STACK_OF(X509) * intermediates; /* NULL if the file has none */
    EVP_PKEY *key;
} Identity;

/* Reads the files into a zeroed identity, and checks that the context's connections could use it. Sets *path to each
 * file as it is read, so that after a failure *path names the file at fault. The caller clears the identity even after
 * a failure. */
int cml_tls_identity_load(Identity *identity, cml_tls_identity files, SSL_CTX *context, const char **path);

/* Gives the identity to a connection. Returns false if the connection already has a key of the same type, or if memory
 * has run out. */
bool cml_tls_identity_use(const Identity *identity, SSL *ssl);

void cml_tls_identity_clear(Identity *identity);

/* A pem_password_cb that fails. By default OpenSSL would ask for the passphrase at the terminal. */
int cml_tls_refuse_passphrase(char *buffer, int size, int is_writing, void *arg);

#endif
