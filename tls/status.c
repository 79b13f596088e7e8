#include "status.h"

#include <openssl/err.h>

static bool is_error(unsigned long error, int library, int reason)
{
    return ERR_GET_LIB(error) == library && ERR_GET_REASON(error) == reason;
}

bool cml_tls_lacked_memory(void)
{
    return ERR_GET_REASON(ERR_peek_error()) == ERR_R_MALLOC_FAILURE;
}

int cml_tls_setup_failure(void)
{
    const unsigned long error = ERR_peek_error();
    if (ERR_SYSTEM_ERROR(error))
        return -ERR_GET_REASON(error);
    return cml_tls_lacked_memory() ? -ENOMEM : CML_TLS_BAD_FILE;
}

static int certificate_fault(long verdict)
{
    switch (verdict) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
        return CML_TLS_EXPIRED;
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return CML_TLS_NOT_YET_VALID;
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
        return CML_TLS_SELF_SIGNED;
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
        return CML_TLS_UNTRUSTED;
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return CML_TLS_WRONG_NAME;
    default:
        return CML_TLS_BAD_CERTIFICATE;
    }
}

int cml_tls_connection_failure(const SSL *ssl)
{
    const unsigned long error = ERR_peek_last_error();
    if (is_error(error, ERR_LIB_SSL, SSL_R_CERTIFICATE_VERIFY_FAILED))
        return certificate_fault(SSL_get_verify_result(ssl));
    if (is_error(error, ERR_LIB_SSL, SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE))
        return CML_TLS_NO_CERTIFICATE;
    if (ERR_GET_REASON(error) == ERR_R_MALLOC_FAILURE)
        return -ENOMEM;
    /* Before the handshake is complete, even an orderly end from the peer is a refusal. */
    return SSL_get_shutdown(ssl) & SSL_RECEIVED_SHUTDOWN ? CML_TLS_REFUSED : CML_TLS_PROTOCOL;
}

int cml_tls_define_statuses(void)
{
    static const struct {
        int status;
        const char *message;
    } definitions[] = {
        {CML_TLS_EXPIRED, "Certificate has expired"},
        {CML_TLS_NOT_YET_VALID, "Certificate is not yet valid"},
        {CML_TLS_SELF_SIGNED, "Certificate is self-signed"},
        {CML_TLS_UNTRUSTED, "Certificate is not from a trusted authority"},
        {CML_TLS_WRONG_NAME, "Certificate is for another name"},
        {CML_TLS_NO_CERTIFICATE, "Peer sent no certificate"},
        {CML_TLS_BAD_CERTIFICATE, "Certificate is not acceptable"},
        {CML_TLS_REFUSED, "Peer refused the TLS connection"},
        {CML_TLS_TRUNCATED, "TLS stream was cut short"},
        {CML_TLS_PROTOCOL, "TLS protocol error"},
        {CML_TLS_BAD_FILE, "No usable certificate or key in the file"},
        {CML_TLS_WRONG_KEY, "Key does not match the certificate"},
    };
    for (size_t i = 0; i < sizeof definitions / sizeof *definitions; i++)
        CML_TRY(cml_status_define(definitions[i].status, definitions[i].message));
    return CML_OK;
}

/* A program may describe a status before it makes a side. If this fails for want of memory, cml_tls_new tries again. */
__attribute__((constructor)) static void define_statuses_at_start(void)
{
    (void)cml_tls_define_statuses();
}

const char *cml_tls_strerror(ssize_t status)
{
    return cml_strerror(status);
}
