#include "status.h"

#include <openssl/err.h>

static bool is_error(unsigned long error, int library, int reason)
{
    return ERR_GET_LIB(error) == library && ERR_GET_REASON(error) == reason;
}

int cml_tls_setup_failure(void)
{
    const unsigned long error = ERR_peek_error();
    if (ERR_SYSTEM_ERROR(error))
        return -ERR_GET_REASON(error);
    if (ERR_GET_REASON(error) == ERR_R_MALLOC_FAILURE)
        return -ENOMEM;
    return is_error(error, ERR_LIB_X509, X509_R_KEY_VALUES_MISMATCH) ? CML_TLS_WRONG_KEY : CML_TLS_BAD_FILE;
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
    /* Before the handshake is through, even an orderly end from the peer is a refusal. */
    return SSL_get_shutdown(ssl) & SSL_RECEIVED_SHUTDOWN ? CML_TLS_REFUSED : CML_TLS_PROTOCOL;
}

const char *cml_tls_strerror(ssize_t status)
{
    switch (status) {
    case CML_TLS_EXPIRED:
        return "Certificate has expired";
    case CML_TLS_NOT_YET_VALID:
        return "Certificate is not yet valid";
    case CML_TLS_SELF_SIGNED:
        return "Certificate is self-signed";
    case CML_TLS_UNTRUSTED:
        return "Certificate is not from a trusted authority";
    case CML_TLS_WRONG_NAME:
        return "Certificate is for another name";
    case CML_TLS_NO_CERTIFICATE:
        return "Peer sent no certificate";
    case CML_TLS_BAD_CERTIFICATE:
        return "Certificate is not acceptable";
    case CML_TLS_REFUSED:
        return "Peer refused the TLS connection";
    case CML_TLS_TRUNCATED:
        return "TLS stream was cut short";
    case CML_TLS_PROTOCOL:
        return "TLS protocol error";
    case CML_TLS_BAD_FILE:
        return "No usable certificate or key in the file";
    case CML_TLS_WRONG_KEY:
        return "Key does not match the certificate";
    default:
        return cml_strerror(status);
    }
}
