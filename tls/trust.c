#include "trust.h"

#include <openssl/err.h>

#include "status.h"

int cml_tls_trust_load(X509_STORE *store, const char *path)
{
    const int is_loaded = path ? X509_STORE_load_file(store, path) : X509_STORE_set_default_paths(store);
    const int status = is_loaded ? CML_OK : cml_tls_setup_failure();
    ERR_clear_error();
    return status;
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
