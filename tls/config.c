#include "config.h"

#include <openssl/rand.h>
#include <stdlib.h>

#include "trust.h"

static int load_identities(Config *config, const cml_tls_options *options, SSL_CTX *context, const char **path)
{
    if (!options->certificate)
        return CML_OK;
    config->identities = calloc(options->identity_count + 1, sizeof(Identity));
    if (!config->identities)
        return -ENOMEM;
    config->identity_count = options->identity_count + 1;
    for (size_t i = 0; i < config->identity_count; i++) {
        const cml_tls_identity files =
            i == 0 ? (cml_tls_identity){options->certificate, options->key} : options->identities[i - 1];
        CML_TRY(cml_tls_identity_load(&config->identities[i], files, context, path));
        if (config->identity_count == 1)
            break;
        const int name_count = cml_tls_host_index_add(&config->hosts, &config->identities[i]);
        CML_TRY(name_count);
        if (name_count == 0 && i > 0)
            return CML_TLS_BAD_FILE; /* no client could ask for this certificate */
    }
    cml_tls_host_index_sort(&config->hosts);
    return CML_OK;
}

/* A reload must not put the system's authorities in place of those that the user has given to the context. */
static bool needs_trust(const cml_tls_options *options, const Config *predecessor, bool is_customized)
{
    if (options->insecure || (options->server && !options->trusted))
        return false;
    if (options->trusted || !predecessor)
        return true;
    return predecessor->is_installed ? !is_customized : predecessor->trust != NULL;
}

static int load_trust(Config *config, const char *path, const SSL_CTX *context, const Config *predecessor)
{
    config->trust = X509_STORE_new();
    if (!config->trust)
        return -ENOMEM;
    CML_TRY(cml_tls_trust_load(config->trust, path));
    /* This comes before the store inherits the user's callbacks, which expect to be called for a connection. */
    for (size_t i = 0; i < config->identity_count; i++)
        CML_TRY(cml_tls_identity_complete(&config->identities[i], config->trust));
    if (!predecessor)
        return CML_OK;
    /* The user may have given the context another store than the one that was installed. */
    return cml_tls_trust_inherit(config->trust,
                                 predecessor->is_installed ? SSL_CTX_get_cert_store(context) : predecessor->trust);
}

static int install(Config *config, SSL_CTX *context, bool is_server)
{
    const Identity *identity = config->identities;
    if (identity &&
        !SSL_CTX_use_cert_and_key(context, identity->certificate, identity->key, identity->intermediates, 1))
        return -ENOMEM;
    if (config->trust) {
        SSL_CTX_set1_cert_store(context, config->trust);
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER | (is_server ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0), NULL);
    }
    config->is_installed = true;
    return CML_OK;
}

static int fill(Config *config, const cml_tls_options *options, SSL_CTX *context, const Config *predecessor,
                bool is_customized, const char **path)
{
    if (RAND_bytes(config->session_salt, sizeof config->session_salt) != 1)
        return -ENOMEM;
    CML_TRY(cml_tls_protocols_parse(&config->protocols, options->protocols));
    CML_TRY(load_identities(config, options, context, path));
    *path = options->trusted;
    if (needs_trust(options, predecessor, is_customized))
        CML_TRY(load_trust(config, options->trusted, context, predecessor));
    *path = NULL;
    return predecessor ? CML_OK : install(config, context, options->server);
}

int cml_tls_config_load(Config **out, const cml_tls_options *options, SSL_CTX *context, const Config *predecessor,
                        bool is_customized)
{
    Config *config = malloc(sizeof *config);
    if (!config)
        return -ENOMEM;
    *config = (Config){
        .resumes = !options->no_resumption,
        .keeps_resumption = options->keep_resumption,
        .ticket_keys.mutex = PTHREAD_MUTEX_INITIALIZER,
        .references = 1,
    };
    cml_tls_cache_init(&config->sessions);
    const char *path = NULL;
    const int status = fill(config, options, context, predecessor, is_customized, &path);
    if (options->failed_file)
        *options->failed_file = path;
    if (status == CML_OK)
        *out = config;
    else
        cml_tls_config_release(config);
    return status;
}

int cml_tls_config_apply(const Config *config, SSL *ssl, bool is_customized)
{
    const Protocols *protocols = &config->protocols;
    if (protocols->length > 0 && !SSL_is_server(ssl) && SSL_set_alpn_protos(ssl, protocols->bytes, protocols->length))
        return -ENOMEM;
    if (config->is_installed) {
        STACK_OF(X509) *chain = config->identities && !is_customized ? config->identities->found_chain : NULL;
        return !chain || SSL_set1_chain(ssl, chain) ? CML_OK : -ENOMEM;
    }
    if (config->identities) {
        SSL_certs_clear(ssl);
        if (!cml_tls_identity_use(config->identities, ssl, is_customized))
            return -ENOMEM;
    }
    /* OpenSSL completes a certificate that has no intermediates from the second store. */
    if (config->trust &&
        !(SSL_set1_verify_cert_store(ssl, config->trust) && SSL_set1_chain_cert_store(ssl, config->trust)))
        return -ENOMEM;
    return CML_OK;
}

Config *cml_tls_config_retain(Config *config)
{
    atomic_fetch_add(&config->references, 1);
    return config;
}

void cml_tls_config_release(Config *config)
{
    if (!config || atomic_fetch_sub(&config->references, 1) > 1)
        return;
    cml_tls_cache_destroy(&config->sessions);
    cml_tls_ticket_keys_erase(&config->ticket_keys);
    pthread_mutex_destroy(&config->ticket_keys.mutex);
    free(config->protocols.bytes);
    X509_STORE_free(config->trust);
    cml_tls_host_index_clear(&config->hosts);
    for (size_t i = 0; i < config->identity_count; i++)
        cml_tls_identity_clear(&config->identities[i]);
    free(config->identities);
    free(config);
}

void cml_tls_config_retire(Config *config)
{
    if (!config)
        return;
    cml_tls_cache_close(&config->sessions);
    cml_tls_ticket_keys_erase(&config->ticket_keys);
    cml_tls_config_release(config);
}
