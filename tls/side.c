#include "side.h"

#include <openssl/err.h>

#include "base/options.h"
#include "context.h"
#include "status.h"

/* The options that a reload may not change, because they have shaped the SSL_CTX. */
typedef struct {
    bool is_server, is_insecure, has_certificate, has_trusted;
} Role;

/* What a cml_tls points to. */
typedef struct {
    CML_OBJECT_HEADER;
    Role role;        /* constant */
    SSL_CTX *context; /* constant after the first load */
    /* Held throughout a load, so that the last load to read the files is also the last to take effect. */
    pthread_mutex_t load_mutex;
    pthread_mutex_t config_mutex; /* held only briefly, so workers may take it */
    Config *config;               /* changes under both mutexes */
    atomic_bool is_customized;    /* the user has taken the SSL_CTX, and may have made settings that no call reveals */
} Side;

typedef struct {
    Side *side;
    cml_tls_options options;
} Load;

/* Opening a stream takes a const side, and yet must lock it. */
static Side *side_of(const cml_tls *tls)
{
    return (Side *)(uintptr_t)tls;
}

static Role role_of(const cml_tls_options *options)
{
    return (Role){options->server, options->insecure, options->certificate != NULL, options->trusted != NULL};
}

static bool has_valid_identities(const cml_tls_options *options)
{
    if (!options->certificate && (options->server || options->key))
        return false;
    if (options->identity_count == 0)
        return !options->identities; /* most likely the count was forgotten */
    if (!options->server || !options->identities || options->identity_count > SIZE_MAX / sizeof(Identity))
        return false;
    for (size_t i = 0; i < options->identity_count; i++)
        if (!options->identities[i].certificate)
            return false;
    return true;
}

static bool accept_options(cml_tls_options *known, const cml_tls_options *given, size_t given_size)
{
    if (!read_options(known, sizeof *known, given, given_size))
        return false;
    if (known->failed_file)
        *known->failed_file = NULL;
    return has_valid_identities(known);
}

static int replace_config(Side *side, const cml_tls_options *options)
{
    if (!side->context)
        CML_TRY(cml_tls_context_new(&side->context, options->server));
    ERR_clear_error();
    Config *predecessor = side->config;
    Config *config = NULL;
    CML_TRY(cml_tls_config_load(&config, options, side->context, predecessor, side->is_customized));
    pthread_mutex_lock(&side->config_mutex);
    side->config = config;
    pthread_mutex_unlock(&side->config_mutex);
    cml_tls_config_retire(predecessor);
    return CML_OK;
}

static int perform_load(void *arg)
{
    Load *load = arg;
    pthread_mutex_lock(&load->side->load_mutex);
    const int status = replace_config(load->side, &load->options);
    pthread_mutex_unlock(&load->side->load_mutex);
    ERR_clear_error();
    return status;
}

static void destroy(void *object)
{
    Side *side = object;
    cml_tls_config_retire(side->config);
    SSL_CTX_free(side->context);
    pthread_mutex_destroy(&side->load_mutex);
    pthread_mutex_destroy(&side->config_mutex);
}

int cml_tls_new_raw(cml_tls **out, const cml_tls_options *options, size_t options_size)
{
    Load load;
    if (!accept_options(&load.options, options, options_size) || !out)
        return -EINVAL;
    CML_TRY(cml_tls_define_statuses());
    Side *side = load.side = cml_named(cml_object_new(Side, &(cml_object_type){.destroy = destroy}), "a TLS side");
    if (!side)
        return -ENOMEM;
    side->role = role_of(&load.options);
    pthread_mutex_init(&side->load_mutex, NULL);
    pthread_mutex_init(&side->config_mutex, NULL);
    const int status = cml_blocking(perform_load, &load);
    if (status == CML_OK)
        *out = (cml_tls *)side;
    else
        cml_release(side);
    return status;
}

int cml_tls_reload_raw(cml_tls *tls, const cml_tls_options *options, size_t options_size)
{
    Load load = {.side = side_of(tls)};
    if (!accept_options(&load.options, options, options_size) || !tls)
        return -EINVAL;
    const Role role = role_of(&load.options);
    return memcmp(&role, &load.side->role, sizeof role) == 0 ? cml_blocking(perform_load, &load) : -EINVAL;
}

void cml_tls_free(cml_tls *tls)
{
    cml_release(tls);
}

SSL_CTX *cml_tls_openssl(const cml_tls *tls)
{
    if (!tls)
        return NULL;
    side_of(tls)->is_customized = true;
    return side_of(tls)->context;
}

SSL *cml_tls_ssl_new(const cml_tls *tls)
{
    return SSL_new(side_of(tls)->context);
}

bool cml_tls_is_customized(const cml_tls *tls)
{
    return side_of(tls)->is_customized;
}

bool cml_tls_is_server(const cml_tls *tls)
{
    return side_of(tls)->role.is_server;
}

Config *cml_tls_current_config(const cml_tls *tls)
{
    Side *side = side_of(tls);
    pthread_mutex_lock(&side->config_mutex);
    Config *config = cml_tls_config_retain(side->config);
    pthread_mutex_unlock(&side->config_mutex);
    return config;
}
