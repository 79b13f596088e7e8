#include "side.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/options.h"
#include "status.h"

typedef struct {
    cml_tls_options options;
    SSL_CTX *context;
} Setup;

/* By default OpenSSL would ask for the passphrase at the terminal. */
static int refuse_passphrase(char *buffer, int size, int is_writing, void *arg)
{
    (void)is_writing;
    (void)arg;
    memset(buffer, 0, (size_t)size);
    return -1;
}

static int load_identity(SSL_CTX *context, const cml_tls_options *options)
{
    SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
    if (!SSL_CTX_use_certificate_chain_file(context, options->certificate) ||
        !SSL_CTX_use_PrivateKey_file(context, options->key ? options->key : options->certificate, SSL_FILETYPE_PEM))
        return cml_tls_setup_failure();
    /* A key of another type than the certificate's loads without complaint. */
    return SSL_CTX_check_private_key(context) ? CML_OK : CML_TLS_WRONG_KEY;
}

static int load_trust(SSL_CTX *context, const cml_tls_options *options)
{
    if (options->insecure || (options->server && !options->trusted))
        return CML_OK;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | (options->server ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0), NULL);
    /* Whatever is trusted may end a chain, though it is not self-signed: an intermediate authority, say. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    const int is_loaded = options->trusted ? SSL_CTX_load_verify_file(context, options->trusted)
                                           : SSL_CTX_set_default_verify_paths(context);
    return is_loaded ? CML_OK : cml_tls_setup_failure();
}

/* Keeps those of the system's ciphers for TLS 1.2 that authenticate as they encrypt, which rules out CBC. All of the
 * ciphers of TLS 1.3 do. */
static int keep_aead_ciphers(SSL_CTX *context)
{
    const STACK_OF(SSL_CIPHER) *ciphers = SSL_CTX_get_ciphers(context);
    char *names = NULL;
    size_t size = 0;
    FILE *list = open_memstream(&names, &size);
    if (!list)
        return -ENOMEM;
    for (int i = 0; i < sk_SSL_CIPHER_num(ciphers); i++) {
        const SSL_CIPHER *cipher = sk_SSL_CIPHER_value(ciphers, i);
        if (SSL_CIPHER_is_aead(cipher) && SSL_CIPHER_get_kx_nid(cipher) != NID_kx_any)
            (void)fprintf(list, "%s:", SSL_CIPHER_get_name(cipher));
    }
    const bool is_whole = !ferror(list);
    const int status = fclose(list) == 0 && is_whole ? CML_OK : -ENOMEM;
    if (status == CML_OK && !SSL_CTX_set_cipher_list(context, names))
        SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
    free(names);
    return status;
}

static int configure(SSL_CTX *context, const cml_tls_options *options)
{
    /* The system's configuration may ask for more. */
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Without renegotiation, a write never has to read. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    /* Sessions are not resumed, and a client that left tickets unread might reset the connection as it closes. */
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1); /* one system call for a record, instead of two */
    CML_TRY(keep_aead_ciphers(context));
    if (options->certificate)
        CML_TRY(load_identity(context, options));
    return load_trust(context, options);
}

static int set_up(void *arg)
{
    Setup *setup = arg;
    ERR_clear_error();
    setup->context = SSL_CTX_new(setup->options.server ? TLS_server_method() : TLS_client_method());
    const int status = setup->context ? configure(setup->context, &setup->options) : -ENOMEM;
    ERR_clear_error();
    return status;
}

static void destroy(void *side)
{
    SSL_CTX_free(((Side *)side)->context);
}

int cml_tls_new_raw(cml_tls **out, const cml_tls_options *options, size_t options_size)
{
    Setup setup = {0};
    if (!out || !read_options(&setup.options, sizeof setup.options, options, options_size) ||
        (!setup.options.certificate && (setup.options.server || setup.options.key)))
        return -EINVAL;
    CML_TRY(cml_tls_define_statuses());
    Side *side = cml_named(cml_object_new(Side, &(cml_object_type){.destroy = destroy}), "a TLS side");
    if (!side)
        return -ENOMEM;
    const int status = cml_blocking(set_up, &setup);
    side->context = setup.context;
    side->is_server = setup.options.server;
    if (status == CML_OK)
        *out = (cml_tls *)side;
    else
        cml_release(side);
    return status;
}

void cml_tls_free(cml_tls *tls)
{
    cml_release(tls);
}

SSL_CTX *cml_tls_openssl(const cml_tls *tls)
{
    return tls ? side_of(tls)->context : NULL;
}

static int expect_host_name(SSL *ssl, const char *host_name)
{
    /* To OpenSSL an empty name means any name, and a name that starts with a dot any subdomain. */
    const size_t length = strlen(host_name);
    if (length == 0 || host_name[0] == '.' || length > TLSEXT_MAXLEN_host_name)
        return -EINVAL;
    /* An address is not sent as the server's name, nor is a final dot (RFC 6066, section 3). */
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host_name))
        return CML_OK;
    char name[TLSEXT_MAXLEN_host_name + 1];
    memcpy(name, host_name, length + 1);
    if (name[length - 1] == '.')
        name[length - 1] = '\0';
    /* The user's flags stay. The common name counts only if they ask for that (RFC 9525). */
    const unsigned flags = X509_VERIFY_PARAM_get_hostflags(SSL_get0_param(ssl)) | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS;
    SSL_set_hostflags(ssl, flags & X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT ? flags
                                                                        : flags | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    return SSL_set1_host(ssl, name) && SSL_set_tlsext_host_name(ssl, name) ? CML_OK : -ENOMEM;
}

int cml_tls_make_ssl(SSL **out, const cml_tls *tls, const char *host_name)
{
    if (side_of(tls)->is_server != (host_name == NULL))
        return -EINVAL;
    SSL *ssl = *out = SSL_new(side_of(tls)->context);
    if (!ssl)
        return -ENOMEM;
    if (!host_name) {
        SSL_set_accept_state(ssl);
        return CML_OK;
    }
    SSL_set_connect_state(ssl);
    return expect_host_name(ssl, host_name);
}
