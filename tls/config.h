/* A config: all that one call of cml_tls_new or cml_tls_reload has loaded, and the sessions that rest on it.
 *
 * A side keeps one SSL_CTX for life, so that the user's settings stay in force, and a reload replaces only its config.
 * The first config is installed in the SSL_CTX, where the user can see and extend it. A later config is applied to each
 * connection instead, since an SSL_CTX must not change while it is in use. A connection keeps the config that was
 * current when it was opened. Sessions belong to a config, so none can outlive the trust under which it was made. */
#ifndef TLS_CONFIG_H
#define TLS_CONFIG_H

#include <stdatomic.h>

#include "host_index.h"
#include "protocols.h"
#include "session_cache.h"
#include "ticket_keys.h"

/* Constant once loaded, except for the last three fields, which protect themselves. */
typedef struct {
    Identity *identities; /* the first is the default */
    size_t identity_count;
    HostIndex hosts;   /* empty unless there are several identities */
    X509_STORE *trust; /* NULL: the SSL_CTX's store applies, if anything is verified */
    Protocols protocols;
    bool resumes, keeps_resumption;                     /* as the options say */
    unsigned char session_salt[SSL_MAX_SID_CTX_LENGTH]; /* random, and part of the ID context of a server's sessions */
    bool is_installed;                                  /* in the SSL_CTX */
    SessionCache sessions;
    TicketKeys ticket_keys;
    atomic_size_t references;
} Config;

/* Reads the files that the options name, and stores a config that the caller releases. Without a predecessor, the
 * config is installed in the context. Blocks, and returns a status. */
int cml_tls_config_load(Config **out, const cml_tls_options *options, SSL_CTX *context, const Config *predecessor,
                        bool is_customized);

/* Gives a new connection the config's default identity, its trust, and the protocols that a client offers. Returns a
 * status. */
int cml_tls_config_apply(const Config *config, SSL *ssl, bool is_customized);

Config *cml_tls_config_retain(Config *config);

/* Ignores NULL. */
void cml_tls_config_release(Config *config);

/* Ends the config's sessions, which its open connections would otherwise keep alive, and releases it. Ignores NULL. */
void cml_tls_config_retire(Config *config);

#endif
