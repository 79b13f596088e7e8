#include "trust.h"

#include <openssl/pem.h>

#include "pem_file.h"
#include "status.h"

static bool leads_to_root(X509 *certificate, X509_STORE *store)
{
    STACK_OF(X509) *chain = X509_build_chain(certificate, NULL, store, 1, NULL, NULL);
    const bool is_found = chain != NULL;
    sk_X509_pop_free(chain, X509_free);
    return is_found;
}

/* A certificate that is trusted without its root must be allowed to end a chain. OpenSSL then stops at the first
 * trusted certificate, and skips the constraints, dates and revocations above it. So no other file gets the flag. */
static void allow_partial_chains_if_needed(X509_STORE *store, const STACK_OF(X509_INFO) * blocks)
{
    for (int i = 0; i < sk_X509_INFO_num(blocks); i++) {
        X509 *certificate = sk_X509_INFO_value(blocks, i)->x509;
        if (certificate && !leads_to_root(certificate, store)) {
            X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
            return;
        }
    }
}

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
    allow_partial_chains_if_needed(store, blocks);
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

static void inherit_callbacks(X509_STORE *store, const X509_STORE *predecessor)
{
    X509_STORE_set_verify_cb(store, X509_STORE_get_verify_cb(predecessor));
    X509_STORE_set_verify(store, X509_STORE_get_verify(predecessor));
    X509_STORE_set_check_issued(store, X509_STORE_get_check_issued(predecessor));
    X509_STORE_set_check_policy(store, X509_STORE_get_check_policy(predecessor));
    X509_STORE_set_check_revocation(store, X509_STORE_get_check_revocation(predecessor));
    X509_STORE_set_lookup_crls(store, X509_STORE_get_lookup_crls(predecessor));
    X509_STORE_set_get_crl(store, X509_STORE_get_get_crl(predecessor));
    X509_STORE_set_check_crl(store, X509_STORE_get_check_crl(predecessor));
    X509_STORE_set_cert_crl(store, X509_STORE_get_cert_crl(predecessor));
}

/* The new file alone decides whether a chain may be partial. */
static bool inherit_parameters(X509_STORE *store, const X509_STORE *predecessor)
{
    X509_VERIFY_PARAM *parameters = X509_STORE_get0_param(store);
    const unsigned long unwanted = X509_V_FLAG_PARTIAL_CHAIN & ~X509_VERIFY_PARAM_get_flags(parameters);
    return X509_VERIFY_PARAM_set1(parameters, X509_STORE_get0_param(predecessor)) &&
           X509_VERIFY_PARAM_clear_flags(parameters, unwanted);
}

int cml_tls_trust_inherit(X509_STORE *store, X509_STORE *predecessor)
{
    inherit_callbacks(store, predecessor);
    if (!inherit_parameters(store, predecessor) || !X509_STORE_lock(predecessor))
        return -ENOMEM;
    const int status = inherit_revocation_lists(store, predecessor);
    X509_STORE_unlock(predecessor);
    return status;
}
