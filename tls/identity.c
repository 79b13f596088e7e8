#include "identity.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "pem_file.h"
#include "status.h"

static int read_certificates(BIO *text, void *arg)
{
    Identity *identity = arg;
    identity->certificate = PEM_read_bio_X509_AUX(text, NULL, cml_tls_refuse_passphrase, NULL);
    if (!identity->certificate)
        return cml_tls_setup_failure();
    for (X509 *next; (next = PEM_read_bio_X509(text, NULL, cml_tls_refuse_passphrase, NULL));) {
        if (!identity->intermediates)
            identity->intermediates = sk_X509_new_null();
        if (!identity->intermediates || !sk_X509_push(identity->intermediates, next)) {
            X509_free(next);
            return -ENOMEM;
        }
    }
    /* Any other error means a damaged block, as in a file that is still being written. */
    const unsigned long error = ERR_peek_last_error();
    const bool is_at_end = ERR_GET_LIB(error) == ERR_LIB_PEM && ERR_GET_REASON(error) == PEM_R_NO_START_LINE;
    return is_at_end ? CML_OK : cml_tls_setup_failure();
}

static int read_key(BIO *text, void *arg)
{
    Identity *identity = arg;
    identity->key = PEM_read_bio_PrivateKey(text, NULL, cml_tls_refuse_passphrase, NULL);
    if (!identity->key)
        return cml_tls_setup_failure();
    return X509_check_private_key(identity->certificate, identity->key) ? CML_OK : CML_TLS_WRONG_KEY;
}

/* OpenSSL judges the strength of keys and signatures only when they are given to a connection or a context. */
static int check_usable(const Identity *identity, SSL_CTX *context)
{
    SSL *trial = SSL_new(context);
    if (!trial)
        return -ENOMEM;
    SSL_certs_clear(trial);
    const int status = cml_tls_identity_use(identity, trial, false) ? CML_OK : cml_tls_setup_failure();
    SSL_free(trial);
    return status;
}

int cml_tls_identity_load(Identity *identity, cml_tls_identity files, SSL_CTX *context, const char **path)
{
    *path = files.certificate;
    CML_TRY(cml_tls_read_pem(*path, read_certificates, identity));
    *path = files.key ? files.key : files.certificate;
    CML_TRY(cml_tls_read_pem(*path, read_key, identity));
    *path = files.certificate;
    return check_usable(identity, context);
}

int cml_tls_identity_complete(Identity *identity, X509_STORE *store)
{
    if (identity->intermediates)
        return CML_OK;
    identity->found_chain = X509_build_chain(identity->certificate, NULL, store, 0, NULL, NULL);
    if (identity->found_chain)
        X509_free(sk_X509_shift(identity->found_chain)); /* the certificate itself */
    const int status = cml_tls_lacked_memory() ? -ENOMEM : CML_OK;
    ERR_clear_error();
    return status;
}

bool cml_tls_identity_use(const Identity *identity, SSL *ssl, bool is_customized)
{
    STACK_OF(X509) *chain = identity->found_chain && !is_customized ? identity->found_chain : identity->intermediates;
    return SSL_use_cert_and_key(ssl, identity->certificate, identity->key, chain, 0) == 1;
}

void cml_tls_identity_clear(Identity *identity)
{
    X509_free(identity->certificate);
    sk_X509_pop_free(identity->intermediates, X509_free);
    sk_X509_pop_free(identity->found_chain, X509_free);
    EVP_PKEY_free(identity->key);
}
