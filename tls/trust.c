#include "trust.h"

#include <openssl/pem.h>

#include "pem_file.h"
#include "status.h"

static int add_blocks(BIO *text, void *store)
{
    STACK_OF(X509_INFO) *blocks = PEM_X509_INFO_read_bio(text, NULL, cml_tls_refuse_passphrase, NULL);
    if (!blocks)
        return cml_tls_setup_failure();
    int status = CML_TLS_BAD_FILE;
    for (int i = 0; i < sk_X509_INFO_num(blocks) && status != -ENOMEM; i++) {
        const X509_INFO *block = sk_X509_INFO_value(blocks, i);
        if ((block->x509 && !X509_STORE_add_cert(store, block->x509)) ||
            (block->crl && !X509_STORE_add_crl(store, block->crl)))
            status = -ENOMEM;
        else if (block->x509 || block->crl)
            status = CML_OK;
    }
    sk_X509_INFO_pop_free(blocks, X509_INFO_free);
    return status;
}

int cml_tls_trust_load(X509_STORE *store, const char *path)
{
    if (path)
        return cml_tls_read_pem(path, add_blocks, store);
    return X509_STORE_set_default_paths(store) ? CML_OK : cml_tls_setup_failure();
}

/* The caller holds the predecessor's lock, since handshakes sort and extend its objects. */
static int inherit_revocation_lists(X509_STORE *store, const X509_STORE *predecessor)
{
    /* A copy, so that a list which has just been inherited does not hide another list of the same issuer. */
    STACK_OF(X509_OBJECT) *loaded = sk_X509_OBJECT_dup(X509_STORE_get0_objects(store));
    const STACK_OF(X509_OBJECT) *earlier = X509_STORE_get0_objects(predecessor);
    bool has_memory = loaded != NULL;
    for (int i = 0; has_memory && i < sk_X509_OBJECT_num(earlier); i++) {
        X509_CRL *list = X509_OBJECT_get0_X509_CRL(sk_X509_OBJECT_value(earlier, i));
        if (list && !X509_OBJECT_retrieve_by_subject(loaded, X509_LU_CRL, X509_CRL_get_issuer(list)))
            has_memory = X509_STORE_add_crl(store, list);
    }
    sk_X509_OBJECT_free(loaded);
    return has_memory ? CML_OK : -ENOMEM;
}

int cml_tls_trust_inherit(X509_STORE *store, X509_STORE *predecessor)
{
    X509_STORE_set_verify_cb(store, X509_STORE_get_verify_cb(predecessor));
    if (!X509_STORE_set1_param(store, X509_STORE_get0_param(predecessor)) || !X509_STORE_lock(predecessor))
        return -ENOMEM;
    const int status = inherit_revocation_lists(store, predecessor);
    X509_STORE_unlock(predecessor);
    return status;
}
